#include "profile/hints.hpp"

#include <fmt/format.h>

#include <set>

#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_hints = 3;
constexpr double least_detectable_share = 0.03;

/// Behind queued launches the host's time is not in the speedup, so it gets no hint. The verdict's
/// note `host_bound` says if it exceeds the device time.
void add_gpu_host_hint(const Evidence& evidence, std::vector<Hint>& hints) {
    if (!evidence.gpu_waits_for_host) return;
    hints.push_back({"host_overhead",
                     fmt::format("The GPU waits {} for the host, and that time counts.",
                                 format_duration(evidence.idle_us())),
                     "Wait for no result (.item(), .cpu(), a synchronisation), and move Python "
                     "work into __init__.",
                     evidence.idle_us()});
}

void add_cpu_host_hint(const Evidence& evidence, std::vector<Hint>& hints) {
    constexpr double step_share_of_call = 0.3;  // what each further step costs, of a least call
    constexpr double most_usual_ratio = 1.5;
    const double usual_us = evidence.floor.ceilings.least_call_us *
                            (1 + step_share_of_call * std::max(evidence.launches() - 1, 0.0));
    const double host_us = evidence.idle_us();
    // It is a difference of two noisy times, so a small one means nothing.
    if (host_us <= most_usual_ratio * usual_us || 4 * host_us < evidence.time_us) return;
    hints.push_back({"host_overhead",
                     fmt::format("The host takes {}, where {} would do.", format_duration(host_us),
                                 format_duration(usual_us)),
                     "Move Python work into __init__, or into the native function.",
                     host_us - usual_us});
}

void add_fusion_hint(const Evidence& evidence, std::vector<Hint>& hints) {
    if (evidence.launches() < 2) return;
    if (evidence.has_tiny_launches()) {
        hints.push_back({"many_launches",
                         fmt::format("Its {} launches take {} on the GPU.", evidence.launches(),
                                     format_duration(evidence.judged_us())),
                         "Fuse them into one kernel.",
                         evidence.judged_us() - evidence.floor.time_us()});
        return;
    }
    // At best the other steps vanish into the products, or else into the longest.
    double kept_us = 0;
    for (const Work& work : evidence.breakdown.work)
        kept_us += work.author == Author::vendor ? work.time_us : 0;
    for (const Work& work : evidence.breakdown.work)
        kept_us = std::max(kept_us, work.time_us / static_cast<double>(work.count));
    const double others_us = evidence.breakdown.busy_us - kept_us;
    const double gaps_us = evidence.on_gpu ? evidence.judged_us() - evidence.busy_us() : 0;
    hints.push_back({"unfused_steps",
                     fmt::format("It takes {} steps, and the lesser ones add up to {}.",
                                 evidence.launches(), format_duration(others_us)),
                     "Fuse them, so that what lies between never goes to memory.",
                     gaps_us + std::min(others_us, evidence.busy_us() - evidence.floor.time_us())});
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
                         : evidence.on_gpu          ? "Hardware counters would say why."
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
            evidence.on_gpu ? static_cast<double>(work.count) * evidence.floor.launch_us : 0;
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
                        format_duration(evidence.time_us), format_duration(least_us)),
            "Only overhead is left: make one native call and one allocation, on one thread.",
            evidence.time_us - least_us};
}

Hint floor_hint(const Evidence& evidence, bool host_has_gains) {
    constexpr std::array limits{"launch", "memory", "arithmetic"};
    const Limit limit = evidence.floor.limit();
    const char* advice =
        limit == Limit::compute
            ? "Stop, unless structure or algebra (a triangle, a diagonal) saves operations."
        : host_has_gains  ? "Leave the kernel as it is."
        : evidence.on_gpu ? "Stop: there is nothing left to gain on the device."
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
    (evidence.on_gpu ? add_gpu_host_hint : add_cpu_host_hint)(evidence, hints);
    std::stable_sort(hints.begin(), hints.end(),
                     [](const Hint& a, const Hint& b) { return a.most_gain_us > b.most_gain_us; });
    std::set<std::string> given;
    std::vector<Hint> best;
    for (Hint& hint : hints) {
        const bool could_show = hint.most_gain_us >= least_detectable_share * evidence.time_us;
        if (could_show && best.size() < most_hints && given.insert(hint.code).second)
            best.push_back(std::move(hint));
    }
    if (at_floor) best.push_back(floor_hint(evidence, !best.empty()));
    return best;
}

}  // namespace warpjudge
