#pragma once

#include "profile/evidence.hpp"

namespace warpjudge {

/// What sets the time that gives the speedup.
struct Bottleneck {
    enum class Kind : uint8_t { launch, host, memory, compute, latency };
    Kind kind = Kind::latency;
    std::string reason;  ///< a sentence

    /// "launch", and so on.
    const char* name() const;
};

/// Empty where there are neither counters nor a floor to go by.
std::optional<Bottleneck> find_bottleneck(const Evidence& evidence);

}  // namespace warpjudge
