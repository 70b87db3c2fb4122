#pragma once

// How all the verdicts on a machine, in whatever process, share a device:
//
//                 | GPU queue | quiet queue of a GPU | quiet queue of the CPU
//     building    |           |                      | shared
//     preparing   |           | shared               | shared
//     running     | shared    |                      | shared
//     timing      | alone     |                      | alone
//     undisturbed | alone     | alone                | alone
//
// Preparing is work for the host that may touch the GPU: starting a worker, imports, constructing a
// model, compiling within a call. It goes on while others are timed. A timer that notices it asks
// to be undisturbed. Builds for a GPU need no turn, since they are kept off its timing core.
//
// A third queue shares out a GPU's memory. No one waits in it while holding another turn.

#include <functional>
#include <optional>

#include "base/turn.hpp"
#include "hardware/devices.hpp"
#include "log/timeline.hpp"

namespace warpjudge {

enum class DeviceUse : uint8_t { none, building, preparing, running, timing, undisturbed };

/// Joins the queue for starting or ending a worker on the GPU, or on the CPU if there is none.
Turn queue_for_chore(const std::optional<Gpu>& gpu);

/// The share of a GPU's memory that is left for workers' contexts, and so is never reserved.
constexpr double share_for_contexts = 0.25;

/// One verdict's turns on its device.
class DeviceLock {
  public:
    /// `holder` names it on the timeline.
    DeviceLock(std::optional<Gpu> gpu, std::string holder, Turn::OnWait on_wait);

    /// Gives up its turns, and waits for those that `use` needs.
    void change_to(DeviceUse use, std::string_view purpose);

    /// Goes from running to preparing, if that takes no wait.
    void step_aside();

    /// Waits until that much of the GPU's memory is promised to no one else. More than there is
    /// means all of it. Asking for less than before takes no wait.
    void reserve_memory(double bytes);

    /// Whether someone waits to be timed, or others may have passed it while this process was
    /// suspended. `change_to` mends both.
    bool should_queue_again() const;

    DeviceUse use() const { return use_; }

    /// For whoever frees that memory.
    std::optional<Turn> hand_over_memory();

  private:
    void await(Turn& turn, std::string_view what);

    std::optional<Gpu> gpu_;
    std::string holder_;
    Turn::OnWait on_wait_;
    DeviceUse use_ = DeviceUse::none;
    double memory_portion_ = 0;
    std::optional<Turn> memory_turn_;
    std::optional<Turn> gpu_turn_;
    std::optional<Turn> quiet_turn_;
    std::optional<Span> holding_;
};

}  // namespace warpjudge
