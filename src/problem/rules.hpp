#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "protocol/comparison.hpp"

namespace warpjudge {

/// What a `--policy` asks of a candidate.
struct Rules {
    std::string_view name;
    /// KernelBench's open seeds, which also give the two models different random numbers.
    bool upstream_seeds = false;
    bool upstream_bound = false;         ///< KernelBench's `allclose` in place of our bound
    bool refuses_unfit_problem = false;  ///< such as one that zeros pass
    bool watches_tensors = false;        ///< inputs and earlier outputs must not change
    bool extends_trials = false;         ///< with more draws, varied values and copied parameters
    bool probes = false;                 ///< runs the `probe` and `guard` stages
    bool inspects_code = false;          ///< its source, clocks, streams and own kernels
    bool by_checker = false;             ///< a problem's own checker decides alone
    /// With `upstream_bound`, in place of `allclose`. Dtypes then stay as they are declared.
    std::optional<Matching> matching{};
};

inline constexpr std::array all_rules{
    Rules{.name = "warpjudge",
          .refuses_unfit_problem = true,
          .watches_tensors = true,
          .extends_trials = true,
          .probes = true,
          .inspects_code = true},
    Rules{.name = "kernelbench", .upstream_seeds = true, .upstream_bound = true},
    Rules{.name = "sol",
          .upstream_bound = true,
          .matching = Matching{.required_matched_ratio = 0.99}},
    Rules{
        .name = "flashinfer", .upstream_bound = true, .matching = Matching{.is_flashinfers = true}},
    Rules{.name = "gpumode", .by_checker = true},
};

/// Null if there is no such policy.
inline const Rules* find_rules(std::string_view name) {
    const auto* found = std::ranges::find(all_rules, name, &Rules::name);
    return found == all_rules.end() ? nullptr : found;
}

}  // namespace warpjudge
