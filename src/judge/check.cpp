#include "judge/check.hpp"

#include "judge/blame.hpp"
#include "judge/contest.hpp"
#include "judge/device_choice.hpp"
#include "judge/source.hpp"
#include "judge/timing.hpp"
#include "judge/trials.hpp"

namespace warpjudge {
namespace {

// Opening a CUDA context can take this long on a cold machine with many GPUs.
constexpr double ready_patience_s = 120;

/// One verdict, from the two paths to the last measurement.
class Hearing {
  public:
    Hearing(const CheckOptions& options, Progress& progress)
        : options_(options), progress_(progress) {}

    Verdict hold() {
        attempt(&Hearing::read_files);
        run_stage("start", "starting PyTorch", &Hearing::start);
        run_stage("audit", "trying the reference", &Hearing::audit);
        run_stage("build", "loading the candidate", &Hearing::load_candidate);
        run_stage("check", "comparing with the reference", &Hearing::check_outputs);
        run_stage("time", "timing both sides", &Hearing::time);
        run_stage("inspect", "watching memory and launches", &Hearing::inspect);
        conclude();
        return verdict_;
    }

  private:
    using Step = void (Hearing::*)();

    void read_files() {
        verdict_.seed = options_.seed.value_or(fresh_verdict_seed());
        verdict_.precision = options_.precision;
        verdict_.problem = {options_.problem_path, std::nullopt};
        verdict_.candidate = {options_.candidate_path, std::nullopt};
        device_ = parse_device(options_.device);
        at_.problem = read_into(*verdict_.problem);
        at_.candidate = read_into(*verdict_.candidate);
    }

    static Source read_into(JudgedFile& judged) {
        SourceFile file = read_source(judged.path);
        judged.sha256 = file.sha256;
        return std::move(file.source);
    }

    void start() {
        pool_.emplace();  // it imports torch while the driver starts
        const GpuSurvey survey =
            device_.kind == DeviceRequest::Kind::cpu ? GpuSurvey{} : survey_gpus();
        const auto obstacle = survey.gpus.empty() ? std::nullopt : gpu_obstacle(pool_->software());
        const std::optional<Gpu> gpu = choose_gpu(device_, survey, obstacle, verdict_);
        if (!gpu && device_.kind != DeviceRequest::Kind::cpu)
            why_no_gpu_ = obstacle.value_or(survey.why_none);
        verdict_.hardware = {gpu, survey.driver_cuda, cpu_name(), cpu_core_count()};
        verdict_.software = pool_->software();

        const BuildTarget target{gpu ? std::optional(gpu->capability) : std::nullopt,
                                 cpu_features()};
        builds_.emplace(*pool_, target, options_.build_timeout_s, [this](const std::string& name) {
            progress_.working(at_.stage, "compiling " + name);
        });
        contest_.emplace(*pool_, gpu, Seeds(*verdict_.seed), options_.timeout_s);
        for (Seat* seat : contest_->seats()) {
            Budget patience{ready_patience_s};
            seat->worker.ask(AwaitReady{}, patience);
            seat->worker.on_build_request(
                [this](const RequestBuild& request) { return build(request); });
        }
        at_.user_code_started = true;
    }

    BuiltLibrary build(const RequestBuild& request) {
        gpu_turn_.reset();
        verdict_.builds.push_back(builds_->build(request));
        take_turn();
        return verdict_.builds.back().library;
    }

    LoadModel load_request(const std::optional<Source>& candidate) const {
        return {at_.problem, candidate, precisions.at(options_.precision),
                contest_->seeds.derive("construction")};
    }

    void audit() {
        Contest& contest = *contest_;
        contest.oracle.ask(load_request(std::nullopt));
        contest.inputs = contest.oracle.ask(DrawInputs{contest.seeds.derive("inputs")}).parcel;
        contest.traits = contest.oracle.ask(
            Audit{{contest.seeds.derive("audit forward"), contest.seeds.derive("audit salt")}});
        contest.reference.ask(load_request(std::nullopt));
        // If tensors cannot cross here, that must show before the candidate could be blamed.
        contest.reference.ask(TakeInputs{contest.inputs});
    }

