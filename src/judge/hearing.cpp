#include "judge/hearing.hpp"

#include "base/text.hpp"
#include "judge/blame.hpp"
#include "judge/device_choice.hpp"
#include "judge/source.hpp"
#include "judge/timing.hpp"
#include "judge/trials.hpp"

namespace warpjudge {
namespace {

constexpr double unload_patience_s = 10;
constexpr size_t most_read_log_bytes = size_t{1} << 20;

fs::path read_log_of(const Seat& seat) {
    return seat.scratch->path() / "reads";
}

std::vector<std::string> files_read_by(const Seat& seat) {
    if (!fs::is_regular_file(read_log_of(seat))) return {};
    return split(read_file(read_log_of(seat), most_read_log_bytes), '\0');
}

class Hearing {
  public:
    Hearing(Court& court, const CheckOptions& options, Progress& progress)
        : court_(court), options_(options), progress_(progress) {}

    Ruling hold() {
        attempt(&Hearing::read_files);
        run_stage("start", "starting PyTorch", DeviceUse::none, &Hearing::start);
        run_stage("audit", "trying the reference", DeviceUse::running, &Hearing::audit);
        run_stage("build", "loading the candidate", DeviceUse::running, &Hearing::load_candidate);
        run_stage("check", "comparing with the reference", DeviceUse::running,
                  &Hearing::check_outputs);
        run_stage("time", "timing both sides", DeviceUse::timing, &Hearing::time);
        run_stage("inspect", "watching memory and launches", DeviceUse::running, &Hearing::inspect);
        if (contest_) attempt(&Hearing::adjourn);
        conclude();
        return {verdict_, doubtful_};
    }

  private:
    using Step = void (Hearing::*)();

    void read_files() {
        verdict_.seed = options_.seed;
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
        Pool& pool = court_.pool();  // it imports torch while the driver starts
        const std::optional<Gpu> gpu = choose_device(pool);
        const BuildTarget target{gpu ? std::optional(gpu->capability) : std::nullopt,
                                 cpu_features(), options_.stock_build};
        builds_.emplace(pool, target, options_.build_timeout_s, [this](const std::string& name) {
            progress_.working(at_.stage, "compiling " + name);
        });
        station_.emplace(gpu);
        contest_.emplace(court_.reserve_for(gpu).take(problem_key()), gpu, Seeds(*verdict_.seed),
                         options_.timeout_s);
        zygotes_lost_ = pool.zygotes_lost();
        for (Seat* seat : contest_->seats()) {
            seat->worker.on_build_request([this, seat](const RequestBuild& request) {
                oracle_has_built_ |= seat == &contest_->oracle;
                return build(request);
            });
        }
        at_.user_code_started = true;
    }

    std::optional<Gpu> choose_device(Pool& pool) {
        const GpuSurvey survey =
            device_.kind == DeviceRequest::Kind::cpu ? GpuSurvey{} : survey_gpus();
        const auto obstacle = survey.gpus.empty() ? std::nullopt : gpu_obstacle(pool.software());
        std::optional<Gpu> gpu = choose_gpu(device_, survey, obstacle, verdict_);
        if (!gpu && device_.kind != DeviceRequest::Kind::cpu)
            why_no_gpu_ = obstacle.value_or(survey.why_none);
        verdict_.hardware = {gpu, survey.driver_cuda, cpu_name(), cpu_core_count()};
        verdict_.software = pool.software();
        // Workers and compilers inherit this thread's cores.
        if (gpu) cores_.emplace(cores_beside_timing(*gpu, survey.gpus));
        return gpu;
    }

    std::string problem_key() const { return options_.precision + " " + *verdict_.problem->sha256; }

    BuiltLibrary build(const RequestBuild& request) {
        const DeviceUse interrupted = station_->use();
        // Otherwise the next verdict would add its own large inputs to those that wait here.
        const bool keeps_gpu = contest_->gpu && has_large_inputs() && court_.warm_jobs() > 1;
        use_device(keeps_gpu ? DeviceUse::running : DeviceUse::building);
        verdict_.builds.push_back(builds_->build(request));
        use_device(interrupted);
        return verdict_.builds.back().library;
    }

    bool has_large_inputs() const { return contest_->inputs.size_bytes >= large_input_bytes; }

    void load(Seat& seat, const std::optional<Source>& candidate, bool logs_reads) {
        seat.ask(LoadModel{at_.problem, candidate, precisions.at(options_.precision),
                           contest_->seeds.derive("construction"),
                           logs_reads ? std::optional(read_log_of(seat).string()) : std::nullopt});
    }

    void audit() {
        Contest& contest = *contest_;
        load(contest.oracle, std::nullopt, true);
        contest.inputs = contest.oracle.ask(DrawInputs{contest.seeds.derive("inputs")}).parcel;
        contest.traits = contest.oracle.ask(
            Audit{{contest.seeds.derive("audit forward"), contest.seeds.derive("audit salt")}});
        load(contest.reference, std::nullopt, options_.on_file_read != nullptr);
        // If tensors cannot cross here, that must show before the candidate could be blamed.
        contest.reference.ask(TakeInputs{contest.inputs});
    }

