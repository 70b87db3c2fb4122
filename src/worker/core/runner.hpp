#pragma once

#include <deque>

#include "worker/core/packed_values.hpp"
#include "worker/core/torch_bridge.hpp"
#include "worker/protocol.hpp"

namespace warpjudge {

/// A model and its current inputs. The oracle and both contestants call `forward` this same way.
struct Runner {
    explicit Runner(Device& device) : device(device), bridge(device) {}

    /// Runs the files and builds the model.
    void load(const LoadModel& request);

    void reseed(const Call& call) const { program.attr("reseed")(call.seed); }

    /// Starts making a private copy of the inputs, as a tuple.
    python::Object copy_inputs(const Call& call) const {
        return bridge.materialize(inputs.values(), call.salt);
    }

    /// Both of these, and waits for the copy.
    python::Object prepare(const Call& call);

    /// Waits for the work behind what `forward` returned, and describes it.
    LiveValues finish(const python::Object& result);

    LiveValues run(const Call& call) { return finish(model.apply(prepare(call))); }

    Device& device;
    TorchBridge bridge;
    python::Object program;  ///< a warpjudge._worker.program.Program
    python::Object model;
    PackedValues inputs;
};

/// Outputs that a caller still holds, and so may expect to stay as they were.
class HeldOutputs {
  public:
    explicit HeldOutputs(Device& device) : device_(device) {}

    /// Lets go of the oldest ones where they take much memory, though never of the last two.
    void hold(const LiveValues& output);

    /// The path of a tensor that has changed since it was returned.
    std::optional<std::string> find_overwritten() const;

  private:
    struct Held {
        LiveValues output;
        std::vector<uint64_t> digests;  ///< one for each node
    };

    uint64_t digest_of(const Node& node) const;

    Device& device_;
    std::deque<Held> held_;
    size_t held_bytes_ = 0;
};

}  // namespace warpjudge
