#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "judge/audit.hpp"
#include "judge/source.hpp"

namespace warpjudge {

enum class GuardAlignment : uint8_t { tight, usual, no_guards };

/// What to measure for a profile.
struct ObservationPlan {
    std::vector<std::string> metrics;
    bool with_listings = false;  ///< of SASS and PTX
    /// Another candidate, to be timed in the reference's place.
    std::optional<std::string> opponent_path = std::nullopt;
    std::optional<std::string> counting_failure = std::nullopt;  ///< in an earlier hearing
};

/// How one hearing is to be held, beyond the user's options.
struct Docket {
    std::shared_ptr<SourceFiles> files;  ///< shared by its copies; by default the options' own
    bool audit_only = false;
    bool as_control = false;                  ///< the reference stands in for the candidate
    std::optional<std::string> problem_text;  ///< in place of the file's
    std::optional<Audit> audit;               ///< from an earlier hearing
    GuardAlignment guard_alignment = GuardAlignment::tight;
    std::vector<Family> fatal_families;  ///< each has cost the oracle its process
    std::optional<ObservationPlan> observation;
};

/// Thrown when a worker is lost, or spoilt, by something that the amended docket avoids.
struct HearAgain {
    Docket docket;
};

}  // namespace warpjudge
