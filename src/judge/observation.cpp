#include "judge/observation.hpp"

#include <future>

#include "base/text.hpp"
#include "build/diagnostics.hpp"
#include "judge/timing.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_names = 100;
constexpr size_t most_name_bytes = 1000;

std::optional<Breakdown> trace(Contest& contest, Seat& seat, const Times& times, Verdict& verdict) {
    constexpr double slow_call_us = 20e3;
    for (Seat* other : contest.seats()) other->worker.freeze();
    seat.ask(TakeInputs{contest.inputs});
    Traced traced = seat.ask(
        TraceCalls{contest.fresh_calls(times.median_us < slow_call_us ? 9 : 3), times.median_us});
    contest.release(seat);
    if (const auto& why = traced.why_unavailable) {
        verdict.add(
            {codes::breakdown_unmeasured, "There is no breakdown: " + shorten(*why, 200) + "."});
        return std::nullopt;
    }
    return std::move(traced.breakdown);
}

Counted read_counters(Contest& contest) {
    ObservationPlan& plan = contest.docket.observation.value();
    if (const auto& failure = plan.counting_failure) {
        return {{},
                Refusal{"the candidate failed while they were read: " + *failure,
                        "Let no kernel wait for another, as they are run one at a time."}};
    }
    try {
        contest.renew_budgets();
        Counted counted = contest.candidate.ask(ReadCounters{contest.fresh_call(), plan.metrics});
        contest.release(contest.candidate);
        return counted;
    } catch (const WorkerError& error) {
        plan.counting_failure = error.what();  // which no candidate is to blame for
        throw HearAgain{contest.docket};
    }
}

void add_counters(Contest& contest, Breakdown& breakdown, Verdict& verdict) {
    if (!contest.gpu) {
        return verdict.add(
            {codes::counters_unmeasured, "Hardware counters are read only on a GPU."});
    }
    const auto is_kernel = [](const Work& work) { return work.kind == WorkKind::kernel; };
    if (std::none_of(breakdown.work.begin(), breakdown.work.end(), is_kernel)) {
        return verdict.add(
            {codes::counters_unmeasured, "It launches no kernel to read counters of."});
    }
    Counted counted = read_counters(contest);
    for (Work& work : breakdown.work) work.metrics = std::move(counted.kernels[work.name]);
    if (!counted.refusal) return;
    Finding finding(codes::counters_unmeasured, "Hardware counters were not read: " +
                                                    shorten(counted.refusal->reason, 200) + ".");
    finding.fix = shorten(counted.refusal->remedy, 200);
    verdict.add(std::move(finding));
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

}  // namespace

void observe(Contest& contest, double timing_budget_s, Verdict& verdict) {
    Observation& seen = verdict.observation.emplace(Observation{
        verdict.timing ? *verdict.timing : time_both_sides(contest, timing_budget_s, verdict)});
    const DisassemblyOptions wanted{contest.candidate.scratch->path(),
                                    contest.docket.observation->with_listings};
    // Beside the counting, as the disassembler takes a quarter of a second just to start.
    auto code = std::async(contest.gpu ? std::launch::async : std::launch::deferred, disassemble,
                           verdict.builds, verdict.software.value(), wanted);
    seen.reference = trace(contest, contest.reference, seen.timing.call.reference, verdict);
    seen.candidate = trace(contest, contest.candidate, seen.timing.call.candidate, verdict);
    if (seen.candidate) add_counters(contest, *seen.candidate, verdict);
    for (std::optional<Breakdown>* side : {&seen.candidate, &seen.reference}) {
        if (*side) make_presentable(**side);
    }
    if (!contest.gpu && !wanted.with_listings) return;
    verdict.disassembly =
        seen.candidate ? of_launched_kernels(code.get(), *seen.candidate) : code.get();
}

}  // namespace warpjudge
