#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "judge/reserve.hpp"

namespace warpjudge {

/// What the verdicts of one Judge share. Each part is set up when it is first asked for, so that a
/// failure lands in a verdict. Safe to use from several threads.
class Court {
  public:
    /// Keeps workers ready for `warm_jobs` verdicts at once, which may be none.
    explicit Court(size_t warm_jobs) : warm_jobs_(warm_jobs) {}

    size_t warm_jobs() const { return warm_jobs_; }

    Pool& pool();
    Reserve& reserve_for(const std::optional<Gpu>& gpu);

    /// Ends the idle workers of every device.
    void clear_reserves();

    /// So that no later verdict spends seconds on trying to measure them again.
    void note_ceilings_failure(const std::string& device, const std::string& failure);
    std::optional<std::string> ceilings_failure(const std::string& device);

  private:
    const size_t warm_jobs_;
    std::mutex mutex_;
    std::map<std::string, std::string> ceilings_failures_;
    std::optional<Pool> pool_;
    std::map<std::string, Reserve> reserves_;  ///< by the GPU's UUID, and the CPU's by ""
};

}  // namespace warpjudge
