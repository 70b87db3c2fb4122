#pragma once

#include <cstdint>

#include "base/files.hpp"

namespace warpjudge {

/// A place in a queue that threads and processes share by naming the same file. Turns come in the
/// order in which they were asked for. A place is given up with this object, or by the kernel when
/// its holder dies.
class Turn {
  public:
    enum class Kind : uint8_t {
        shared,  ///< goes on beside other shared turns
        alone,
    };

    /// Joins the end of the queue, without waiting for the turn to come.
    Turn(const fs::path& queue, Kind kind);

    bool has_come() const;
    void await() const;

  private:
    Fd file_;
    Kind kind_;
    int64_t ticket_ = 0;
};

}  // namespace warpjudge
