#pragma once

// The kernels that an episode has seen so far.

#include "store/episode.hpp"

namespace warpjudge {

/// The low end of the interval of the speedup over the best opponent. Figures of two timers cannot
/// be compared, so any by device time ranks above all by call time.
struct LeastSpeedup {
    TimedBy timer = TimedBy::call;
    double ratio = 0;

    auto operator<=>(const LeastSpeedup&) const = default;
};

struct SeenKernel {
    /// A flawed one has never run, and failed to build or the static check.
    enum class Standing : uint8_t { untried, flawed, accepted, rejected };

    std::string code;
    Standing standing = Standing::untried;  ///< one rejection outweighs any number of passes
    std::optional<LeastSpeedup> least_speedup = std::nullopt;  ///< of its last timing
};

/// Each kernel once, by when it was last seen. Those in the text of a reply without calls count,
/// and a tuned kernel takes the place of the one that was tuned.
/// Once any has a device time, those with only a call time count as untimed.
std::vector<SeenKernel> kernels_in(const Episode& episode);

/// The fastest accepted one; or if none was timed, the last accepted one.
std::optional<SeenKernel> best_kernel(const Episode& episode);

/// Those that might be the best, in the order to judge them in: the last untried one, the accepted
/// ones that were never timed, and the timed ones from the fastest down. If there is none of these,
/// the last kernel.
std::vector<SeenKernel> contenders_in(const Episode& episode);

/// The kernel of the last profile that gave figures.
std::optional<std::string> last_profiled_kernel(const Episode& episode);

/// The block of Markdown that defines what the problem asks for, or the whole text if that is such
/// a file.
std::optional<std::string> kernel_in_text(const std::string& text,
                                          const ProblemRecord& problem = {});

/// Unset unless the verdict was timed.
std::optional<LeastSpeedup> least_speedup_in(const std::optional<Verdict>& verdict);

}  // namespace warpjudge
