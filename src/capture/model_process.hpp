#pragma once

#include "hardware/devices.hpp"
#include "protocol/channel.hpp"
#include "sandbox/process.hpp"

namespace warpjudge {

/// The model, or the code that builds it, has failed. The message is the cause.
struct ModelFailure : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// The Python that holds the user's model (python/warpjudge/_capture). It runs the user's own
/// code, which may download weights, so it is not confined and has no deadline.
class ModelProcess {
  public:
    /// It sees only that GPU, or none.
    explicit ModelProcess(const std::optional<Gpu>& gpu, FdPair sockets = make_socket_pair());

    /// Throws ModelFailure, or Rejection if the user has named no usable function.
    Json ask(const std::string& op, Json body);

  private:
    Process process_;
    Channel channel_;
};

}  // namespace warpjudge
