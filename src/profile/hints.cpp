#include "profile/hints.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_hints = 3;
constexpr double least_detectable_share = 0.03;  // of the call time

void add_host_hint(const Evidence& evidence, std::vector<Hint>& hints) {
    const double usual_us = evidence.usual_host_us();
    // On the CPU the host's time is a difference of two noisy ones.
    if (!evidence.has_slow_host() ||
        (!evidence.on_gpu() && 4 * evidence.host_us() < evidence.call_us))
        return;
    hints.push_back({"host_overhead",
                     fmt::format("The host takes {}, where {} would do.",
                                 format_duration(evidence.host_us()), format_duration(usual_us)),
                     evidence.on_gpu()
                         ? "Move Python work into __init__, wait for no result (.item(), .cpu()), "
                           "and launch from C++."
                         : "Move Python work into __init__, or into the native function.",
                     evidence.host_us() - usual_us});
}

void add_fusion_hint(const Evidence& evidence, std::vector<Hint>& hints) {
    if (evidence.launches() < 2) return;
    if (evidence.has_tiny_launches()) {
        // One launch remains, with its part of the host's time.
        const double kept_host_us = std::max(evidence.host_us() / evidence.launches(),
                                             evidence.floor.ceilings.least_call_us);
        hints.push_back({"many_launches",
                         fmt::format("It makes {} launches, and the GPU idles for {} of the call.",
                                     evidence.launches(),
                                     format_percent(evidence.host_us() / evidence.call_us)),
                         "Fuse them into one kernel.",
                         evidence.call_us - kept_host_us - evidence.floor.time_us()});
        return;
    }
    // At best the other steps vanish into the products, or else into the longest.
    double kept_us = 0;
    for (const Work& work : evidence.breakdown.work)
        kept_us += work.author == Author::vendor ? work.time_us : 0;
    for (const Work& work : evidence.breakdown.work)
        kept_us = std::max(kept_us, work.time_us / static_cast<double>(work.count));
    const double others_us = evidence.breakdown.busy_us - kept_us;
    hints.push_back({"unfused_steps",
                     fmt::format("It takes {} steps, and the lesser ones add up to {}.",
                                 evidence.launches(), format_duration(others_us)),
                     "Fuse them, so that what lies between never goes to memory.",
                     std::min(others_us, evidence.busy_us() - evidence.floor.time_us())});
}

std::vector<Hint> hints_for_work(const Work& work, const Evidence& evidence) {
    if (work.kind == WorkKind::copy || work.kind == WorkKind::memset) {
        return {{"transfers",
                 fmt::format("It spends {} on {}x {}.", format_duration(work.time_us), work.count,
                             work.name),
                 "Keep tensors on the GPU and in their layout, and let a kernel write its whole "
                 "output.",
                 work.time_us}};
    }
    if (const auto counters = counters_from(work.metrics))
        return hints_for_kernel(work, *counters, evidence);
    if (2 * work.time_us < evidence.busy_us() || !evidence.floor.is_known()) return {};
    const char* advice = work.author != Author::own ? advice_on_library(work.author)
                         : evidence.on_gpu()        ? "Hardware counters would say why."
                                                    : "Use every core and the widest vectors (-O3 "
                                                      "-march=native), and walk memory in order.";
    return {{"above_floor",
             fmt::format("{} is {} of the work, which takes {:.3g}x the floor.", short_name(work),
                         format_percent(std::min(work.time_us / evidence.busy_us(), 1.0)),
                         evidence.busy_us() / evidence.floor.time_us()),
             advice, work.time_us, work.name}};
}

void add_work_hints(const Evidence& evidence, std::vector<Hint>& hints) {
    const double headroom_us = evidence.busy_us() - evidence.floor.time_us();
    for (const Work& work : evidence.breakdown.work) {
        // No launch gets shorter than the least one.
        const double least_us =
            evidence.on_gpu() ? static_cast<double>(work.count) * evidence.floor.launch_us : 0;
        const bool could_go = work.kind != WorkKind::kernel;
        if (!could_go && work.time_us < 2 * least_us) continue;
        for (Hint& hint : hints_for_work(work, evidence)) {
            hint.most_gain_us = std::min(
                {hint.most_gain_us, headroom_us, work.time_us - (could_go ? 0 : least_us)});
            hints.push_back(std::move(hint));
        }
    }
}

Hint call_overhead_hint(const Evidence& evidence) {
    const double least_us = evidence.floor.launch_us;
    return {"host_overhead",
            fmt::format("The call takes {}, and one that does nothing {}.",
                        format_duration(evidence.call_us), format_duration(least_us)),
            "Only overhead is left: make one native call and one allocation, on one thread.",
            evidence.call_us - least_us};
}

Hint floor_hint(const Evidence& evidence, bool host_has_gains) {
    constexpr std::array limits{"launch", "memory", "arithmetic"};
    const Limit limit = evidence.floor.limit();
    const char* advice =
        limit == Limit::compute
            ? "Stop, unless structure or algebra (a triangle, a diagonal) saves operations."
        : host_has_gains    ? "Leave the kernel as it is."
        : evidence.on_gpu() ? "Stop: there is nothing left to gain on the device."
                            : "Stop: there is nothing left to gain.";
    return {"at_floor",
            fmt::format(
                "It is at the {} floor: {}, against {}.", limits.at(static_cast<size_t>(limit)),
                format_duration(evidence.judged_us()), format_duration(evidence.floor.time_us())),
            advice, 0};
}

}  // namespace

std::vector<Hint> find_hints(const Evidence& evidence) {
    std::vector<Hint> hints;
    const bool at_floor = evidence.is_at_floor();
    if (!at_floor && evidence.is_tiny_cpu_call()) return {call_overhead_hint(evidence)};
    if (!at_floor) {
        add_work_hints(evidence, hints);
        add_fusion_hint(evidence, hints);
    }
    add_host_hint(evidence, hints);
    std::stable_sort(hints.begin(), hints.end(),
                     [](const Hint& a, const Hint& b) { return a.most_gain_us > b.most_gain_us; });
    std::set<std::string> given;
    std::vector<Hint> best;
    for (Hint& hint : hints) {
        const bool could_show = hint.most_gain_us >= least_detectable_share * evidence.call_us;
        if (could_show && best.size() < most_hints && given.insert(hint.code).second)
            best.push_back(std::move(hint));
    }
    if (at_floor) best.push_back(floor_hint(evidence, !best.empty()));
    return best;
}

}  // namespace warpjudge
