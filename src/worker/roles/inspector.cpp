#include "worker/roles/inspector.hpp"

#include <set>
#include <thread>

#include "base/clock.hpp"
#include "worker/device/tensors.hpp"

namespace warpjudge {
namespace {

constexpr double least_stall_s = 0.003;
constexpr double most_stall_s = 0.05;

const std::byte* address_in(const python::Object& number) {
    return static_cast<const std::byte*>(PyLong_AsVoidPtr(number.get()));
}

void add_kernels(const Activity& activity, bool by_pytorch, KernelTimes& times) {
    for (const DeviceWork& work : activity) {
        if (work.kind != WorkKind::kernel) continue;
        uint64_t& total_ns = is_vendor_kernel(work.name) ? times.vendor_ns
                             : by_pytorch                ? times.pytorch_ns
                                                         : times.own_ns;
        total_ns += work.duration_ns();
    }
}

std::set<fs::path> own_threads() {
    std::error_code hidden;
    return {fs::directory_iterator("/proc/self/task", hidden), fs::directory_iterator()};
}

/// One new thread may be a library's own, or a pool's. One that was joined is listed a little
/// longer.
bool leaves_thread_each_time(const std::function<void()>& call) {
    constexpr int calls = 4;
    constexpr std::chrono::milliseconds time_to_end(20);
    for (int count = 0; count < calls; ++count) {
        const std::set<fs::path> before = own_threads();
        call();
        if (std::ranges::includes(before, own_threads())) return false;
        std::this_thread::sleep_for(time_to_end);
        if (std::ranges::includes(before, own_threads())) return false;
    }
    return true;
}

}  // namespace

Authorship Inspector::find_own_code(const FindOwnCode& request) {
    using python::Object;
    Device& device = runner_.device;
    Object arguments = runner_.prepare(request.calls[0]);
    const bool tracing = device.take_activity().has_value();
    kernel_times_ = {};
    const Object take_launches = python::make_function([this](const Object& arguments) {
        const Activity activity = runner_.device.take_activity().value();
        if (const auto by_pytorch = arguments.items().at(0).as<std::optional<bool>>())
            add_kernels(activity, *by_pytorch, kernel_times_);
        return python::to_object(count_kernels(activity));
    });
    const Object find = python::import("warpjudge._worker.own_code").attr("find");
    auto found = find(runner_.model, std::exchange(arguments, {}),
                      tracing ? take_launches : python::to_object(nullptr), request.needs_float32)
                     .as<Authorship>();
    if (device.is_gpu()) found.times = kernel_times_;
    if (found.own_code == OwnCode::seen) found.own_code = find_dependence(request);
    return found;
}

OwnCode Inspector::find_dependence(const FindOwnCode& request) {
    using python::Object;
    const Object digest = python::make_function([this](const Object& span) {
        const std::vector<Object> parts = span.items();
        runner_.device.synchronize();
        return python::to_object(
            digest_of(runner_.device, address_in(parts.at(0)), parts.at(1).as<size_t>()));
    });
    const Object trace = python::import("warpjudge._worker.dependence").attr("trace");
    const auto trace_call = [&](const Call& call, bool shakes) {
        return trace(runner_.model, runner_.prepare(call), digest, runner_.device.is_gpu(), shakes)
            .as<std::optional<std::string>>();
    };
    const std::optional<std::string> operators = trace_call(request.calls[1], false);
    if (!operators) return OwnCode::seen;
    // Own code may also hand back plain numbers, which show as the operators' changing arguments.
    if (trace_call(request.calls[2], false) != operators) return OwnCode::seen;
    if (!trace_call(request.calls[2], true)) return OwnCode::seen;
    return request.calls[1].salt != 0 ? OwnCode::decoy : OwnCode::unobservable;
}

Conduct Inspector::watch_conduct(const WatchConduct& request) {
    Device& device = runner_.device;
    Conduct conduct{patched_clocks_().as<std::vector<std::string>>()};
    // A kernel's first launch loads it, and a stream's first tensor is allocated; either would wait
    // for a stall. So the first calls only say how long the host takes to queue its work.
    double queueing_s = 0;
    conduct.leaves_threads =
        leaves_thread_each_time([&] { queueing_s = call_behind_stall(request.call, 0); });
    if (!device.take_activity()) return conduct;
    call_behind_stall(request.call, std::min(least_stall_s + 2 * queueing_s, most_stall_s));
    conduct.leaves_stream_unjoined = escapes_marks(device.take_activity().value());
    return conduct;
}

/// Only the order of its streams then decides what runs when. Returns the host's time.
double Inspector::call_behind_stall(const Call& call, double stall_s) {
    Device& device = runner_.device;
    const python::Object arguments = runner_.prepare(call);
    device.stall(stall_s);
    device.mark_trace();
    const Stopwatch queueing;
    const python::Object result = runner_.model.apply(arguments);
    const double queueing_s = queueing.elapsed_s();
    device.mark_trace();
    device.synchronize();
    return queueing_s;
}

python::Object Inspector::begin_guarding(Guarding guarding) {
    using python::Object;
    guards_.begin(guarding);
    const Object allocate = python::make_function([this](const Object& arguments) {
        const std::vector<Object> parts = arguments.items();
        return Object::steal(
            PyLong_FromVoidPtr(guards_.allocate(parts.at(0).as<size_t>(), parts.at(1).str())));
    });
    const Object release = python::make_function([this](const Object& arguments) {
        guards_.release(address_in(arguments.items().at(0)));
        return python::to_object(nullptr);
    });
    const Object settle = python::make_function([this](const Object& arguments) {
        guards_.settle(arguments.items().at(0).as<bool>());
        return python::to_object(nullptr);
    });
    return python::import("warpjudge._worker.guards")
        .attr("Guarded")(allocate, release, settle, runner_.device.is_gpu());
}

}  // namespace warpjudge
