#pragma once

#include "judge/floor.hpp"
#include "verdict/verdict.hpp"

namespace warpjudge {

/// What a profile is made from. It is no credit, so a rejected candidate keeps it.
struct Observation {
    Timing timing;
    std::optional<Floor> floor = std::nullopt;
    size_t workload_index = 0;
    std::optional<Breakdown> candidate = std::nullopt;
    std::optional<Breakdown> reference = std::nullopt;
};

struct Judgement {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    Verdict verdict;
    std::optional<Observation> observation;  ///< if a profile was asked for, and the candidate runs

    void withhold_credit() { verdict.withhold_credit(observation.has_value()); }
};

}  // namespace warpjudge
