#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "hardware/devices.hpp"
#include "judge/seeds.hpp"
#include "worker/pool.hpp"

namespace warpjudge {

/// A worker, and the time that it has left in the current stage.
struct Seat {
    std::unique_ptr<ScratchFolder> scratch;  // first, so that it outlives the worker
    Worker worker;
    Budget budget;

    template <class Request>
    typename Request::Reply ask(const Request& request) {
        return worker.ask(request, budget);
    }
};

struct Team {
    Seat oracle;
    Seat candidate;
    Seat reference;
    bool oracle_is_used = false;  ///< it has served an earlier verdict
};

/// The three workers of one verdict, and what the stages hand on to each other.
class Contest : public Team {
  public:
    /// `timeout_s` is the candidate's time for each stage.
    Contest(Team team, std::optional<Gpu> gpu, Seeds seeds, double timeout_s);

    std::array<Seat*, 3> seats() { return {&oracle, &candidate, &reference}; }

    void renew_budgets();

    /// Calls with contents that no other call has, where the inputs allow that.
    std::vector<Call> fresh_calls(size_t count);
    Call fresh_call() { return fresh_calls(1).front(); }

    /// Runs a step that makes fresh calls. If one raises, and raises in the reference too, salt has
    /// broken something that the problem relies on, and the step is run again without salt.
    void salting_if_possible(const std::function<void()>& step);

  private:
    bool reference_takes(const std::vector<Call>& calls);

    size_t fresh_call_count_ = 0;
    std::vector<Call> last_fresh_calls_;

  public:
    const std::optional<Gpu> gpu;
    const Seeds seeds;
    Traits traits;
    Parcel inputs;            ///< the oracle's current ones
    size_t output_bytes = 0;  ///< of the candidate's last trial
};

}  // namespace warpjudge
