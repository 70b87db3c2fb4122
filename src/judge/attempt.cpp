#include "judge/attempt.hpp"

#include <future>

#include "judge/blame.hpp"
#include "judge/device_choice.hpp"
#include "judge/early_build.hpp"
#include "judge/failure_case.hpp"
#include "judge/input_structure.hpp"
#include "judge/stages/stages.hpp"
#include "log/log.hpp"
#include "problem/lint.hpp"

namespace warpjudge {
namespace {

class Attempt {
  public:
    Attempt(WorkerPool& pool, Admission::Ticket& ticket, SharedOutputs::Member& group,
            const Request& request, Progress& progress)
        : pool_(pool),
          ticket_(ticket),
          group_(group),
          request_(request),
          progress_(progress),
          result_{{request.blank, std::nullopt}, std::nullopt},
          at_{request.problem, request.candidate.value_or(Source()), "start"} {}

    AttemptResult run(const Fallbacks& fallbacks) {
        if (const auto& folder = request_.settings.save_failure)
            catching_failures([&] { failure_case_.emplace(*folder); });
        if (verdict_.is_accepted()) run_stage("start", [&] { start(); });
        if (verdict_.is_accepted() && has_own_candidate() && !ticket_.has_entered()) try_building();
        if (verdict_.is_accepted()) take_workers(fallbacks);
        for (const Stage& stage : all_stages()) {
            if (!is_due(stage)) continue;
            run_stage(stage.name, [&] {
                session_->begin_stage(stage.name, stage.activity, stage.use, stage.checks_values);
                for (const Step& step : stage.steps) run_step(stage, step);
            });
        }
        if (session_) catching_failures([this] { end_session(); });
        if (session_ || early_.failure) conclude();
        return std::move(result_);
    }

  private:
    bool has_own_candidate() const { return request_.candidate && !request_.judges_problem_itself; }

    void start() {
        progress_.working(at_.stage, "starting PyTorch");
        const DeviceChoice choice = choose_device(request_.settings.device, pool_, verdict_);
        gpu_ = choice.gpu;
        at_.why_no_gpu = choice.why_no_gpu;
        at_.missing_languages = pool_.zygote().software().missing_languages;
        if (request_.settings.require_device_time && !gpu_) {
            throw Rejection{
                {codes::no_device_time, "Device time was asked for, and the CPU has none."}};
        }
        // Workers and compilers inherit this thread's cores.
        if (gpu_) cores_.emplace(cores_beside_timing(*gpu_, choice.all_gpus));
        report_sandbox(verdict_);
        if (has_own_candidate() && request_.rules().inspects_code && !request_.is_resized &&
            !request_.is_screening)
            lint_ = std::async(std::launch::async, lint_for_verdict, *request_.candidate);
    }

    /// Unless it ends the verdict, this shows only in the time of the build stage.
    void try_building() {
        at_.stage = "build";
        catching_failures([this] {
            early_ = build_early(pool_.zygote(), ticket_.admission(), request_, gpu_, progress_);
            if (!early_.failure) return;
            warn_of_withheld_variables(*request_.candidate, verdict_);
            add_blame(*early_.failure, verdict_);
        });
        if (!verdict_.is_accepted()) run_stage("build", [] {});
    }

    void take_workers(const Fallbacks& fallbacks) {
        at_.stage = "start";
        progress_.waiting(at_.stage, 0);
        {
            const Span span(Track::verdicts, "wait for a job");
            ticket_.enter();
        }
        progress_.admitted();
        const Span span(Track::verdicts, "wait for workers");
        const Stopwatch stopwatch;
        progress_.working(at_.stage, "starting workers");
        catching_failures([&] {
            session_.emplace(pool_, group_, request_, gpu_, progress_).notes.fallbacks = fallbacks;
            zygotes_lost_ = pool_.zygote().times_lost();
        });
        verdict_.stages.front().elapsed_s += stopwatch.elapsed_s();
        if (!session_ || !failure_case_) return;
        session_->on_failure([this](const Call& call, const std::optional<Parcel>& output) {
            if (!retry_with_structure_kept(*session_))
                failure_case_->save_call(*session_, call, output);
        });
    }

