#pragma once

#include <deque>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <stop_token>

#include "hardware/station.hpp"
#include "judge/contest.hpp"

namespace warpjudge {

/// A new worker with its device open and a scratch folder of its own. Throws WorkerError.
Seat open_seat(Pool& pool, Role role, const std::optional<Gpu>& gpu, Variables variables = {});

/// How many idle workers a Reserve may keep.
struct ReserveLimits {
    size_t contestants = 0;  ///< of each role
    size_t used_oracles = 0;
};

/// Enough for `jobs` verdicts at once, as far as their contexts fit into a quarter of the GPU.
ReserveLimits reserve_limits(size_t jobs, const std::optional<Gpu>& gpu);

/// The workers that wait for a verdict on one device: new ones with the device open, and oracles
/// that have served a problem before. Workers start and end in the background, as chores. Safe to
/// use from several threads.
class Reserve {
  public:
    Reserve(Pool& pool, std::optional<Gpu> gpu, ReserveLimits limits);
    Reserve(const Reserve&) = delete;
    ~Reserve();

    /// Workers that have just answered. The contestants have run no user's code, and the oracle
    /// none but that of `problem_key`. Throws WorkerError if even a new one does not start.
    Team take(const std::string& problem_key);

    bool keeps_oracles() const { return limits_.used_oracles > 0; }

    /// Ends the team, and starts its successors. With a `problem_key` its oracle is kept instead.
    /// A `gpu_turn` is held until the workers are gone.
    void give_back(Team team, const std::optional<std::string>& problem_key,
                   std::optional<Turn> gpu_turn);

    /// Ends every idle worker, and waits until its memory is free.
    void clear();

  private:
    struct UsedOracle {
        std::string problem_key;
        Seat seat;
    };

    std::future<Seat> order(Role role);
    std::future<Seat> take_spare(Role role);
    std::optional<Seat> take_used_oracle(const std::string& problem_key);
    Seat await_or_replace(std::future<Seat> ordered, Role role);
    void retire(std::vector<Seat> seats, std::optional<Turn> gpu_turn);

    Pool& pool_;
    const std::optional<Gpu> gpu_;
    const ReserveLimits limits_;
    std::stop_source closing_;
    std::mutex mutex_;
    std::map<Role, std::deque<std::future<Seat>>> spares_;
    std::list<UsedOracle> used_oracles_;  ///< the most recent first
    std::list<std::future<void>> retirements_;
};

}  // namespace warpjudge
