#pragma once

#include <chrono>

namespace warpjudge {

class Stopwatch {
  public:
    double elapsed_s() const {
        return std::chrono::duration<double>(Clock::now() - start_).count();
    }
    double elapsed_us() const { return elapsed_s() * 1e6; }

  private:
    using Clock = std::chrono::steady_clock;
    Clock::time_point start_ = Clock::now();
};

/// An allowance of time. Unlike a deadline it runs down only when charged, so a worker does not
/// pay for builds, for queueing or for the other workers.
struct Budget {
    double limit_s = 0;
    double spent_s = 0;

    double left_s() const { return limit_s - spent_s; }
};

}  // namespace warpjudge