    void load_candidate() {
        const bool against_itself =
            options_.allow_pytorch && at_.candidate.text == at_.problem.text;
        load(contest_->candidate, against_itself ? std::nullopt : std::optional(at_.candidate),
             options_.on_file_read != nullptr);
    }

    void check_outputs() { run_trials(*contest_, verdict_); }

    void time() {
        contest_->salting_if_possible([this] {
            verdict_.timing = time_both_sides(*contest_, options_.timing_budget_s, verdict_);
        });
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

    /// Hands the workers back, whatever the status.
    void adjourn() {
        if (options_.on_file_read) report_files();
        Reserve& reserve = court_.reserve_for(contest_->gpu);
        const bool keeps_oracle = reserve.keeps_oracles() && oracle_can_serve_again();
        for (Seat* seat : contest_->seats()) seat->worker.freeze();
        // A kernel that never ends, or much memory, must be gone before the next verdict's turn.
        const bool holds_gpu = verdict_.status() != Status::accepted || has_large_inputs();
        reserve.give_back(std::move(*contest_),
                          keeps_oracle ? std::optional(problem_key()) : std::nullopt,
                          holds_gpu ? station_->leave() : std::nullopt);
    }

    void report_files() {
        for (const Seat* seat : contest_->seats()) {
            for (const std::string& path : files_read_by(*seat)) options_.on_file_read(path);
        }
        for (const BuildRecord& build : verdict_.builds) {
            for (const std::string& path : build.report.user_files) options_.on_file_read(path);
        }
    }

    /// Another file may be edited or hold state, and so may a library that was built.
    bool oracle_can_serve_again() {
        if (oracle_failed_ || oracle_has_built_ || !files_read_by(contest_->oracle).empty())
            return false;
        try {
            if (station_->use() < DeviceUse::running) use_device(DeviceUse::running);
            contest_->oracle.budget = {unload_patience_s};
            return contest_->oracle.ask(Unload{}).as_before;
        } catch (const WorkerError&) {
            return false;
        }
    }

    void conclude() {
        for (const BuildRecord& build : verdict_.builds) {
            const Status status = verdict_.status();
            if (build.succeeded() || status == Status::build_failed ||
                status == Status::judge_error)
                continue;
            verdict_.add({codes::ignored_build_error, build_finding(build, at_.candidate).message});
        }
        if (verdict_.status() == Status::accepted) return;
        verdict_.timing.reset();
        std::erase_if(verdict_.findings, [](const Finding& finding) {
            return finding.code.severity == Severity::note;
        });
    }

    /// Does nothing once there is an error.
    void run_stage(const std::string& name, const std::string& activity, DeviceUse use, Step step) {
        if (verdict_.status() != Status::accepted) return;
        const Stopwatch stopwatch;
        at_.stage = name;
        activity_ = activity;
        progress_.working(name, activity);
        attempt(step, use);
        verdict_.stages.push_back({name, stopwatch.elapsed_s()});
        progress_.finished(verdict_);
    }

    /// Runs a step, and turns its failure into a finding.
    void attempt(Step step, DeviceUse use = DeviceUse::none) {
        try {
            if (use != DeviceUse::none) use_device(use);
            if (contest_) contest_->renew_budgets();
            (this->*step)();
        } catch (const Rejection& rejection) {
            verdict_.add(rejection.finding);
        } catch (const WorkerError& error) {
            note_doubts(error);
            verdict_.add(excusing_absent_gpu(blame(error, at_, verdict_.builds)));
        } catch (const std::exception& error) {
            verdict_.add(blame_machine(error));
        }
    }

    /// No budget runs while this waits, and no worker does.
    void use_device(DeviceUse use) {
        for (Seat* seat : contest_->seats()) seat->worker.freeze();
        station_->change_to(use, [this] { progress_.working(at_.stage, "waiting for its turn"); });
        progress_.working(at_.stage, activity_);
    }

    void note_doubts(const WorkerError& error) {
        oracle_failed_ = error.role == Role::oracle;
        doubtful_ = error.failure.fault == Fault::out_of_memory ||
                    (contest_ && oracle_failed_ && contest_->oracle_is_used) ||
                    (contest_ && court_.pool().zygotes_lost() != zygotes_lost_);
    }

    /// `auto` leaves the device to the machine, so a GPU that it lacks is the machine's fault.
    Finding excusing_absent_gpu(Finding finding) const {
        if (finding.code.name != codes::needs_gpu.name || !why_no_gpu_) return finding;
        return {codes::no_gpu, "The candidate needs a GPU, and " + *why_no_gpu_ + "."};
    }

    Court& court_;
    const CheckOptions& options_;
    Progress& progress_;
    Verdict verdict_;
    Circumstances at_;
    std::string activity_;
    DeviceRequest device_;
    std::optional<std::string> why_no_gpu_;
    size_t zygotes_lost_ = 0;  ///< before this verdict's workers were taken
    bool oracle_failed_ = false;
    bool oracle_has_built_ = false;
    bool doubtful_ = false;
    std::optional<CorePin> cores_;
    std::optional<Station> station_;
    std::optional<BuildService> builds_;
    std::optional<Contest> contest_;
};

}  // namespace

Ruling hold_hearing(Court& court, const CheckOptions& options, Progress& progress) {
    return Hearing(court, options, progress).hold();
}

}  // namespace warpjudge
