#include <future>

#include "base/text.hpp"
#include "build/disassembly/disassembly.hpp"
#include "judge/stages/timing.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_names = 100;
constexpr size_t most_name_bytes = 1000;

std::optional<Breakdown> trace(Session& session, Role role, const Times& times, Verdict& verdict) {
    constexpr double slow_call_us = 20e3;
    Traced traced = session.ask(
        role,
        TraceCalls{session.fresh_calls(times.median_us < slow_call_us ? 9 : 3), times.median_us});
    if (const auto& why = traced.why_unavailable) {
        verdict.add(
            {codes::breakdown_unmeasured, "There is no breakdown: " + shorten(*why, 200) + "."});
        return std::nullopt;
    }
    return std::move(traced.breakdown);
}

Outcome add_counters(Session& session, Breakdown& breakdown, Verdict& verdict) {
    const auto leave_unread = [&](const std::string& why, const std::string& fix = "") -> Outcome {
        verdict.add({codes::counters_unmeasured, why, shorten(fix, 200)});
        return {};
    };
    const auto not_read = [&](const std::string& why, const std::string& fix) {
        return leave_unread("Hardware counters were not read: " + shorten(why, 200) + ".", fix);
    };
    if (!session.gpu()) return leave_unread("Hardware counters are read only on a GPU.");
    if (std::ranges::count(breakdown.work, WorkKind::kernel, &Work::kind) == 0)
        return leave_unread("It launches no kernel to read counters of.");
    Fallbacks fallbacks = session.notes.fallbacks;
    if (fallbacks.counting_failure) {
        return not_read("the candidate failed while they were read: " + *fallbacks.counting_failure,
                        "Let no kernel wait for another, as they are run one at a time.");
    }
    try {
        session.renew_deadlines();
        Counted counted =
            session.ask(Role::candidate,
                        ReadCounters{session.fresh_call(), session.request().profile->metrics});
        for (Work& work : breakdown.work) work.metrics = std::move(counted.kernels[work.name]);
        return counted.refusal ? not_read(counted.refusal->reason, counted.refusal->remedy)
                               : Outcome();
    } catch (const WorkerError& error) {
        fallbacks.counting_failure = error.what();  // which no candidate is to blame for
        return Retry{fallbacks, "the candidate failed while counters were read"};
    }
}

std::string presentable(const std::string& name) {
    return shorten(replace_all(printable(name), "\n", " "), most_name_bytes);
}

/// Keeps the kernels that ran: a template has an instance for every type.
Disassembly of_launched_kernels(Disassembly code, const Breakdown& breakdown) {
    std::erase_if(code.kernels, [&](const KernelCode& kernel) {
        return std::none_of(breakdown.work.begin(), breakdown.work.end(), [&](const Work& work) {
            return work.name == presentable(kernel.name);
        });
    });
    return code;
}

/// The rest of a long list becomes one entry, so that the totals still hold.
void make_presentable(Breakdown& breakdown) {
    std::vector<Work>& all = breakdown.work;
    for (Work& work : all) work.name = presentable(demangle(work.name));
    if (all.size() <= most_names) return;
    Work others{.name = "others", .kind = all.back().kind};
    for (; all.size() >= most_names; all.pop_back()) {
        others.count += all.back().count;
        others.time_us += all.back().time_us;
    }
    all.push_back(std::move(others));
}

Outcome observe(Session& session, Verdict& verdict) {
    // A wrong kernel has not been timed yet.
    Timing timing = verdict.timing ? *verdict.timing : time_both_sides(session, verdict);
    session.use_device(DeviceUse::timing);
    Observation& seen = session.notes.observation.emplace(
        Observation{std::move(timing), session.current().floor, session.current().workload.index});
    const DisassemblyOptions wanted{session.scratch_of(Role::candidate),
                                    session.request().profile->with_listings};
    // This runs beside the counting, as the disassembler takes a quarter of a second just to start.
    auto code = std::async(session.gpu() ? std::launch::async : std::launch::deferred, disassemble,
                           session.builds(), session.software(), wanted);
    seen.reference = trace(session, Role::reference, seen.timing.call.reference, verdict);
    seen.candidate = trace(session, Role::candidate, seen.timing.call.candidate, verdict);
    if (Outcome retry =
            seen.candidate ? add_counters(session, *seen.candidate, verdict) : Outcome())
        return retry;
    for (std::optional<Breakdown>* side : {&seen.candidate, &seen.reference}) {
        if (*side) make_presentable(**side);
    }
    if (session.gpu() || wanted.with_listings)
        verdict.disassembly =
            seen.candidate ? of_launched_kernels(code.get(), *seen.candidate) : code.get();
    return {};
}

}  // namespace

Outcome profile_candidate(Session& session, Verdict& verdict) {
    if (session.cases().front().workload.index != session.cases().back().workload.index) {
        verdict.add({codes::one_workload_profiled,
                     "The profile is of this workload alone. --workloads picks another."});
    }
    Outcome outcome;
    session.with_fresh_values([&] { outcome = observe(session, verdict); });
    return outcome;
}

}  // namespace warpjudge
