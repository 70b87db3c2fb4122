#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "report/cards.hpp"
#include "report/charts.hpp"
#include "scores/table.hpp"

namespace warpjudge {
namespace {

std::string time_with_spread(const Times& times) {
    if (!if_measured(times.median_us)) return "";
    return fmt::format("{} ±{:.1f}%", format_duration(times.median_us),
                       100 * times.iqr_us / 2 / times.median_us);
}

std::string speedup_of_race(const Race& race) {
    return race.speedup ? speedup_with_interval(*race.speedup) : "";
}

void add_ratio_row(const std::string& label, const TimeRatio& ratio, Card& card) {
    card.add_row(label, {format_duration(ratio.candidate_us), format_duration(ratio.opponent_us),
                         speedup_with_interval(ratio.speedup)});
}

Card baselines_card(const Timing& timing) {
    Card card("Opponents", "Each was timed in a race of its own with the candidate.");
    if (timing.baselines.empty() || !timing.race().speedup) return card;
    card.set_headings({"candidate", "opponent", "speedup"});
    add_ratio_row(std::string(reference_name), ratio_of(timing.race()), card);
    for (const auto& [name, ratio] : timing.baselines) add_ratio_row(name, ratio, card);
    card.add_fact("the best of them", timing.against_best().first);
    return card;
}

Card passes_card(const Timing& timing) {
    Card card("Forward and backward");
    card.set_headings({"candidate", "reference", "speedup"});
    for (const char* pass : {"forward", "backward"}) {
        if (timing.passes.contains(pass)) add_ratio_row(pass, timing.passes.at(pass), card);
    }
    return card;
}

Card timing_card(const Timing& timing, size_t workloads) {
    Card card(
        "Timing",
        workloads > 1
            ? fmt::format(
                  "Geometric means over {} workloads, of medians and half the interquartile range.",
                  workloads)
            : "Medians, ± half the interquartile range. Intervals are of 99%.");
    const auto add_race = [&](const char* label, const Race& race) {
        card.add_row(label, {time_with_spread(race.candidate), time_with_spread(race.reference)});
    };
    const Race& call = timing.call;
    const Race device = timing.device.value_or(Race());
    const bool by_device = timing.timer == TimedBy::device;
    card.set_headings(side_headings);
    if (by_device) add_race("device time", device);
    if (by_device && timing.host) {
        card.add_row("host time", {format_duration(timing.host->candidate_us),
                                   format_duration(timing.host->reference_us)});
    }
    add_race("call time", call);
    if (!by_device) add_race("device time", device);
    card.add_row("calls", {shown(if_measured(timing.race().candidate.calls), format_count),
                           shown(if_measured(timing.race().reference.calls), format_count)});
    card.add_fact("speedup", speedup_of_race(timing.race()));
    card.add_fact("timer", timer_label(timing.timer) + " time");
    if (!by_device) card.add_fact("on the device", speedup_of_race(device));
    if (by_device && call.speedup)
        card.add_fact("in call time", format_speedup(call.speedup->ratio));
    card.add_fact("inputs", joined(timing.inputs));
    card.add_fact("cache", timing.flushes_cache ? "flushed" : "warm");
    if (!by_device && device.candidate.median_us > call.candidate.median_us) {
        card.add_remark("device time",
                        "It comes from a later pass, in which tracing slows launches down, and so "
                        "can exceed the call time.");
    }
    return card;
}

Card distributions_card(const Timing& timing) {
    Card card("Distributions");
    // Beside device time, call time is sampled too briefly for a histogram.
    if (timing.timer == TimedBy::call) card.add_figure(distributions_chart(timing.call, "call"));
    if (timing.device) card.add_figure(distributions_chart(*timing.device, "device"));
    return card;
}

Card speed_of_light_card(const Timing& timing) {
    Card card("Speed of light",
              "The floor is the least time that this hardware needs for the problem.");
    if (!timing.speed_of_light) return card;
    card.add_bar("candidate", format_percent(*timing.speed_of_light), *timing.speed_of_light);
    const auto reference_us = if_measured(timing.race().reference.median_us);
    if (timing.floor_us && reference_us) {
        const double share = std::min(*timing.floor_us / *reference_us, 1.0);
        card.add_bar("reference", format_percent(share), share, "c1");
    }
    card.add_fact("floor", shown(timing.floor_us, format_duration));
    return card;
}

Card precision_card(const Correctness& all) {
    const auto among = [](auto part, auto whole) {
        return format_count(static_cast<double>(part)) + " of " +
               format_count(static_cast<double>(whole));
    };
    Card card("Precision");
    card.set_headings({"largest", "mean"});
    card.add_row("absolute error", {shown(all.max_abs_error, format_figure),
                                    shown(all.mean_abs_error, format_figure)});
    card.add_row("relative error", {shown(all.max_rel_error, format_figure),
                                    shown(all.mean_rel_error, format_figure)});
    card.add_fact("trials passed", among(all.trials_passed, all.trials));
    card.add_fact("wrong elements", among(all.wrong_elements, all.elements));
    if (const auto& worst = all.worst) {
        card.add_fact("worst element", fmt::format("{} is {}, for {}", worst->place(),
                                                   worst->actual, worst->expected));
        card.add_fact("its error", within("{} times what is allowed",
                                          shown(worst->share_of_allowed, format_figure)));
    }
    if (all.used_float64) card.add_fact("compared with", "a float64 reference");
    return card;
}

Card error_map_card(const ErrorMap& map) {
    Card card("Where the errors lie",
              fmt::format("In {}, in the first trial that failed.", map.output));
    card.add_figure(to_svg(map));
    return card;
}

Card memory_card(const Memory& memory) {
    Card card("Peak memory", "The most that one call borrows, outputs included and inputs not.");
    const auto candidate = static_cast<double>(memory.candidate.peak_bytes);
    const auto reference = static_cast<double>(memory.reference.peak_bytes);
    const double most = std::max({candidate, reference, 1.0});
    card.add_bar("candidate", format_bytes(candidate), candidate / most);
    card.add_bar("reference", format_bytes(reference), reference / most, "c1");
    return card;
}

Card authors_card(const TimeShares& shares) {
    Card card("Whose kernels", "Shares of the candidate's kernel time.");
    for (const auto& [share, label] : {std::pair(shares.own, "its own"),
                                       {shares.vendor, "a vendor's"},
                                       {shares.pytorch, "PyTorch's"}}) {
        if (if_measured(share)) card.add_bar(label, format_percent(share), share);
    }
    return card;
}

Card stress_card(const std::vector<StressResult>& results) {
    Card card("Other sizes");
    for (const StressResult& result : results)
        card.add_fact(result.tier,
                      spaced(name_of(result.status)) + within(" ({})", result.changes));
    return card;
}

Card resources_card(const std::vector<BuildSummary>& builds) {
    Card card("Compiled kernels");
    card.set_headings({"registers", "shared", "spills"});
    for (const BuildSummary& build : builds) {
        for (const KernelResources& kernel : build.kernels) {
            card.add_row(shorten(kernel.name, 120),
                         {format_count(kernel.registers), format_bytes(kernel.shared_bytes),
                          format_bytes(kernel.spill_store_bytes)});
        }
    }
    return card;
}

}  // namespace

std::string interval_text(const Interval& interval) {
    return format_speedup(interval.low) + " to " + format_speedup(interval.high);
}

std::string speedup_with_interval(const Speedup& speedup) {
    return fmt::format("{} ({})", format_speedup(speedup.ratio), interval_text(speedup.interval));
}

Card notes_card(const Verdict& verdict, const Verdict* told_already) {
    Card card("Notes");
    for (const Finding& finding : verdict.findings) {
        const bool is_told =
            told_already != nullptr &&
            std::ranges::count(told_already->findings, finding.message, &Finding::message) > 0;
        if (finding.severity == Severity::note && !is_told)
            card.add_remark("", joined({finding.message, finding.fix}, " "));
    }
    return card;
}

std::vector<Card> verdict_cards(const Verdict& verdict) {
    std::vector<Card> cards;
    if (const auto& timing = verdict.timing) {
        const size_t timed = std::ranges::count_if(
            verdict.workloads, [](const WorkloadResult& one) { return one.timing.has_value(); });
        cards = {timing_card(*timing, timed), baselines_card(*timing), passes_card(*timing),
                 speed_of_light_card(*timing), distributions_card(*timing)};
    }
    std::ranges::move(workload_cards(verdict.workloads), std::back_inserter(cards));
    if (verdict.correctness) cards.push_back(precision_card(*verdict.correctness));
    if (verdict.correctness && verdict.correctness->error_map)
        cards.push_back(error_map_card(*verdict.correctness->error_map));
    if (verdict.memory) cards.push_back(memory_card(*verdict.memory));
    if (verdict.time_shares) cards.push_back(authors_card(*verdict.time_shares));
    cards.insert(cards.end(), {stress_card(verdict.stress), resources_card(verdict.builds),
                               notes_card(verdict)});
    return cards;
}

}  // namespace warpjudge