    std::vector<BuildRecord> builds() const {
        if (early_.failure) return early_.builds;
        return session_ ? session_->builds() : std::vector<BuildRecord>();
    }

    bool is_due(const Stage& stage) {
        if (result_.retry || !stage.applies(request_)) return false;
        if (verdict_.is_accepted()) return true;
        switch (stage.after_error) {
            case AfterError::runs:
                return verdict_.status == Status::wrong || verdict_.status == Status::unsound;
            case AfterError::runs_for_a_trace:
                return request_.settings.trace && has_open_workloads();
            default: return has_open_workloads();
        }
    }

    /// A fault on one workload leaves the others to be judged, so that the verdict says which are
    /// right. One that is no workload's, or that costs a worker, ends them all.
    bool has_open_workloads() {
        return session_ && !has_stopped_ &&
               std::ranges::any_of(session_->cases(), [this](const Case& one) {
                   return is_right_so_far(session_->cases(), one.workload);
               });
    }

    void run_step(const Stage& stage, const Step& step) {
        if (step.run == nullptr || result_.retry) return;
        if (step.scope == Scope::profiled_case) return run_on(case_to_profile(*session_), step);
        if (has_stopped_) return;
        if (step.scope == Scope::once) {
            const size_t errors = error_count();
            catching_failures([&] { result_.retry = step.run(*session_, verdict_); });
            has_stopped_ = error_count() > errors;
            return;
        }
        for (Case& one : session_->cases()) {
            if (result_.retry || has_stopped_) return;
            if (step.scope == Scope::timed_cases && !one.workload.is_timed) continue;
            if (!is_right_so_far(session_->cases(), one.workload)) continue;
            session_->begin_stage(stage.name, activity_on(stage, one), stage.use,
                                  stage.checks_values);
            run_on(one, step);
        }
    }

    std::string activity_on(const Stage& stage, const Case& one) const {
        return trim(fmt::format("{} {}", stage.activity, printable(describe_case(one.workload))));
    }

    void run_on(Case& one, const Step& step) {
        const bool was_right = one.verdict.is_accepted();
        catching_failures(
            [&] {
                session_->face(nullptr);  // a race against a baseline may have ended the last case
                turn_to_case(*session_, one);
                result_.retry = step.run(*session_, one.verdict);
            },
            one.verdict);
        if (was_right && !one.verdict.is_accepted() && !result_.retry) {
            result_.retry = retry_with_structure_kept(*session_);
            if (is_candidates_fault(one.verdict.status))
                catching_failures([this] { session_->report_failure(std::nullopt); });
        }
        gather_errors(one, verdict_);
        has_stopped_ = has_stopped_ || session_->has_lost_worker() ||
                       is_unscored(one.verdict.status) || one.verdict.has(codes::out_of_memory);
    }

    size_t error_count() const {
        return std::ranges::count(verdict_.findings, Severity::error, &Finding::severity);
    }

    void run_stage(std::string_view name, const std::function<void()>& step) {
        const Span span(Track::verdicts, std::string(name));
        const Stopwatch stopwatch;
        at_.stage = name;
        catching_failures(step);
        if (session_) gather_figures(session_->cases(), /*is_finished=*/false, verdict_);
        verdict_.builds = early_.summaries_with(builds());
        verdict_.stages.push_back(
            {at_.stage, stopwatch.elapsed_s() + (name == "build" ? early_.elapsed_s : 0)});
        write_log("stage {} took {:.3f} s: {}", name, stopwatch.elapsed_s(),
                  verdict_.is_accepted() ? "ok" : name_of(verdict_.status));
        progress_.finished(verdict_);
    }

    void catching_failures(const std::function<void()>& step) { catching_failures(step, verdict_); }

    void catching_failures(const std::function<void()>& step, Verdict& verdict) {
        try {
            step();
        } catch (const Rejection& rejection) {
            verdict.add(rejection.finding);
        } catch (const WorkerError& error) {
            add_blame(error, verdict);
        } catch (const std::exception& error) {
            verdict.add(blame_machine(error));
        }
    }

