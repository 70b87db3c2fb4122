#pragma once

#include <set>

#include "build/build_service.hpp"
#include "hardware/device_lock.hpp"
#include "judge/case.hpp"
#include "judge/fallbacks.hpp"
#include "judge/file_access.hpp"
#include "judge/judgement.hpp"
#include "judge/memory_plan.hpp"
#include "judge/progress.hpp"
#include "judge/request.hpp"
#include "judge/shared_outputs.hpp"
#include "pool/worker_pool.hpp"
#include "problem/seeds.hpp"
#include "protocol/profile.hpp"

namespace warpjudge {

/// What the stages of one attempt hand on to each other, beside what each Case holds.
struct Notes {  // NOLINT(bugprone-exception-escape)
    Fallbacks fallbacks;
    std::optional<Ceilings> ceilings;
    bool candidate_has_started = false;
    bool copies_parameters = false;
    bool mirrors_trials = false;  ///< whether the timed reference makes the candidate's calls too
    bool has_begun_timing = false;
    bool has_timed = false;
    std::optional<bool> compiled_baseline_was_cached;
    std::optional<Observation> observation;
};

/// The workers of one attempt, with their inputs, their builds and their turns on the device.
/// Stages only ask questions. The session sees to it that the candidate is frozen while another
/// worker runs, and that on a large problem each worker frees its memory for the next.
class Session {
  public:
    using OnFailure = std::function<void(const Call&, const std::optional<Parcel>&)>;

    /// Throws Rejection if the sandbox is too weak, and WorkerError if a worker does not start.
    Session(WorkerPool& pool, SharedOutputs::Member& group, const Request& request,
            std::optional<Gpu> gpu, Progress& progress);
    Session(const Session&) = delete;

    const Request& request() const { return request_; }
    const Settings& settings() const { return request_.settings; }
    const Rules& rules() const { return request_.rules(); }
    const std::optional<Gpu>& gpu() const { return gpu_; }
    const Seeds& seeds() const { return seeds_; }
    const Traits& traits() const { return current().audit.traits; }
    const Software& software() const { return pool_.zygote().software(); }
    const std::vector<BuildRecord>& builds() const { return builds_.records(); }
    const View& users_files() const { return access_.for_problem(); }
    const Values& inputs() const { return inputs_.values; }
    const std::vector<uint64_t>& input_digests() const { return input_digests_; }
    fs::path scratch_of(Role role) { return lease(role).scratch->path(); }
    bool team_is_reused() const { return team_.is_reused; }

    /// Until the audit has listed them there is one, without a name.
    std::vector<Case>& cases() { return cases_; }
    Case& current() { return cases_[current_]; }
    const Case& current() const { return cases_[current_]; }

    /// Makes the first of these the current one.
    void start_cases(const Audits& audits);

    /// `one` must be among `cases()`. Its inputs are yet to be drawn.
    void turn_to(const Case& one);

    /// Whether a worker has died, or can no longer use its device.
    bool has_lost_worker() const { return has_lost_worker_; }

    /// Whether the last failure came of the current inputs, and not of loading a model.
    bool has_failed_in_a_call() const { return has_failed_in_a_call_; }

    /// From now on questions for the reference go to the worker of that one of the request's
    /// baselines, which is started if need be. Null goes back to the reference.
    void face(const Baseline* baseline);
    const Baseline* faced_baseline() const { return faced_; }

    /// Whether the two models must agree on a call, at least when both are new.
    bool compares_new_models() const {
        return traits().renewable && (!current().draws_other_numbers || uses_eval_mode());
    }

    /// Whether they must agree however often either has been called.
    bool compares_any_call() const { return traits().repeatable && compares_new_models(); }

    /// What is timed and inspected is the model as the problem has built it.
    bool uses_eval_mode() const { return current().agrees_in_eval_mode && checks_values_; }

