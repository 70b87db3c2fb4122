#pragma once

#include <deque>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <stop_token>

#include "hardware/device_lock.hpp"
#include "pool/lease.hpp"

namespace warpjudge {

/// The workers of one attempt.
struct Team {
    WorkerLease oracle;
    WorkerLease candidate;
    WorkerLease reference;
    std::vector<WorkerLease> baselines{};
    bool is_reused = false;  ///< the oracle, and maybe the reference, served an earlier verdict
};

/// Enough for `jobs` verdicts at once, as far as their contexts fit into the GPU's share for them.
size_t idle_teams_for(size_t jobs, const std::optional<Gpu>& gpu);

/// The workers that wait for a verdict on one device: new ones with the device open, and those
/// that have served a problem before. Workers start and end in the background, as chores. Safe to
/// use from several threads.
class IdleWorkers {
  public:
    IdleWorkers(Zygote& zygote, std::optional<Gpu> gpu, size_t most_teams);
    IdleWorkers(const IdleWorkers&) = delete;
    ~IdleWorkers();

    /// Workers that have just answered. The candidate's has run no user's code, and the others
    /// none but that of `problem_key`. Throws WorkerError if even a new one does not start.
    Team take(const std::string& problem_key, bool needs_new_reference);

    /// One that has run no user's code.
    WorkerLease take_new(Role role) { return await_or_replace(take_spare(role), role); }

    /// Ends the team, and starts its successors. The roles in `kept` wait for the next verdict on
    /// `problem_key` instead. The `memory` is held until the others are gone.
    void give_back(Team team, const std::string& problem_key, const std::vector<Role>& kept,
                   std::optional<Turn> memory);

    /// Ends every idle worker, and waits until its memory is free.
    void clear();

  private:
    struct Used {
        std::string problem_key;
        Role role;
        WorkerLease lease;
    };

    std::future<WorkerLease> order(Role role);
    std::future<WorkerLease> take_spare(Role role);
    std::optional<WorkerLease> take_used(Role role, const std::string& problem_key);
    WorkerLease await_or_replace(std::future<WorkerLease> ordered, Role role);
    void retire(std::vector<WorkerLease> leases, std::optional<Turn> memory);

    Zygote& zygote_;
    const std::optional<Gpu> gpu_;
    const size_t most_teams_;
    std::stop_source closing_;
    std::mutex mutex_;
    std::map<Role, std::deque<std::future<WorkerLease>>> spares_;
    std::list<Used> used_;  ///< the most recent first
    std::list<std::future<void>> retirements_;
};

}  // namespace warpjudge
