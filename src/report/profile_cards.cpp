#include <fmt/format.h>

#include "base/text.hpp"
#include "report/cards.hpp"
#include "report/charts.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_work_bars = 6;  // of each side
constexpr size_t most_counted_kernels = 3;
constexpr size_t most_kernel_name_bytes = 90;

std::string name_of_work(Field work) {
    return shorten(work["name"].text(), most_kernel_name_bytes);
}

std::string format_bandwidth(double bytes_per_s) {
    return format_scaled(bytes_per_s, "B/s");
}

Card diagnosis_card(Field profile) {
    Card card("Diagnosis");
    card.add_remark(within("Bound by {}.", profile["class"].text()), profile["reason"].text());
    for (const Field& hint : profile["hints"].items()) {
        card.add_remark(
            within("Up to {} to gain.", shown(hint["most_gain_us"].positive(), format_duration)),
            joined({hint["evidence"].text(), hint["advice"].text()}, " "));
    }
    return card;
}

/// By the clock that the speed of light uses.
std::vector<Timed> timed_sides(Field profile) {
    const char* clock = profile["candidate"]["device_us"] ? "device_us" : "call_us";
    std::vector<Timed> sides;
    for (const auto& [side, colour] : {std::pair("reference", "c1"), {"candidate", "c0"}}) {
        if (const auto time_us = profile[side][clock].positive())
            sides.push_back({side, colour, *time_us});
    }
    return sides;
}

double operations_in(Field roofline) {
    double operations = 0;
    for (const Field& count : roofline["least_work"]["operations"].members())
        operations += count.positive().value_or(0);
    return operations;
}

/// Empty without `memory_us`, as a right answer has then beaten the ceiling that would be drawn.
std::string roofline_figure(Field roofline, std::span<const Timed> sides) {
    const auto bytes = roofline["least_work"]["bytes"].positive();
    const auto bytes_per_s = roofline["bytes_per_s"].positive();
    const auto launch_us = roofline["launch_us"].positive();
    if (!bytes || !bytes_per_s || !launch_us || !roofline["memory_us"]) return "";
    const double operations = operations_in(roofline);
    if (const auto compute_us = roofline["compute_us"].positive(); compute_us && operations > 0) {
        const bool by_launch = roofline["limit"].text() == "launch";
        return roofline_chart(
            ArithmeticRoofline{operations, *bytes, operations / *compute_us * 1e6, *bytes_per_s,
                               by_launch ? launch_us : std::nullopt},
            sides);
    }
    MemoryRoofline memory{*bytes, *launch_us, {}};
    for (const Field& bandwidth : roofline["ceilings"]["bandwidths"].items()) {
        if (const auto rate = bandwidth["bytes_per_s"].positive())
            memory.bandwidths.push_back({bandwidth["from_bytes"].number().value_or(0), *rate});
    }
    return roofline_chart(memory, sides);
}

Card roofline_card(Field profile) {
    const Field roofline = profile["roofline"];
    Card card("Roofline", "Ceilings as measured on the device.");
    card.add_figure(roofline_figure(roofline, timed_sides(profile)));
    const auto add_time = [&](const std::string& limit, const std::string& work) {
        const std::string time = shown(roofline[limit + "_us"].positive(), format_duration);
        if (time.empty()) return;
        card.add_fact(limit + (roofline["limit"].text() == limit ? " (the floor)" : ""),
                      time + within(" for {}", work));
    };
    add_time("launch", "");
    add_time("memory", joined({shown(roofline["least_work"]["bytes"].number(), format_bytes),
                               shown(roofline["bytes_per_s"].number(), format_bandwidth)},
                              " at "));
    add_time("compute", format_scaled(operations_in(roofline), "FLOP"));
    return card;
}

void add_work_bars(Field side, std::string_view colour, double longest_us, const char* idle_label,
                   Card& card) {
    const auto add = [&](const std::string& label, double time_us) {
        card.add_bar(fmt::format("{}: {}", side.name(), label), format_duration(time_us),
                     time_us / longest_us, colour);
    };
    const std::vector<Field> all = side["work"].items();
    double rest_us = 0;
    for (size_t i = 0; i < all.size(); ++i) {
        const double time_us = all[i]["time_us"].number().value_or(0);
        const double count = all[i]["count"].number().value_or(1);
        if (i >= most_work_bars) {
            rest_us += time_us;
            continue;
        }
        add(name_of_work(all[i]) + (count > 1 ? " × " + format_count(count) : ""), time_us);
    }
    if (all.size() > most_work_bars) add(count_of(all.size() - most_work_bars, "other"), rest_us);
    // A profile of schema 1 has this figure as `host_us`.
    const double idle_us = side[side["idle_us"] ? "idle_us" : "host_us"].number().value_or(0);
    // Less than this is the rounding of a fitted breakdown.
    if (side["work"] && idle_us > 1e-3 * longest_us) add(idle_label, idle_us);
}

