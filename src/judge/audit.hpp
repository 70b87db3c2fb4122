#pragma once

#include <algorithm>

#include "protocol/oracle.hpp"

namespace warpjudge {

/// What a problem can judge, learnt from its reference alone. Its seeds are fixed, so one audit
/// serves every verdict.
struct Audit {  // NOLINT(bugprone-exception-escape)
    Traits traits;
    std::vector<Family> families;  ///< beside its own, those on which the reference is sound
    double weight_gain = 1;        ///< under which the input does not fade on its way to the output
    bool ill_conditioned = false;  ///< on its own inputs
    bool salt_changes_nothing = false;  ///< in the output, as for argmax
    bool zeros_always_pass = false;
    bool one_output_always_passes = false;
    bool forgets_calls = false;  ///< its first output comes again after all the other inputs

    bool allows(Family family) const { return std::ranges::count(families, family) > 0; }
    Family signs_if_allowed() const { return allows(Family::signs) ? Family::signs : Family::own; }
    bool is_constant() const { return zeros_always_pass || one_output_always_passes; }
};
WARPJUDGE_JSON(Audit, traits, families, weight_gain, ill_conditioned, salt_changes_nothing,
               zeros_always_pass, one_output_always_passes, forgets_calls)

/// For each case of a verdict.
using Audits = std::vector<std::pair<Workload, Audit>>;

}  // namespace warpjudge
