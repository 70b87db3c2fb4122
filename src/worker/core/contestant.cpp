// A contestant runs and times one model: the candidate, or the reference that it is timed against.
// It never sees an input seed or an expected output, and it decides nothing.

#include "base/clock.hpp"
#include "worker/core/roles.hpp"
#include "worker/core/runner.hpp"
#include "worker/core/server.hpp"

namespace warpjudge {
namespace {

using python::Object;

class Contestant {
  public:
    explicit Contestant(Device& device)
        : device_(device),
          runner_(device),
          held_(device),
          observe_(python::import("warpjudge._worker.observe")) {}

    Done load(const LoadModel& request) {
        runner_.load(request);
        return {};
    }

    Done take_inputs(const TakeInputs& request) {
        runner_.inputs = PackedValues(device_, request.parcel);
        return {};
    }

    Delivery run_trial(const RunTrial& request) {
        const LiveValues output = runner_.run(request.call);
        capture(0, output);
        device_.synchronize();
        held_.hold(output);
        return {captured_.front().parcel()};
    }

    Overwritten find_overwritten(const FindOverwritten&) { return {held_.find_overwritten()}; }

    Tracing start_tracing(const StartTracing&) { return {device_.start_tracing()}; }

    BlockTimes time_block(const TimeBlock& request) {
        // For good: moving there for each block would cost as much as several small calls.
        if (request.core) move_to({*request.core});
        still_allocated_.clear();
        BlockTimes block;
        for (const Call& call : request.calls) {
            block.times_us.push_back(time_call_us(call, request.timer, block.times_us.size()));
        }
        device_.synchronize();
        if (request.timer == Timer::call) return block;
        // Once a block, since collecting the trace takes far longer than a small call.
        block.times_us = spans_between_marks_us(device_.take_activity().value());
        if (block.times_us.size() != request.calls.size()) block.times_us.clear();
        return block;
    }

    Delivery fetch_timed_output(const FetchTimedOutput& request) {
        return {captured_.at(request.call_index).parcel()};
    }

    PeakMemory measure_memory(const MeasureMemory& request) {
        const Object arguments = runner_.prepare(request.call);
        return {observe_.attr("peak_memory_bytes")(runner_.model, arguments, device_.is_gpu())
                    .as<int64_t>()};
    }

    OwnCode find_own_code(const FindOwnCode& request) {
        const Object arguments = runner_.prepare(request.call);
        const bool tracing = device_.take_activity().has_value();
        const Object take_launches = python::make_function([this](const Object&) {
            return python::to_object(count_kernels(device_.take_activity().value()));
        });
        return observe_
            .attr("find_own_code")(runner_.model, arguments,
                                   tracing ? take_launches : python::to_object(nullptr))
            .as<OwnCode>();
    }

  private:
    double time_call_us(const Call& call, Timer timer, size_t slot) {
        const Object arguments = runner_.copy_inputs(call);
        device_.forget_history(call.seed);
        if (timer == Timer::device) device_.mark_trace();
        runner_.reseed(call);  // while the GPU is busy with all that
        device_.synchronize();

        const Stopwatch stopwatch;
        const Object result = runner_.model.apply(arguments);
        device_.synchronize();
        const double call_us = stopwatch.elapsed_us();

        if (timer == Timer::device) device_.mark_trace();
        const LiveValues output = runner_.finish(result);
        capture(slot, output);
        // Kept until the block ends, so that each call gets other addresses.
        if (tensor_bytes(runner_.inputs.values()) + tensor_bytes(output.values) <
            small_call_bytes) {
            still_allocated_.insert(still_allocated_.end(), {arguments, result});
        }
        return call_us;
    }

    void capture(size_t slot, const LiveValues& output) {
        if (slot == captured_.size()) captured_.emplace_back();
        captured_.at(slot).start_assigning(device_, output.values);
    }

    Device& device_;
    Runner runner_;
    HeldOutputs held_;
    Object observe_;
    std::vector<PackedValues> captured_;
    std::vector<Object> still_allocated_;
};

}  // namespace

void serve_as_contestant(Channel& channel, Device& device) {
    Contestant contestant(device);
    Server server(channel);
    server.on<AwaitReady>([](const AwaitReady&) { return Done{}; });
    server.on(contestant, &Contestant::load);
    server.on(contestant, &Contestant::take_inputs);
    server.on(contestant, &Contestant::run_trial);
    server.on(contestant, &Contestant::find_overwritten);
    server.on(contestant, &Contestant::start_tracing);
    server.on(contestant, &Contestant::time_block);
    server.on(contestant, &Contestant::fetch_timed_output);
    server.on(contestant, &Contestant::measure_memory);
    server.on(contestant, &Contestant::find_own_code);
    server.run();
}

}  // namespace warpjudge
