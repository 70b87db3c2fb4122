// How a session takes turns on its device, and shares its memory.

#include "judge/ceilings.hpp"
#include "judge/session.hpp"

namespace warpjudge {
namespace {

constexpr double shared_part_of_deadline = 0.2;
// Another verdict's fault can stall the GPU's driver for several seconds.
constexpr double grace_among_others_s = 10;

}  // namespace

void Session::begin_stage(std::string_view name, std::string_view activity, DeviceUse use,
                          bool checks_values) {
    checks_values_ = checks_values;
    stage_ = name;
    activity_ = activity;
    stage_use_ = use;
    progress_.working(stage_, activity_);
    if (use == lock_.use()) take_turn(use);  // so that the timeline names this stage
    renew_deadlines();
}

void Session::renew_deadlines() {
    const double grace_s = gpu_ && pool_.warm_jobs() > 1 ? grace_among_others_s : 0;
    for (const Role role : team_roles) lease(role).budget.spent_s = -grace_s;
}

/// No deadline runs while this waits, and no worker does.
void Session::take_turn(DeviceUse use) {
    for (const Role role : team_roles) freeze(role);
    lock_.change_to(use, stage_);
    progress_.working(stage_, activity_);
}

DeviceUse Session::use_for(Role role, bool prepares) {
    if (stage_use_ != DeviceUse::running || !gpu_) return stage_use_;
    if (prepares) return DeviceUse::preparing;
    // Sharing the GPU stretches a slow kernel's calls, and must not make it miss its deadline.
    const Budget& budget = lease(role).budget;
    return budget.spent_s > shared_part_of_deadline * budget.limit_s ? DeviceUse::timing
                                                                     : DeviceUse::running;
}

void Session::make_way_for(Role role, bool prepares, bool alone) {
    const DeviceUse use = use_for(role, prepares);
    if (use != lock_.use() || lock_.should_queue_again()) take_turn(use);
    // A candidate's threads could change an output after the fact, or slow the reference down on
    // purpose. Any idle worker's threads may spin, which matters only while another is timed.
    for (const Role other : team_roles) {
        if (other != role && (alone || other == Role::candidate)) freeze(other);
    }
}

bool Session::is_large() const {
    return std::max<size_t>(traits().need_bytes, inputs_.size_bytes) >= large_call_bytes;
}

bool Session::releases_memory() const {
    return is_large() && !memory_.keeps_always &&
           !(memory_.keeps_while_timed && stage_use_ >= DeviceUse::timing);
}

void Session::release_memory(Role role, bool with_outputs) {
    if (releases_memory()) lease(role).ask(ReleaseMemory{with_outputs});
}

void Session::drop_outputs() {
    for (const Role role : team_roles) {
        if (lease(role).worker.is_sealed()) release_memory(role, /*with_outputs=*/true);
    }
}

void Session::reserve_memory(std::optional<int64_t> need_bytes) {
    if (!gpu_) return;
    memory_ = shares_memory() ? plan_memory(gpu_->memory_bytes, need_bytes, pool_.warm_jobs() > 1)
                              : MemoryPlan{static_cast<double>(gpu_->memory_bytes)};
    for (const Role role : team_roles) freeze(role);
    lock_.reserve_memory(memory_.reserved_bytes);
}

Outcome Session::retry_if_short_of_memory() {
    if (!shares_memory()) return {};
    faced_ = nullptr;  // a baseline may have died
    for (const Role role : {Role::oracle, Role::reference}) {
        if (!has_lacked_memory_ && lease(role).worker.is_sealed())
            has_lacked_memory_ = ask(role, FindShortage{}).has_lacked_memory;
    }
    if (!has_lacked_memory_) return {};
    Retry retry{notes.fallbacks, "a worker was short of memory"};
    retry.fallbacks.takes_all_memory = true;
    return retry;
}

std::optional<Ceilings> Session::find_ceilings(Verdict& verdict) {
    return warpjudge::find_ceilings(pool_.zygote(), gpu_, verdict, [this] {
        take_turn(DeviceUse::undisturbed);
        progress_.working(stage_, "measuring the device's ceilings");
    });
}

BuiltLibrary Session::build(BuildService& builds, const RequestBuild& request) {
    const DeviceUse before = lock_.use();
    take_turn(DeviceUse::building);
    BuiltLibrary library = builds.build(request);
    take_turn(before);
    return library;
}

}  // namespace warpjudge