    void load_candidate() {
        const bool against_itself =
            options_.allow_pytorch && at_.candidate.text == at_.problem.text;
        contest_->candidate.ask(
            load_request(against_itself ? std::nullopt : std::optional(at_.candidate)));
    }

    void check_outputs() { run_trials(*contest_, verdict_); }

    void time() {
        contest_->salting_if_possible(
            [this] { verdict_.timing = time_both_sides(*contest_, verdict_); });
        check_earlier_outputs(*contest_, verdict_);  // a ring of buffers has come round by now
    }

    /// Comes last, since watching a process leaves it slower.
    void inspect() {
        contest_->salting_if_possible([this] { watch_calls(); });
    }

    void watch_calls() {
        const Call call = contest_->fresh_call();
        verdict_.memory = {contest_->candidate.ask(MeasureMemory{call}).bytes,
                           contest_->reference.ask(MeasureMemory{call}).bytes};
        if (options_.allow_pytorch) return;
        const OwnCode own_code = contest_->candidate.ask(FindOwnCode{contest_->fresh_call()});
        if (own_code == OwnCode::absent) {
            verdict_.add(
                {codes::no_own_kernel, "All its work was done by PyTorch's own operators."});
        } else if (own_code == OwnCode::unobservable) {
            verdict_.add({codes::own_code_unverified,
                          "Whether it runs code of its own could not be observed."});
        }
    }

    void conclude() {
        for (const BuildRecord& build : verdict_.builds) {
            const Status status = verdict_.status();
            if (build.succeeded() || status == Status::build_failed ||
                status == Status::judge_error)
                continue;
            verdict_.add({codes::ignored_build_error, build_finding(build).message});
        }
        if (verdict_.status() == Status::accepted) return;
        verdict_.timing.reset();
        std::erase_if(verdict_.findings, [](const Finding& finding) {
            return finding.code.severity == Severity::note;
        });
    }

    /// Does nothing once there is an error.
    void run_stage(const std::string& name, const std::string& activity, Step step) {
        if (verdict_.status() != Status::accepted) return;
        const Stopwatch stopwatch;
        at_.stage = name;
        progress_.working(name, activity);
        attempt(step);
        verdict_.stages.push_back({name, stopwatch.elapsed_s()});
        progress_.finished(verdict_);
    }

    /// Runs a step, and turns its failure into a finding.
    void attempt(Step step) {
        try {
            take_turn();
            if (contest_) contest_->renew_budgets();
            (this->*step)();
        } catch (const Rejection& rejection) {
            verdict_.add(rejection.finding);
        } catch (const WorkerError& error) {
            verdict_.add(excusing_absent_gpu(blame(error, at_, verdict_.builds)));
        } catch (const MissingTool& missing) {
            Finding finding(codes::missing_tool, missing.what());
            finding.fix = missing.fix;
            verdict_.add(finding);
        } catch (const std::exception& error) {
            verdict_.add({codes::judge_failed, std::string("The judge failed: ") + error.what()});
        }
        // A kernel that never ends must be gone before the next judge has its turn.
        if (verdict_.status() != Status::accepted) contest_.reset();
        gpu_turn_.reset();
    }

    void take_turn() {
        if (contest_ && contest_->gpu) gpu_turn_ = take_turn_on(*contest_->gpu);
    }

    /// `auto` leaves the device to the machine, so a GPU that it lacks is the machine's fault.
    Finding excusing_absent_gpu(Finding finding) const {
        if (finding.code.name != codes::needs_gpu.name || !why_no_gpu_) return finding;
        return {codes::no_gpu, "The candidate needs a GPU, and " + *why_no_gpu_ + "."};
    }

    const CheckOptions& options_;
    Progress& progress_;
    Verdict verdict_;
    Circumstances at_;
    DeviceRequest device_;
    std::optional<std::string> why_no_gpu_;
    std::optional<FileLock> gpu_turn_;
    std::optional<Pool> pool_;
    std::optional<BuildService> builds_;
    std::optional<Contest> contest_;
};

}  // namespace

Verdict check(const CheckOptions& options, Progress& progress) {
    const Stopwatch stopwatch;
    Verdict verdict = Hearing(options, progress).hold();
    verdict.elapsed_s = stopwatch.elapsed_s();
    return verdict;
}

}  // namespace warpjudge