    /// Whether a narrower type anywhere in the candidate is a fault.
    bool needs_float32() const {
        return !traits().is_narrow && settings().bound().precision == DType::float32;
    }

    /// Whether the workers might not all fit into the device's memory at once.
    bool is_large() const;

    /// Waits until the GPU has room for a problem with that need. Without one it takes a guess.
    void reserve_memory(std::optional<int64_t> need_bytes);
    bool shares_memory() const { return gpu_ && !notes.fallbacks.takes_all_memory; }

    /// Set if a worker had to make do with less memory than it could have had alone.
    Outcome retry_if_short_of_memory();

    /// Renews the workers' deadlines. The wait for the device comes with the first question.
    void begin_stage(std::string_view name, std::string_view activity, DeviceUse use,
                     bool checks_values);
    void renew_deadlines();

    /// For the rest of the stage.
    void use_device(DeviceUse use) { stage_use_ = use; }

    /// Lets others have the device until the next question.
    void leave_device() { take_turn(DeviceUse::none); }

    /// Whether the workers of a large problem free their memory for each other just now.
    bool releases_memory() const;

    /// Measures them first if need be, with the device to itself. Adds a finding if that fails.
    std::optional<Ceilings> find_ceilings(Verdict& verdict);

    /// Runs the problem's file there, and builds its model or the candidate's. The first time, this
    /// seals the worker. The oracle must come first, since the others read only the files that it
    /// has read.
    Loaded load_model(Role role, const std::optional<Source>& candidate, uint64_t seed);

    /// The same for the baseline that is faced. `torch.compile` starts from that archive.
    void load_baseline(const std::optional<std::string>& compiled_archive);

    /// The user's files that the problem has read so far.
    std::vector<std::string> problem_reads() const;

    /// Whether the problem depends on its own text alone: it has read no file, and built nothing.
    bool problem_stands_alone();

    /// Throws WorkerError.
    template <class Question>
    typename Question::Reply ask(Role role, const Question& question) {
        constexpr bool prepares =
            is_one_of<Question, LoadModel, RenewModel, Perturb, AdoptParameters, MatchParameters,
                      ListWorkloads, ArchiveCompiled, FindShortage, Unload>;
        constexpr bool compares =
            is_one_of<Question, Compare, CompareWithKept, CompareDistributions, ProbeLowBits,
                      FindRoundedParameter, CountLeastWork>;
        constexpr bool runs_model =
            is_one_of<Question, Expect, RunTrial, RestoreModel, TimeBlock, MeasureMemory,
                      WatchConduct, FindOwnCode, FindIdleInputs, WatchBuffers, TryEvalMode,
                      TraceCalls, ReadCounters>;
        if constexpr (runs_model && !is_one_of<Question, RestoreModel>) give_inputs(role);
        if (role == Role::oracle &&
            (prepares || is_one_of<Question, DrawInputs, RestoreModel, SeparateParameters>))
            first_output_digest_.reset();
        make_way_for(role, prepares, is_one_of<Question, TimeBlock, TraceCalls>);
        try {
            const Stopwatch stopwatch;
            auto reply = lease(role).ask(question);
            last_answer_s_ = stopwatch.elapsed_s();
            if (is_one_of<Question, RunTrial>) expect_calls_of(role, last_answer_s_);
            if (compares || runs_model) release_memory(role, /*with_outputs=*/compares);
            // A file must not become a link once it has been looked at.
            if (is_one_of<Question, SaveCase, SaveOutput>) freeze(role);
            return reply;
        } catch (const WorkerError& error) {
            note_failure(error.failure.fault, /*in_a_call=*/!prepares);
            if (compares && error.failure.fault == Fault::exception) release_memory(role, true);
            throw;
        }
    }

    /// How long the worker took over the last question, by the supervisor's clock.
    double last_answer_s() const { return last_answer_s_; }

    /// Makes the block's calls, and lets the worker keep its memory for the timed block after it.
    void rehearse(Role role, const TimeBlock& block);

