#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "report/cards.hpp"
#include "report/charts.hpp"
#include "scores/table.hpp"

namespace warpjudge {
namespace {

std::string texts_of(Field list) {
    std::vector<std::string> texts;
    for (const Field& item : list.items()) texts.push_back(item.text());
    return joined(texts);
}

std::string time_with_spread(Field side, const std::string& clock) {
    const auto median_us = side[clock + "_us"].positive();
    const auto iqr_us = side[clock + "_iqr_us"].number();
    if (!median_us) return "";
    if (!iqr_us) return format_duration(*median_us);
    return fmt::format("{} ±{:.1f}%", format_duration(*median_us), 100 * *iqr_us / 2 / *median_us);
}

std::string speedup_with_interval(Field timing, const std::string& key) {
    const std::string speedup = shown(timing[key].positive(), format_speedup);
    if (speedup.empty()) return "";
    return speedup + within(" ({})", interval_text(timing[key + "_interval"]));
}

Card timing_card(Field timing) {
    Card card("Timing", "Medians, ± half the interquartile range. Intervals are of 99%.");
    const Field candidate = timing["candidate"];
    const Field reference = timing["reference"];
    card.set_headings(side_headings);
    for (const std::string clock : {"call", "device"}) {
        card.add_row(clock + " time",
                     {time_with_spread(candidate, clock), time_with_spread(reference, clock)});
    }
    card.add_row("calls", {shown(candidate["calls"].number(), format_count),
                           shown(reference["calls"].number(), format_count)});
    card.add_fact("speedup", speedup_with_interval(timing, "speedup"));
    card.add_fact("on the device", speedup_with_interval(timing, "device_speedup"));
    card.add_fact("inputs", texts_of(timing["inputs"]));
    card.add_fact("cache", timing["cache"].text());
    if (const auto call_us = candidate["call_us"].positive();
        call_us && candidate["device_us"].positive() > call_us) {
        card.add_remark("device time",
                        "It comes from a later pass, in which tracing slows launches down, and so "
                        "can exceed the call time.");
    }
    return card;
}

Card distributions_card(Field timing) {
    Card card("Distributions");
    for (const char* clock : {"call", "device"})
        card.add_figure(distributions_chart(timing, clock));
    return card;
}

/// What the verdict's own speed of light is taken from.
std::optional<double> lesser_time_us(Field side) {
    const auto call_us = side["call_us"].positive();
    const auto device_us = side["device_us"].positive();
    return call_us && device_us ? std::min(call_us, device_us) : call_us;
}

Card speed_of_light_card(Field timing) {
    Card card("Speed of light",
              "The floor is the least time that this hardware needs for the problem.");
    const auto share = timing["speed_of_light"].positive();
    const auto floor_us = timing["floor_us"].positive();
    if (!share) return card;
    card.add_bar("candidate", format_percent(*share), *share);
    const auto reference_us = lesser_time_us(timing["reference"]);
    if (floor_us && reference_us) {
        const double reference_share = std::min(*floor_us / *reference_us, 1.0);
        card.add_bar("reference", format_percent(reference_share), reference_share, "c1");
    }
    card.add_fact("floor", shown(floor_us, format_duration));
    return card;
}

std::string worst_element_text(Field worst) {
    if (!worst) return "";
    std::vector<std::string> index;
    for (const Field& along : worst["index"].items()) index.push_back(dump(along.json()));
    return fmt::format("{}{} is {}, for {}", worst["output"].text(), within("[{}]", joined(index)),
                       worst["actual"].text(), worst["expected"].text());
}

std::string count_among(Field part, Field whole) {
    if (!part || !whole) return "";
    return shown(part.number(), format_count) + " of " + shown(whole.number(), format_count);
}

Card precision_card(Field correctness) {
    Card card("Precision");
    card.set_headings({"largest", "mean"});
    for (const auto& [label, kind] :
         {std::pair("absolute error", "abs"), {"relative error", "rel"}}) {
        card.add_row(
            label,
            {shown(correctness[fmt::format("max_{}_error", kind)].number(), format_figure),
             shown(correctness[fmt::format("mean_{}_error", kind)].number(), format_figure)});
    }
    const Field worst = correctness["worst"];
    card.add_fact("trials passed",
                  count_among(correctness["trials_passed"], correctness["trials"]));
    card.add_fact("wrong elements",
                  count_among(correctness["wrong_elements"], correctness["elements"]));
    card.add_fact("worst element", worst_element_text(worst));
    card.add_fact("its error", within("{} times what is allowed",
                                      shown(worst["share_of_allowed"].number(), format_figure)));
    if (correctness["used_float64"].flag()) card.add_fact("compared with", "a float64 reference");
    return card;
}

Card memory_card(Field memory) {
    Card card("Peak memory", "The most that one call borrows, outputs included and inputs not.");
    const auto candidate = memory["candidate"]["peak_bytes"].number();
    const auto reference = memory["reference"]["peak_bytes"].number();
    if (!candidate || !reference) return card;
    const double most = std::max({*candidate, *reference, 1.0});
    card.add_bar("candidate", format_bytes(*candidate), *candidate / most);
    card.add_bar("reference", format_bytes(*reference), *reference / most, "c1");
    return card;
}

Card authors_card(Field shares) {
    Card card("Whose kernels", "Shares of the candidate's kernel time.");
    for (const auto& [key, label] :
         {std::pair("own", "its own"), {"vendor", "a vendor's"}, {"pytorch", "PyTorch's"}}) {
        if (const auto share = shares[key].positive())
            card.add_bar(label, format_percent(*share), *share);
    }
    return card;
}

Card stress_card(Field stress) {
    Card card("Other sizes");
    for (const Field& tier : stress.items()) {
        card.add_fact(tier["tier"].text(),
                      spaced(tier["status"].text()) + within(" ({})", tier["changes"].text()));
    }
    return card;
}

Card resources_card(Field builds) {
    Card card("Compiled kernels");
    card.set_headings({"registers", "shared", "spills"});
    for (const Field& build : builds.items()) {
        for (const Field& kernel : build["kernels"].items()) {
            card.add_row(shorten(kernel["name"].text(), 120),
                         {shown(kernel["registers"].number(), format_count),
                          shown(kernel["shared_bytes"].number(), format_bytes),
                          shown(kernel["spill_store_bytes"].number(), format_bytes)});
        }
    }
    return card;
}

}  // namespace

std::string interval_text(Field interval) {
    const std::vector<Field> ends = interval.items();
    if (ends.size() != 2) return "";
    return joined(
        {shown(ends[0].number(), format_speedup), shown(ends[1].number(), format_speedup)}, " to ");
}

Card notes_card(Field verdict, Field told_already) {
    Card card("Notes");
    const std::vector<Field> told = told_already["findings"].items();
    for (const Field& finding : verdict["findings"].items()) {
        const auto is_same = [&](Field other) { return other.json() == finding.json(); };
        if (finding["severity"].text() == "note" && std::ranges::none_of(told, is_same))
            card.add_remark("", joined({finding["message"].text(), finding["fix"].text()}, " "));
    }
    return card;
}

std::vector<Card> verdict_cards(Field verdict) {
    std::vector<Card> cards;
    cards.push_back(timing_card(verdict["timing"]));
    cards.push_back(speed_of_light_card(verdict["timing"]));
    cards.push_back(distributions_card(verdict["timing"]));
    cards.push_back(precision_card(verdict["correctness"]));
    cards.push_back(memory_card(verdict["memory"]));
    cards.push_back(authors_card(verdict["time_shares"]));
    cards.push_back(stress_card(verdict["stress"]));
    cards.push_back(resources_card(verdict["builds"]));
    cards.push_back(notes_card(verdict));
    return cards;
}

}  // namespace warpjudge
