#include "judge/judge.hpp"

#include "judge/blame.hpp"
#include "judge/stress.hpp"
#include "log/log.hpp"
#include "log/timeline.hpp"

namespace warpjudge {
namespace {

/// The same request, with the reference in the candidate's place.
Request control_for(Request request) {
    request.candidate.value().text = request.problem.source().text;
    request.settings.allow_pytorch = true;
    request.settings.save_failure.reset();
    request.profile.reset();
    return request;
}

}  // namespace

size_t default_jobs() {
    return std::clamp<size_t>(usable_cores().size() / 2, 2, 8);
}

Judge::Judge(const JudgeOptions& options)
    : admission_(options.jobs), pool_(options.machine, options.keep_warm ? options.jobs : 0) {
    if (options.jobs == 0) throw std::invalid_argument("a judge needs at least one job");
    try {
        if (options.keep_warm) pool_.zygote();
    } catch (const std::exception&) {
        return;  // the first verdict meets the same failure, and reports it
    }
}

Judgement Judge::judge(const Request& request, Progress& progress) {
    if (!request.blank.is_accepted()) return {request.blank, std::nullopt};
    const Stopwatch stopwatch;
    const Span span(Track::verdicts, request.candidate.value_or(request.problem.source()).path,
                    request.problem.source().path);
    Judgement result = judge_workload(request, request.problem.workloads.front(), progress);
    if (request.settings.stress && request.candidate) {
        Request untimed = request;
        untimed.settings.no_timing = true;
        untimed.profile.reset();
        judge_other_sizes(request.problem, result.verdict, [&](const Workload& workload) {
            return judge_workload(untimed, workload, progress).verdict;
        });
        result.withhold_credit();
    }
    result.verdict.elapsed_s = stopwatch.elapsed_s();
    return result;
}

Judgement Judge::judge_workload(const Request& request, const Workload& workload,
                                Progress& progress) {
    Admission::Ticket ticket(admission_);
    const auto attempt = [&](const Request& asked, Fallbacks fallbacks) {
        while (true) {
            AttemptResult result = run_attempt(pool_, ticket, asked, workload, fallbacks, progress);
            if (!result.retry) return result;
            write_log("retry with new workers: {}", result.retry->reason);
            fallbacks = std::move(result.retry->fallbacks);
        }
    };
    AttemptResult result = attempt(request, {});
    if (!result.blame_is_unclear && !result.may_be_from_sharing) return result;

    write_log("retry with no other verdict going on: {}", result.verdict.error().code);
    Fallbacks alone;
    alone.takes_all_memory = true;
    progress.waiting("start", 0);
    ticket.enter_alone();
    pool_.end_idle_workers();
    result = attempt(request, alone);
    if (!result.blame_is_unclear) return result;

    write_log("retry with the reference in the candidate's place: {}", result.verdict.error().code);
    pool_.end_idle_workers();
    Verdict control;
    if (const auto full_disk = blame_full_disk()) {
        control.add(*full_disk);  // the candidate's own files are gone by now
    } else {
        control = attempt(control_for(request), alone).verdict;
    }
    blame_by_control(result.verdict, control);
    return result;
}

Verdict Judge::compile(const CompileOptions& options, Progress& progress) {
    progress.waiting("start", 0);
    const Slots::Held slot(admission_.build_slots(), 1);
    progress.admitted();
    return warpjudge::compile(options, pool_, progress);
}

}  // namespace warpjudge
