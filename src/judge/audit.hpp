#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "judge/findings.hpp"
#include "worker/oracle_protocol.hpp"

namespace warpjudge {

class Contest;

/// What a problem can judge, learnt from its reference alone. Its seeds are fixed, so one audit
/// serves every verdict.
struct Audit {  // NOLINT(bugprone-exception-escape)
    Traits traits;
    std::vector<Family> families;       ///< beside its own, those on which the reference is sound
    bool ill_conditioned = false;       ///< on its own inputs
    bool salt_changes_nothing = false;  ///< in the output, as for argmax
    bool zeros_always_pass = false;
    bool one_output_always_passes = false;

    bool allows(Family family) const {
        return std::count(families.begin(), families.end(), family) > 0;
    }
    Family signs_if_allowed() const { return allows(Family::signs) ? Family::signs : Family::own; }
};
WARPJUDGE_JSON(Audit, traits, families, ill_conditioned, salt_changes_nothing, zeros_always_pass,
               one_output_always_passes)

/// KernelBench's, under which its problems are known to work or not.
constexpr uint64_t audit_seed = 42;

/// "mixed signs".
std::string_view name_of(Family family);

/// Fills in `contest.audit`. The oracle must have loaded the problem under the audit's seed, and
/// must load it again afterwards.
void audit_problem(Contest& contest);

/// Runs the reference on further draws, for shapes that only sometimes break it.
void try_more_draws(Contest& contest);

std::vector<Finding> findings_of(const Audit& audit);

}  // namespace warpjudge
