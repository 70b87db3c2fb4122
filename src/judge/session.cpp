#include "judge/session.hpp"

namespace warpjudge {
namespace {

constexpr double unload_patience_s = 10;

// A call that takes longer is probably importing or compiling, so timers need not wait for it.
// Those of the oracle and of a slow kernel mostly do use the GPU, and would spoil a timer's blocks.
constexpr double long_call_s = 0.1;
constexpr double slow_workers_long_call_s = 1;

// A shorter call costs no more than passing its output on.
constexpr double least_shared_call_s = 0.002;

/// The problem also generates inputs, and may be far slower than a good candidate.
double problem_timeout_s(double timeout_s) {
    return std::max(30.0, 5 * timeout_s);
}

}  // namespace

Session::Session(WorkerPool& pool, SharedOutputs::Member& group, const Request& request,
                 std::optional<Gpu> gpu, Progress& progress)
    : pool_(pool),
      group_(group),
      request_(request),
      gpu_(std::move(gpu)),
      seeds_(settings().seed.value(), rules().upstream_seeds),
      progress_(progress),
      access_(pool.zygote(), request.problem, request.kernels()),
      lock_(gpu_, request.label(), [this](int pid) { progress_.waiting(stage_, pid); }),
      builds_(new_build_service()),
      baseline_builds_(new_build_service()),
      // An opponent is a kernel too, and must not meet what an earlier verdict has left.
      team_(pool.idle_on(gpu_).take(request.problem_key(),
                                    /*needs_new_reference=*/request.opponent.has_value())),
      cases_(1) {
    for (const Role role : team_roles) take_over(role, builds_);
}

BuildService Session::new_build_service() {
    return {pool_.zygote(),
            {gpu_ ? std::optional(gpu_->capability) : std::nullopt, cpu_features(),
             settings().stock_build},
            settings().build_timeout_s,
            [this](const std::string& name) { progress_.working(stage_, "compiling " + name); }};
}

void Session::take_over(Role role, BuildService& builds) {
    const double timeout_s = settings().timeout_s;
    lease(role).budget = {role == Role::candidate ? timeout_s : problem_timeout_s(timeout_s)};
    lease(role).worker.set_handlers(
        {.build =
             [this, role, &builds](const RequestBuild& request) {
                 oracle_has_built_ = oracle_has_built_ || role == Role::oracle;
                 return build(builds, request);
             },
         .quiet =
             [this](const RequestQuiet& request) {
                 if (stage_use_ >= DeviceUse::timing) return;
                 take_turn(request.begins ? DeviceUse::timing : stage_use_);
             },
         .on_long_wait = [this] { lock_.step_aside(); },
         .long_wait_s = role == Role::oracle ? slow_workers_long_call_s : long_call_s});
}

void Session::expect_calls_of(Role role, double call_s) {
    lease(role).worker.set_long_wait(std::clamp(3 * call_s, long_call_s, slow_workers_long_call_s));
}

WorkerLease& Session::lease(Role role) {
    if (role == Role::oracle) return team_.oracle;
    if (role == Role::candidate) return team_.candidate;
    return faced_ == nullptr ? team_.reference
                             : team_.baselines.at(faced_ - request_.baselines.data());
}

void Session::note_failure(Fault fault, bool in_a_call) {
    has_lacked_memory_ = has_lacked_memory_ || fault == Fault::out_of_memory;
    has_lost_worker_ =
        has_lost_worker_ || (fault != Fault::exception && fault != Fault::out_of_memory);
    has_failed_in_a_call_ = in_a_call;
}

// ---- Cases and opponents ----

void Session::start_cases(const Audits& audits) {
    cases_.clear();
    for (const auto& [workload, audit] : audits)
        cases_.push_back({.workload = workload, .audit = audit, .input_seed = seeds_.inputs(0)});
    current_ = 0;
}

void Session::turn_to(const Case& one) {
    drop_outputs();
    last_expected_call_.reset();
    current_ = &one - cases_.data();
}

void Session::face(const Baseline* baseline) {
    if (baseline == faced_) return;
    if (is_large() && have_inputs_.contains(Role::reference)) ask(Role::reference, DropInputs{});
    if (is_large()) ask(Role::reference, ReleaseMemory{true});
    have_inputs_.erase(Role::reference);
    freeze(Role::reference);
    const bool is_new =
        baseline != nullptr && baseline - request_.baselines.data() == std::ssize(team_.baselines);
    if (is_new) {
        leave_device();  // a worker starts in a turn of its own
        team_.baselines.push_back(pool_.idle_on(gpu_).take_new(Role::reference));
    }
    faced_ = baseline;
    if (is_new) {
        take_over(Role::reference, baseline_builds_);
        // A compiler runs within its calls.
        lease(Role::reference).budget.limit_s += settings().build_timeout_s;
    }
    renew_deadlines();
}

// ---- Loading ----

void Session::seal_workers(Role role) {
    if (lease(role).worker.is_sealed()) return;
    if (role == Role::oracle) return team_.oracle.worker.seal(access_.for_problem());
    const std::vector<std::string> reads = problem_reads();
    const Source& candidate = request_.candidate.value();
    team_.candidate.worker.seal(access_.for_kernel(candidate, reads));
    // The reference gets the candidate's files, so a problem that lacks one fails there first.
    team_.reference.worker.seal(access_.for_kernel(request_.opponent.value_or(candidate), reads));
}

LoadModel Session::loading(Role role, const std::optional<Source>& candidate, uint64_t seed) {
    const bool logs_reads = role == Role::oracle || request_.on_file_read;
    return {request_.problem,
            candidate,
            settings().cast_type(),
            seed,
            logs_reads ? std::optional(read_log_of(lease(role))) : std::nullopt,
            settings().precision == "tf32",
            settings().bound(),
            current().audit.weight_gain};
}

Loaded Session::load_model(Role role, const std::optional<Source>& candidate, uint64_t seed) {
    seal_workers(role);
    return ask(role, loading(role, candidate, seed));
}

void Session::load_baseline(const std::optional<std::string>& compiled_archive) {
    const std::optional<Source>& file = faced_->source;
    lease(Role::reference)
        .worker.seal(file ? access_.for_kernel(*file, problem_reads()) : access_.for_problem());
    LoadModel request = loading(Role::reference, file, seeds_.construction());
    request.allows_tf32 = request.allows_tf32 || faced_->kind == Baseline::Kind::tf32;
    request.compiled_archive = compiled_archive;
    ask(Role::reference, request);
}

std::vector<std::string> Session::problem_reads() const {
    std::vector<std::string> reads = files_used_by(team_.oracle, builds());
    std::ranges::copy(notes.fallbacks.audit_reads, std::back_inserter(reads));
    return reads;
}

bool Session::problem_stands_alone() {
    return !oracle_has_built_ && files_used_by(team_.oracle, {}).empty();
}

// ---- Calls ----

void Session::rehearse(Role role, const TimeBlock& block) {
    give_inputs(role);
    make_way_for(role, /*prepares=*/false, /*alone=*/true);
    lease(role).ask(block);
}

void Session::draw_inputs(uint64_t seed, std::optional<int> edges) {
    for (const Role role : {Role::candidate, Role::reference}) {
        if (is_large() && lease(role).worker.is_sealed()) ask(role, DropInputs{});
    }
    drop_inputs();
    have_inputs_.clear();
    const Workload& workload = current().workload;
    Drawn drawn = ask(Role::oracle, DrawInputs{seed, edges, notes.fallbacks.kept_inputs,
                                               workload.index, workload.with_gradients});
    inputs_ = std::move(drawn.parcel);
    input_digests_ = std::move(drawn.digests);
    input_digests_.resize(inputs_.values.size());
    calling_ = std::move(drawn.calling);
    if (!edges) current().input_seed = seed;
    draws_whole_numbers_ = drawn.has_whole_numbers;
    release_memory(Role::oracle, /*with_outputs=*/false);
}

void Session::give_inputs(Role role) {
    if (role != Role::oracle && have_inputs_.insert(role).second)
        ask(role, TakeInputs{inputs_, calling_});
}

Expected Session::expect(const Call& call) {
    const bool shares = shares_outputs();
    const Expect request{call, traits(), shares};
    // Each oracle makes the first call on any inputs itself. Only those whose outputs were equal to
    // the bit share the others, so no model with other values or a lazy part is taken for the same.
    std::optional<std::string> key;
    if (shares && first_output_digest_) {
        key = dump(Json{*first_output_digest_, current().workload, inputs_.values, input_digests_,
                        calling_, call});
    }
    if (const auto shared = key ? group_.find(*key) : std::nullopt) {
        ask(Role::oracle, TakeExpected{request, shared->second});
        last_expected_call_ = call;
        return shared->first;
    }
    Expected expected = ask(Role::oracle, request);
    last_expected_call_ = call;
    if (!first_output_digest_) first_output_digest_ = expected.digest;
    if (key && expected.digest && last_answer_s_ > least_shared_call_s)
        group_.keep(*key, expected, ask(Role::oracle, SendExpected{}).parcel);
    return expected;
}

/// From the timing on, each verdict makes calls of its own.
bool Session::shares_outputs() {
    return !notes.has_begun_timing && group_.has_company() && current().audit.forgets_calls &&
           problem_stands_alone();
}

TrialResult Session::run(const RunTrial& trial) {
    TrialResult result = ask(Role::candidate, trial);
    freeze(Role::candidate);
    current().output_bytes = tensor_bytes(result.parcel.values);
    // The two processes are timed against each other, so they get the same past. Without it their
    // allocations and code lie differently, which is worth 4% of a 2 µs kernel and nothing of a
    // large one.
    if (notes.mirrors_trials && !is_large() && is_small_call(inputs(), current().output_bytes))
        ask(Role::reference, trial);
    return result;
}

std::vector<Call> Session::fresh_calls(size_t count, Family family) {
    last_fresh_calls_.resize(count);
    for (Call& call : last_fresh_calls_) {
        const size_t index = fresh_call_count_++;
        call = {seeds_.derive("fresh forward", index),
                traits().takes_salt ? seeds_.derive("salt", index) : 0, family, uses_eval_mode()};
    }
    return last_fresh_calls_;
}

void Session::with_fresh_values(const std::function<void()>& step) {
    try {
        step();
    } catch (const WorkerError& error) {
        const bool suspect = traits().takes_salt && error.failure.fault == Fault::exception;
        if (!suspect || reference_takes(last_fresh_calls_)) throw;
        current().audit.traits.takes_salt = false;
        current().audit.families.clear();
        step();
    }
}

bool Session::reference_takes(const std::vector<Call>& calls) {
    try {
        for (const Call& call : calls) expect(call);
        return true;
    } catch (const WorkerError& error) {
        if (error.failure.fault != Fault::exception) throw;
        return false;
    }
}

void Session::report_failure(const std::optional<Parcel>& output) {
    if (on_failure_ && last_expected_call_)
        std::exchange(on_failure_, nullptr)(*last_expected_call_, output);
}

// ---- Ending ----

bool Session::unload(Role role) {
    if (!lease(role).worker.is_sealed()) return false;
    try {
        lease(role).budget = {unload_patience_s};
        return ask(role, Unload{}).as_before;
    } catch (const WorkerError&) {
        return false;
    }
}

void Session::finish(bool may_keep_workers) {
    faced_ = nullptr;
    if (request_.on_file_read) {
        for (const Role role : team_roles)
            std::ranges::for_each(files_used_by(lease(role), builds()), request_.on_file_read);
        for (const WorkerLease& baseline : team_.baselines) {
            std::ranges::for_each(files_used_by(baseline, baseline_builds_.records()),
                                  request_.on_file_read);
        }
    }
    stage_use_ = DeviceUse::running;
    std::vector<Role> kept;
    if (pool_.warm_jobs() > 0 && may_keep_workers && problem_stands_alone() &&
        unload(Role::oracle)) {
        kept.push_back(Role::oracle);
        // On the CPU a new process costs little, and has the same past as the candidate's.
        if (gpu_ && !request_.opponent && unload(Role::reference)) kept.push_back(Role::reference);
    }
    for (const Role role : team_roles) freeze(role);
    pool_.idle_on(gpu_).give_back(std::move(team_), request_.problem_key(), kept,
                                  lock_.hand_over_memory());
    lock_.change_to(DeviceUse::none, "");
}

}  // namespace warpjudge