    void draw_inputs(uint64_t seed, std::optional<int> edges = std::nullopt);
    bool draws_whole_numbers() const { return draws_whole_numbers_; }
    void drop_inputs() { inputs_ = {}; }

    /// Unless it has them. A question that runs a model does this by itself.
    void give_inputs(Role role);

    /// Has the oracle run the reference on the current inputs, unless another verdict's has.
    Expected expect(const Call& call);

    /// Runs the candidate on them.
    TrialResult run(const RunTrial& trial);

    /// Nothing that any worker has returned so far will be looked at again.
    void drop_outputs();

    /// Calls whose inputs hold values that no other call has, where the problem allows that.
    std::vector<Call> fresh_calls(size_t count, Family family = Family::own);
    Call fresh_call(Family family = Family::own) { return fresh_calls(1, family).front(); }

    /// Runs a step that makes fresh calls. If one raises, and raises in the reference too, the
    /// problem relies on its exact values, and the step is run again with those.
    void with_fresh_values(const std::function<void()>& step);

    /// Only the first failure is reported, with the last call that was expected. There is no
    /// `output` after a crash.
    void on_failure(OnFailure listener) { on_failure_ = std::move(listener); }
    void report_failure(const std::optional<Parcel>& output);

    /// Hands the workers back, and is the last call. Those that ran only the problem may be kept
    /// for a later verdict, if it has left no trace in them.
    void finish(bool may_keep_workers);

    Notes notes;

  private:
    static constexpr std::array team_roles{Role::oracle, Role::candidate, Role::reference};

    template <class T, class... Others>
    static constexpr bool is_one_of = (std::is_same_v<T, Others> || ...);

    WorkerLease& lease(Role role);
    void freeze(Role role) { lease(role).worker.connection().freeze(); }
    void make_way_for(Role role, bool prepares, bool alone);
    DeviceUse use_for(Role role, bool prepares);
    void expect_calls_of(Role role, double call_s);
    bool shares_outputs();
    void release_memory(Role role, bool with_outputs);
    void take_turn(DeviceUse use);
    void note_failure(Fault fault, bool in_a_call);
    void take_over(Role role, BuildService& builds);
    void seal_workers(Role role);
    LoadModel loading(Role role, const std::optional<Source>& candidate, uint64_t seed);
    BuiltLibrary build(BuildService& builds, const RequestBuild& request);
    BuildService new_build_service();
    bool reference_takes(const std::vector<Call>& calls);
    bool unload(Role role);

    WorkerPool& pool_;
    SharedOutputs::Member& group_;
    const Request& request_;
    const std::optional<Gpu> gpu_;
    const Seeds seeds_;
    Progress& progress_;
    std::string stage_ = "start";
    std::string activity_;
    FileAccess access_;
    DeviceLock lock_;
    BuildService builds_;
    BuildService baseline_builds_;  ///< apart, since they are not the candidate's
    Team team_;
    const Baseline* faced_ = nullptr;
    std::vector<Case> cases_;
    size_t current_ = 0;
    DeviceUse stage_use_ = DeviceUse::none;
    MemoryPlan memory_;
    bool has_lacked_memory_ = false;
    bool has_lost_worker_ = false;
    bool has_failed_in_a_call_ = false;
    bool oracle_has_built_ = false;
    Parcel inputs_;
    std::vector<uint64_t> input_digests_;
    std::optional<uint64_t> first_output_digest_;  ///< since the inputs or the reference changed
    std::set<Role> have_inputs_;
    std::string calling_;
    bool draws_whole_numbers_ = false;
    bool checks_values_ = true;
    double last_answer_s_ = 0;
    size_t fresh_call_count_ = 0;
    std::vector<Call> last_fresh_calls_;
    std::optional<Call> last_expected_call_;
    OnFailure on_failure_;
};

}  // namespace warpjudge
