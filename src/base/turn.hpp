#pragma once

#include <cstdint>
#include <functional>

#include "base/files.hpp"

namespace warpjudge {

/// A place in a queue that threads and processes share by naming the same file. Turns come in the
/// order in which they were asked for. A place is given up with this object, or by the kernel when
/// its holder dies. Others pass a holder that is suspended, which then has to queue again.
class Turn {
  public:
    enum class Kind : uint8_t {
        shared,  ///< goes on beside other shared turns
        alone,
        portion,  ///< goes on once all portions up to it make no more than a whole
    };

    /// Is told the id of a process that is ahead in the queue, or 0 if that is unknown.
    using OnWait = std::function<void(int pid)>;

    /// Joins the end of the queue, without waiting for the turn to come.
    Turn(fs::path queue, Kind kind, double portion = 1);

    bool has_come() const { return !is_lost() && !find_holder_ahead(); }
    void await(const OnWait& on_wait = nullptr);

    /// Whether this process has been suspended since it took its place.
    bool is_lost() const;

    /// Whether someone who came later wants to be alone.
    bool is_in_the_way() const;

    /// Gives back all that it has beyond this portion, and keeps its place.
    void shrink_to(double portion);

  private:
    void join();
    std::optional<int> find_holder_ahead() const;

    fs::path queue_;
    Kind kind_;
    int64_t units_;  ///< of its portion
    Fd file_;
    int64_t ticket_ = 0;
    int times_resumed_ = 0;
};

}  // namespace warpjudge
