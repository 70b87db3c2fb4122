#include "judge/judge.hpp"

#include "judge/blame.hpp"
#include "judge/stress.hpp"
#include "log/log.hpp"
#include "log/timeline.hpp"

namespace warpjudge {
namespace {

/// The same request, with the reference in the candidate's place.
Request control_for(Request request) {
    request.judges_problem_itself = true;
    request.settings.allow_pytorch = true;
    request.settings.save_failure.reset();
    request.profile.reset();
    return request;
}

void require_speedup(double least, Verdict& verdict) {
    const auto [opponent, speedup] = verdict.timing.value().against_best();
    if (speedup.interval.low >= least) return;
    verdict.add({codes::too_slow,
                 fmt::format("Against {} its speedup is {:.3g}x, and may be as little as {:.3g}x. "
                             "At least {:g}x was asked for.",
                             opponent == reference_name ? "the reference" : opponent, speedup.ratio,
                             speedup.interval.low, least)});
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
    const Span span(Track::verdicts, request.label(), request.problem.path);
    Judgement result = judge_with_retries(request, progress);
    if (request.settings.stress && request.candidate && result.verdict.is_accepted()) {
        Request resized = request;
        resized.is_resized = resized.settings.no_timing = true;
        resized.profile.reset();
        judge_other_sizes(other_sizes_of(request.problem), result.verdict,
                          [&](const Source& problem) {
                              resized.problem = problem;
                              return judge_with_retries(resized, progress).verdict;
                          });
        result.withhold_credit();
    }
    if (const auto least = request.settings.min_speedup; least && result.verdict.timing)
        require_speedup(*least, result.verdict);
    result.verdict.elapsed_s = stopwatch.elapsed_s();
    return result;
}

Judgement Judge::judge_with_retries(const Request& request, Progress& progress) {
    Admission::Ticket ticket(admission_);
    SharedOutputs::Member group(shared_outputs_, fmt::format("{} {}", request.problem_key(),
                                                             request.settings.seed.value()));
    const auto attempt = [&](const Request& asked, Fallbacks fallbacks) {
        while (true) {
            AttemptResult result = run_attempt(pool_, ticket, group, asked, fallbacks, progress);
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
