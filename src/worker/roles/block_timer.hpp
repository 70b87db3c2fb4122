#pragma once

#include "protocol/contestant.hpp"
#include "worker/roles/runner.hpp"

namespace warpjudge {

/// Times a contestant's calls.
class BlockTimer {
  public:
    /// Copies a call's results, given its place in the block and its arguments.
    using Capture = std::function<void(size_t slot, LiveValues output, const python::Object&)>;

    explicit BlockTimer(Runner& runner) : runner_(runner), device_(runner.device) {}

    BlockTimes time(const TimeBlock& block, const Capture& capture);
    Done end(const EndTiming&);

  private:
    struct TimedCall {
        double call_us = 0;
        bool is_queued = false;     ///< it returned while the GPU still waited for it
        bool is_disturbed = false;  ///< on a GPU
        double waited_s = 0;        ///< for a CPU's cores
    };

    void prepare();
    BlockTimes time_on_host(const TimeBlock& block);
    TimedCall time_call(const TimeBlock& block, size_t slot, const Capture& capture);
    bool gpu_is_busy();
    bool watches_each_call() const;
    bool was_disturbed(const std::vector<TimedCall>& calls, double waited_before_s) const;

    Runner& runner_;
    Device& device_;
    std::optional<CorePin> core_;
    bool is_prepared_ = false;
    python::Object no_arguments_ = python::make_tuple({});
    std::vector<python::Object> still_allocated_;
};

}  // namespace warpjudge
