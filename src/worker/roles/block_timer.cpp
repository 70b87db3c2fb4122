#include "worker/roles/block_timer.hpp"

#include <unistd.h>

#include "base/clock.hpp"
#include "base/shared_library.hpp"
#include "worker/device/tensors.hpp"

namespace warpjudge {
namespace {

// An idle GPU runs an empty kernel within some 10 µs. One that is busy with another process first
// lets that finish its time slice, of a millisecond or more.
constexpr double busy_round_trip_us = 200;
constexpr size_t calls_per_harmless_disturbance = 4;

// Up to this size a call's time on a GPU depends on the pages that its tensors land on.
constexpr size_t most_moved_gpu_bytes = size_t{16} << 20;

// Of the time of a block's calls, for all threads together.
constexpr double most_harmless_wait_for_cores = 0.15;
constexpr double always_harmless_wait_s = 50e-6;

/// On a busy machine OpenMP's threads can end up on the caller's core. Each then spins until the
/// scheduler's next tick, and a call of microseconds takes milliseconds.
void keep_openmp_off_first_core() {
    Cores others = current_cores();
    const auto openmp = SharedLibrary::find_loaded("libgomp");
    if (!openmp || others.size() < 2) return;
    others.erase(others.begin());
    const auto leave = [](void* cores) {
        if (gettid() != getpid()) move_to(*static_cast<const Cores*>(cores));
    };
    using Parallel = void(void (*)(void*), void*, unsigned threads, unsigned flags);
    openmp->function<Parallel>("GOMP_parallel")(leave, &others, 0, 0);
}

}  // namespace

BlockTimes BlockTimer::time(const TimeBlock& block, const Capture& capture) {
    // Moving there for each block would cost as much as several small calls.
    if (block.core && !core_) core_.emplace(Cores{*block.core});
    if (!std::exchange(is_prepared_, true)) prepare();
    still_allocated_.clear();
    if (block.timer == Timer::host) return time_on_host(block);
    if (!device_.is_gpu()) visit_first_core();
    gpu_is_busy();  // The first launch after a pause is slow for other reasons.

    const double waited_before_s = device_.is_gpu() ? 0 : wait_for_cores_s();
    std::vector<TimedCall> calls;
    calls.reserve(block.calls.size());
    for (size_t slot = 0; slot < block.calls.size(); ++slot)
        calls.push_back(time_call(block, slot, capture));
    device_.synchronize();

    BlockTimes result;
    result.is_disturbed = was_disturbed(calls, waited_before_s);
    if (block.timer == Timer::call) {
        for (const TimedCall& call : calls) result.times_us.push_back(call.call_us);
        return result;
    }
    // Once a block, since collecting the trace takes far longer than a small call.
    const std::vector<MarkedSpan> spans = spans_between_marks(device_.take_activity().value());
    if (spans.size() != calls.size()) return result;
    for (size_t slot = 0; slot < calls.size(); ++slot) {
        // The host was not ahead of the GPU, or had results to work on, so all that it did counts.
        const bool is_queued = calls[slot].is_queued && !spans[slot].starts_early;
        result.times_us.push_back(is_queued ? spans[slot].work_us : spans[slot].whole_us);
        result.unqueued_calls += is_queued ? 0 : 1;
    }
    return result;
}

void BlockTimer::prepare() {
    if (!device_.is_gpu()) return keep_openmp_off_first_core();
    // CUPTI's first start is slow, and would otherwise fall into a turn at timing.
    device_.start_tracing();
    device_.stop_tracing();
}

bool BlockTimer::was_disturbed(const std::vector<TimedCall>& calls, double waited_before_s) const {
    if (device_.is_gpu()) {
        const size_t disturbed = std::ranges::count(calls, true, &TimedCall::is_disturbed);
        return disturbed * calls_per_harmless_disturbance >= calls.size();
    }
    double calls_s = 0;
    double waited_s = watches_each_call() ? 0 : wait_for_cores_s() - waited_before_s;
    for (const TimedCall& call : calls) {
        calls_s += call.call_us / 1e6;
        waited_s += call.waited_s;
    }
    return waited_s > always_harmless_wait_s + most_harmless_wait_for_cores * calls_s;
}

/// Large inputs are copied on all cores, which makes idle threads wait between the calls. For a
/// small call, reading the waits would cool the caches.
bool BlockTimer::watches_each_call() const {
    return !device_.is_gpu() && !is_small_call(runner_.inputs.values(), 0);
}

Done BlockTimer::end(const EndTiming&) {
    core_.reset();
    still_allocated_.clear();
    return {};
}

/// Nothing lies between the calls, so the host's caches stay warm, as in a running model.
BlockTimes BlockTimer::time_on_host(const TimeBlock& block) {
    runner_.reseed(block.calls.front());
    std::vector<python::Object> all_arguments;
    all_arguments.reserve(block.calls.size());
    for (const Call& call : block.calls) {
        const bool needs_copy = all_arguments.empty() || !block.reported_inputs.empty();
        all_arguments.push_back(needs_copy ? runner_.copy_inputs(call) : all_arguments.back());
    }
    device_.synchronize();
    BlockTimes result;
    for (const python::Object& arguments : all_arguments) {
        const Stopwatch stopwatch;
        const python::Object returned = runner_.model.apply(arguments);
        result.times_us.push_back(stopwatch.elapsed_us());
    }
    device_.synchronize();
    return result;
}

BlockTimer::TimedCall BlockTimer::time_call(const TimeBlock& block, size_t slot,
                                            const Capture& capture) {
    const Call& call = block.calls[slot];
    const bool is_traced = block.timer == Timer::device;
    runner_.reseed(call);  // first, as no Python may run between making the inputs and the call
    const python::Object arguments = runner_.copy_inputs(call);
    // `begin` does the forward pass, and returns a function that does the rest.
    python::Object timed_step =
        block.part == TimedPart::whole ? runner_.model : runner_.model.attr("begin");
    if (block.part == TimedPart::backward) timed_step = timed_step.apply(arguments);
    const python::Object& timed_arguments =
        block.part == TimedPart::backward ? no_arguments_ : arguments;
    device_.forget_history(call.seed);
    device_.synchronize();
    TimedCall timed{.is_disturbed = gpu_is_busy()};
    const bool is_watched = watches_each_call();
    const double waited_before_s = is_watched ? wait_for_cores_s() : 0;

    const Stopwatch stopwatch;
    if (is_traced) device_.hold_stream(block.queueing_s);
    python::Object result = timed_step.apply(timed_arguments);
    if (is_traced) {
        device_.release_stream();
        timed.is_queued = stopwatch.elapsed_s() < block.queueing_s;
    }
    device_.synchronize();
    timed.call_us = stopwatch.elapsed_us();

    if (is_watched) timed.waited_s = wait_for_cores_s() - waited_before_s;
    if (is_traced) device_.mark_trace();
    timed.is_disturbed = gpu_is_busy() || timed.is_disturbed;
    if (block.part == TimedPart::forward) result = result();
    const LiveValues output = runner_.finish(result);
    if (block.captures) capture(slot, output, arguments);
    // Kept until the block ends, so that each call gets other addresses.
    const Values& inputs = runner_.inputs.values();
    const size_t output_bytes = tensor_bytes(output.values);
    if (device_.is_gpu() ? tensor_bytes(inputs) + output_bytes < most_moved_gpu_bytes
                         : is_small_call(inputs, output_bytes))
        still_allocated_.insert(still_allocated_.end(), {arguments, result});
    return timed;
}

bool BlockTimer::gpu_is_busy() {
    const Stopwatch round_trip;
    device_.stall(0);
    device_.synchronize();
    return round_trip.elapsed_us() > busy_round_trip_us;
}

}  // namespace warpjudge
