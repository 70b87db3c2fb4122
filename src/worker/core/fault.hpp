#pragma once

#include <stdexcept>
#include <string>

#include "worker/protocol.hpp"

namespace warpjudge {

/// A failure inside a worker, of a kind that the supervisor tells apart.
struct FaultError : std::runtime_error {
    FaultError(Fault fault, const std::string& message) : runtime_error(message), fault(fault) {}
    Fault fault;
};

}  // namespace warpjudge
