#pragma once

#include "protocol/messages.hpp"
#include "worker/device/packed_values.hpp"
#include "worker/python/torch_bridge.hpp"

namespace warpjudge {

/// A model and its current inputs. The oracle and both contestants call `forward` this same way.
struct Runner {
    explicit Runner(Device& device) : device(device), bridge(device) {}

    /// Runs the files and builds the model.
    Loaded load(const LoadModel& request);
    void unload();
    void renew_model();

    /// From now on `model` takes its arguments that way: by keywords, or with gradients.
    void set_calling(const std::string& calling);

    Perturbed perturb(const Perturb& request);
    Done renew(const RenewModel& request);
    Done restore_model(const RestoreModel&);

    IdleInputs find_idle_inputs(const FindIdleInputs& request);
    BufferUse watch_buffers(const WatchBuffers& request);

    /// Sets the random generators and the model's mode for the call.
    void reseed(const Call& call);

    /// Starts making a private copy of the inputs, as a tuple.
    python::Object copy_inputs(const Call& call) const {
        return bridge.materialize(inputs.values(), call);
    }

    /// Both of these, and waits for the copy.
    python::Object prepare(const Call& call);

    /// Waits for the work behind what `forward` returned, and describes it.
    LiveValues finish(const python::Object& result);

    LiveValues run(const Call& call) { return finish(model.apply(prepare(call))); }

    /// Adds these of a call's arguments to its output, under the root "inputs".
    void append_inputs(LiveValues& output, const python::Object& arguments,
                       const Paths& paths) const;

    /// The most that PyTorch's allocator lends during the call, beyond its inputs.
    PeakMemory measure_memory(const MeasureMemory& request);

    Shortage find_shortage(const FindShortage&);

    /// Hands memory that is free back to the device.
    void release_cached_memory() const;

    Device& device;
    TorchBridge bridge;
    python::Object program;  ///< a warpjudge._worker.program.Program
    python::Object model;
    python::Object model_set_aside;
    PackedValues inputs;
    bool has_been_in_eval_mode = false;
    bool has_lacked_memory = false;  ///< outside PyTorch's allocator
};

/// Remembers a call's arguments as they were before it.
class InputWatch {
  public:
    InputWatch(const Runner& runner, python::Object arguments)
        : runner_(runner), arguments_(std::move(arguments)), before_(digests()) {}

    /// The tensors whose contents or shape have changed since.
    Paths changed() const;

  private:
    std::map<std::string, uint64_t> digests() const;

    const Runner& runner_;
    python::Object arguments_;
    std::map<std::string, uint64_t> before_;
};

/// The same for the model's floating buffers.
class BufferWatch {
  public:
    using Sums = std::map<std::string, double>;

    explicit BufferWatch(const Runner& runner) : runner_(runner), before_(sums()) {}

    /// A buffer that the call has only made, such as a table, does not count.
    Sums changed() const;

  private:
    Sums sums() const;

    const Runner& runner_;
    Sums before_;
};

}  // namespace warpjudge
