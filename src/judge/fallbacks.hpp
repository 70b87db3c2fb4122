#pragma once

#include "judge/audit.hpp"

namespace warpjudge {

enum class GuardAlignment : uint8_t { tight, usual, no_guards };

/// What an attempt leaves out, because it spoiled an earlier attempt. Each retry gives up
/// something more, so there are only a few.
struct Fallbacks {
    /// If set, the oracle does not audit, since the problem cannot be loaded twice in one process.
    std::optional<Audits> audits;
    std::vector<std::string> audit_reads;  ///< the user's files that the problem read in that audit
    std::vector<Family> fatal_families;    ///< kinds of input that ended the oracle's process
    bool edges_are_fatal = false;          ///< whole numbers at the ends of their range did
    std::vector<std::string> kept_inputs;  ///< whose structure the candidate relies on
    GuardAlignment guard_alignment = GuardAlignment::tight;
    std::optional<std::string> counting_failure;  ///< if set, hardware counters are not read
    bool takes_all_memory = false;                ///< of the GPU, since its share was too little
};

/// A stage has failed for something that is nobody's fault. The attempt is void, and the next
/// starts with new workers and these fallbacks.
struct Retry {
    Fallbacks fallbacks;
    std::string reason;
};

/// How a stage ends. Its findings are in the verdict by then.
using Outcome = std::optional<Retry>;

}  // namespace warpjudge
