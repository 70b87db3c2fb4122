#include "pool/idle_workers.hpp"

#include <algorithm>

#include "base/wait.hpp"

namespace warpjudge {
namespace {

constexpr double idle_patience_s = 10;

// An idle worker holds a context and the kernels that it has loaded, and no tensors.
constexpr uint64_t idle_worker_bytes = uint64_t{768} << 20;

bool still_answers(WorkerLease& lease) {
    try {
        lease.budget = {idle_patience_s};
        lease.ask(AwaitReady{});
        return true;
    } catch (const WorkerError&) {
        return false;
    }
}

void end_together(std::vector<WorkerLease> leases) {
    for (WorkerLease& lease : leases) lease.worker.connection().kill();
    leases.clear();
}

}  // namespace

size_t idle_teams_for(size_t jobs, const std::optional<Gpu>& gpu) {
    constexpr size_t workers_per_verdict = 3;
    if (!gpu) return jobs;
    const double teams_that_fit = share_for_contexts * static_cast<double>(gpu->memory_bytes) /
                                  (workers_per_verdict * idle_worker_bytes);
    return std::clamp<size_t>(static_cast<size_t>(teams_that_fit), 1, jobs);
}

IdleWorkers::IdleWorkers(Zygote& zygote, std::optional<Gpu> gpu, size_t most_teams)
    : zygote_(zygote), gpu_(std::move(gpu)), most_teams_(most_teams) {}

IdleWorkers::~IdleWorkers() {
    closing_.request_stop();
    try {
        clear();
    } catch (...) {  // NOLINT(bugprone-empty-catch): the workers end anyway, only out of turn
    }
}

Team IdleWorkers::take(const std::string& problem_key, bool needs_new_reference) {
    bool is_reused = false;
    // All three are ordered before any is waited for.
    const auto find = [&](Role role) {
        std::optional<WorkerLease> used = take_used(role, problem_key);
        if (!used) return take_spare(role);
        is_reused = true;
        std::promise<WorkerLease> ready;
        ready.set_value(std::move(*used));
        return ready.get_future();
    };
    std::future<WorkerLease> oracle = find(Role::oracle);
    std::future<WorkerLease> candidate = find(Role::candidate);
    std::future<WorkerLease> reference =
        needs_new_reference ? take_spare(Role::reference) : find(Role::reference);
    return {await_or_replace(std::move(oracle), Role::oracle),
            await_or_replace(std::move(candidate), Role::candidate),
            await_or_replace(std::move(reference), Role::reference),
            {},
            is_reused};
}

void IdleWorkers::give_back(Team team, const std::string& problem_key,
                            const std::vector<Role>& kept, std::optional<Turn> memory) {
    std::vector<WorkerLease> leaving;
    std::ranges::move(team.baselines, std::back_inserter(leaving));
    const std::lock_guard lock(mutex_);
    for (auto [role, lease] : {std::pair{Role::candidate, &team.candidate},
                               {Role::reference, &team.reference},
                               {Role::oracle, &team.oracle}}) {
        lease->worker.set_handlers({});
        const bool is_kept = std::ranges::count(kept, role) > 0;
        if (is_kept) {
            used_.push_front({problem_key, role, std::move(*lease)});
        } else {
            leaving.push_back(std::move(*lease));
        }
        if (std::cmp_greater(std::ranges::count(used_, role, &Used::role), most_teams_)) {
            const auto oldest = std::ranges::find(used_.rbegin(), used_.rend(), role, &Used::role);
            leaving.push_back(std::move(oldest->lease));
            used_.erase(std::next(oldest).base());
        }
        // Successors start only now. Had they started in `take`, that verdict would have waited
        // for them. One that stands in for a kept worker is needed only for a new problem.
        if (spares_[role].size() < (is_kept ? std::min<size_t>(most_teams_, 1) : most_teams_))
            spares_[role].push_back(order(role));
    }
    retire(std::move(leaving), std::move(memory));
}

void IdleWorkers::clear() {
    const std::lock_guard lock(mutex_);
    std::vector<WorkerLease> leaving;
    for (Used& used : std::exchange(used_, {})) leaving.push_back(std::move(used.lease));
    for (auto& [role, spares] : std::exchange(spares_, {})) {
        for (std::future<WorkerLease>& spare : spares) {
            try {
                leaving.push_back(spare.get());
            } catch (...) {
                continue;  // it never started, so there is nothing to end
            }
        }
    }
    if (!leaving.empty()) retire(std::move(leaving), std::nullopt);
    retirements_.clear();
}

std::future<WorkerLease> IdleWorkers::order(Role role) {
    return std::async(std::launch::async, [this, role] {
        interrupt_this_thread_on(closing_.get_token());
        Turn chore = queue_for_chore(gpu_);
        chore.await();
        // Each connection makes the context slower to create and to end. The oracle needs only one,
        // and the others need several only for kernels that run side by side.
        Variables variables{{"CUDA_DEVICE_MAX_COPY_CONNECTIONS", "1"}};
        if (role == Role::oracle) variables["CUDA_DEVICE_MAX_CONNECTIONS"] = "1";
        return lease_worker(zygote_, role, gpu_, std::move(variables));
    });
}

std::future<WorkerLease> IdleWorkers::take_spare(Role role) {
    const std::lock_guard lock(mutex_);
    std::deque<std::future<WorkerLease>>& spares = spares_[role];
    if (spares.empty()) return order(role);
    std::future<WorkerLease> spare = std::move(spares.front());
    spares.pop_front();
    return spare;
}

std::optional<WorkerLease> IdleWorkers::take_used(Role role, const std::string& problem_key) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find_if(used_, [&](const Used& used) {
        return used.role == role && used.problem_key == problem_key;
    });
    if (found == used_.end()) return std::nullopt;
    WorkerLease lease = std::move(found->lease);
    used_.erase(found);
    return lease;
}

WorkerLease IdleWorkers::await_or_replace(std::future<WorkerLease> ordered, Role role) {
    try {
        WorkerLease lease = ordered.get();
        if (still_answers(lease)) return lease;
    } catch (const std::exception&) {
        // It may have been ordered long ago, for instance while the GPU was full.
        if (most_teams_ == 0) throw;
    }
    return order(role).get();
}

void IdleWorkers::retire(std::vector<WorkerLease> leases, std::optional<Turn> memory) {
    retirements_.remove_if([](const std::future<void>& retirement) {
        return retirement.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    // The queue is joined here, so that no later verdict is timed before these workers are gone.
    retirements_.push_back(std::async(
        std::launch::async,
        [this](std::vector<WorkerLease> leaving, Turn chore, std::optional<Turn>) {
            // A frozen worker's kernel runs on, so on a GPU waiting would keep no one undisturbed.
            if (!gpu_) chore.await();
            const Span ending(Track::workers, "end");
            end_together(std::move(leaving));
        },
        std::move(leases), queue_for_chore(gpu_), std::move(memory)));
}

}  // namespace warpjudge