Card breakdown_card(Field profile) {
    const bool by_device = profile["timer"].text() == "device";
    Card card(by_device ? "Where the device time goes" : "Where a call's time goes");
    const char* clock = by_device ? "device_us" : "call_us";
    const char* idle_label = by_device ? "idle" : "host";
    const double longest_us = std::max(profile["candidate"][clock].positive().value_or(0),
                                       profile["reference"][clock].positive().value_or(0));
    add_work_bars(profile["candidate"], "c0", longest_us, idle_label, card);
    add_work_bars(profile["reference"], "c1", longest_us, idle_label, card);
    return card;
}

/// "128 × 128", of [128, 128, 1].
std::string dimensions_text(Field dimensions) {
    std::vector<std::string> sizes;
    for (const Field& size : dimensions.items())
        sizes.push_back(shown(size.number(), format_count));
    while (sizes.size() > 1 && sizes.back() == "1") sizes.pop_back();
    return joined(sizes, " × ");
}

void add_share_bar(Card& card, std::string label, Field share) {
    if (const auto value = share.number())
        card.add_bar(std::move(label), format_percent(*value), *value);
}

Card occupancy_card(Field kernel) {
    Card card("Occupancy", name_of_work(kernel));
    const Field launch = kernel["launch"];
    add_share_bar(card, "achieved", kernel["counters"]["achieved_occupancy"]);
    add_share_bar(card, "possible", kernel["residency"]["occupancy"]);
    card.add_fact("limited by", kernel["residency"]["limit"].text());
    card.add_fact("grid", dimensions_text(launch["grid"]));
    card.add_fact("block", dimensions_text(launch["block"]));
    card.add_fact("registers a thread", shown(launch["registers"].number(), format_count));
    card.add_fact("shared memory", shown(launch["shared_bytes"].number(), format_bytes));
    card.add_fact("eligible warps",
                  shown(kernel["counters"]["eligible_warps"].number(), three_digits));
    return card;
}

std::string sectors_text(Field sectors) {
    const auto moved = sectors["moved"].number();
    const auto needed = sectors["needed"].positive();
    return moved && needed ? three_digits(*moved / *needed) + "x the sectors needed" : "";
}

Card units_card(Field kernel) {
    Card card("Memory and pipes", name_of_work(kernel) + ". Bars are shares of each unit's peak.");
    const Field counters = kernel["counters"];
    for (const auto& [key, label] : {std::pair("l1_share", "L1 and shared memory"),
                                     {"l2_share", "L2"},
                                     {"issue_share", "issue"},
                                     {"fma_share", "FMA"},
                                     {"tensor_share", "tensor cores"},
                                     {"fp64_share", "FP64"},
                                     {"special_function_share", "special functions"}}) {
        if (counters[key].positive()) add_share_bar(card, label, counters[key]);
    }
    card.add_fact("DRAM read", shown(counters["dram_read_bytes_per_s"].number(), format_bandwidth));
    card.add_fact("DRAM write",
                  shown(counters["dram_write_bytes_per_s"].number(), format_bandwidth));
    card.add_fact("L1 hits", shown(counters["l1_hit_rate"].number(), format_percent));
    card.add_fact("L2 load hits", shown(counters["l2_load_hit_rate"].number(), format_percent));
    card.add_fact("loads", sectors_text(counters["load_sectors"]));
    card.add_fact("stores", sectors_text(counters["store_sectors"]));
    const auto conflicts = counters["bank_conflicts"].number();
    if (const auto wavefronts = counters["shared_wavefronts"].positive(); conflicts && wavefronts) {
        card.add_fact("bank conflicts", format_percent(std::min(*conflicts / *wavefronts, 1.0)) +
                                            " of shared wavefronts");
    }
    return card;
}

Card stalls_card(Field kernel) {
    Card card("Top stalls", name_of_work(kernel) + ". Shares of all stalled cycles.");
    for (const Field& stall : kernel["counters"]["stalls"].items())
        add_share_bar(card, stall["reason"].text(), stall["share"]);
    return card;
}

}  // namespace

std::vector<Card> profile_cards(Field profile) {
    std::vector<Card> cards;
    cards.push_back(roofline_card(profile));
    cards.push_back(diagnosis_card(profile));
    cards.push_back(breakdown_card(profile));
    size_t kernels = 0;
    for (const Field& work : profile["candidate"]["work"].items()) {
        if (!work["launch"] || ++kernels > most_counted_kernels) continue;
        cards.push_back(occupancy_card(work));
        cards.push_back(stalls_card(work));
        cards.push_back(units_card(work));
    }
    return cards;
}

}  // namespace warpjudge