    void add_blame(WorkerError error, Verdict& verdict) {
        at_.baseline = session_ ? session_->faced_baseline() : nullptr;
        if (error.role == Role::candidate && request_.judges_problem_itself)
            error.role = Role::reference;
        const Finding finding = blame(error, at_, builds());
        const bool lacks_memory = error.failure.fault == Fault::out_of_memory;
        const bool is_certain = finding.is(codes::missing_language) || finding.is(codes::no_gpu) ||
                                error.failure.lacks_space;
        problem_has_failed_ = error.role == Role::oracle || error.role == Role::reference;
        result_.blame_is_unclear = session_ && session_->notes.candidate_has_started &&
                                   verdict_.is_accepted() && verdict.is_accepted() && !is_certain &&
                                   (is_unscored(finding.status) || lacks_memory);
        const bool is_warm = pool_.warm_jobs() > 0;
        const bool has_lost_workers =
            session_ && ((problem_has_failed_ && session_->team_is_reused()) ||
                         pool_.zygote().times_lost() != zygotes_lost_);
        result_.may_be_from_sharing = (is_warm && (lacks_memory || has_lost_workers)) ||
                                      (lacks_memory && session_ && session_->shares_memory());
        // A case's own findings get its name when they are gathered.
        const bool needs_name =
            &verdict == &verdict_ && session_ && session_->has_failed_in_a_call();
        verdict.add(needs_name ? found_on(session_->current().workload, finding) : finding);
    }

    void end_session() {
        const bool is_retried =
            result_.retry || result_.blame_is_unclear || result_.may_be_from_sharing;
        if (!is_retried && !problem_has_failed_)
            result_.retry = session_->retry_if_short_of_memory();
        if (is_candidates_fault(verdict_.status)) session_->report_failure(std::nullopt);
        session_->finish(/*may_keep_workers=*/!problem_has_failed_ && !result_.retry);
    }

    void conclude() {
        if (session_) {
            gather_remarks(session_->cases(), verdict_);
            gather_figures(session_->cases(), verdict_.is_accepted() || !has_stopped_, verdict_);
        }
        // The candidate may have taken CUPTI for itself.
        if (verdict_.has(codes::no_device_time)) result_.blame_is_unclear = true;
        if (verdict_.status != Status::build_failed && verdict_.status != Status::judge_error) {
            for (const BuildRecord& build : builds()) {
                if (build.succeeded()) continue;
                verdict_.add(
                    {codes::ignored_build_error, build_finding(build, at_.candidate).message});
            }
        }
        if (session_) report_kept_structure(*session_, verdict_);
        if (lint_.valid() && (early_.failure || session_->notes.candidate_has_started)) {
            for (Finding& finding : lint_.get()) verdict_.add(std::move(finding));
        }
        if (request_.settings.no_timing && request_.candidate)
            verdict_.add({codes::timing_skipped, "It was not timed, as asked."});
        if (session_) result_.observation = std::move(session_->notes.observation);
        result_.withhold_credit();
        if (failure_case_) failure_case_->finish(at_.problem, at_.candidate, verdict_);
    }

    WorkerPool& pool_;
    Admission::Ticket& ticket_;
    SharedOutputs::Member& group_;
    const Request& request_;
    Progress& progress_;
    AttemptResult result_;
    Verdict& verdict_ = result_.verdict;
    Circumstances at_;
    size_t zygotes_lost_ = 0;  ///< when this attempt's workers were taken
    bool problem_has_failed_ = false;
    bool has_stopped_ = false;  ///< no workload goes on
    std::optional<Gpu> gpu_;
    std::future<std::vector<Finding>> lint_;
    EarlyBuild early_;
    std::optional<FailureCase> failure_case_;
    std::optional<CorePin> cores_;
    std::optional<Session> session_;
};

}  // namespace

AttemptResult run_attempt(WorkerPool& pool, Admission::Ticket& ticket, SharedOutputs::Member& group,
                          const Request& request, const Fallbacks& fallbacks, Progress& progress) {
    return Attempt(pool, ticket, group, request, progress).run(fallbacks);
}

}  // namespace warpjudge
