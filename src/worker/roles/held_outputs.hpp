#pragma once

#include <deque>

#include "protocol/contestant.hpp"
#include "worker/python/torch_bridge.hpp"

namespace warpjudge {

/// Outputs that a caller still holds, and so may expect to stay as they were.
class HeldOutputs {
  public:
    /// The address and size of each allocation that an output's tensors lie in.
    using Storages = std::vector<std::pair<uintptr_t, size_t>>;

    explicit HeldOutputs(Device& device) : device_(device) {}

    /// Takes a last look at the oldest ones and lets go of them, where they take much memory.
    void make_room_for(const LiveValues& output);

    void hold(const LiveValues& output, Storages storages = {});
    void release_all();

    /// A tensor that has changed since it was returned.
    Overwritten find_overwritten() const;

  private:
    struct Held {
        LiveValues output;
        Storages storages;
        std::vector<uint64_t> digests;  ///< one for each node
    };

    std::optional<std::string> changed_in(const Held& held) const;
    size_t bytes_kept_beside(const LiveValues& output) const;
    void release_oldest();

    Device& device_;
    std::deque<Held> held_;
    std::optional<std::string> changed_in_released_;
};

}  // namespace warpjudge
