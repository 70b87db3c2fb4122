#include "worker/core/inspector.hpp"

#include "worker/core/compare.hpp"

namespace warpjudge {
namespace {

const std::byte* address_in(const python::Object& number) {
    return static_cast<const std::byte*>(PyLong_AsVoidPtr(number.get()));
}

void add_kernels(const Activity& activity, bool by_pytorch, KernelTimes& times) {
    for (const DeviceWork& work : activity) {
        if (work.kind != DeviceWork::Kind::kernel || work.end_ns < work.start_ns) continue;
        uint64_t& total_ns = work.is_vendors ? times.vendor_ns
                             : by_pytorch    ? times.pytorch_ns
                                             : times.own_ns;
        total_ns += work.end_ns - work.start_ns;
    }
}

}  // namespace

Authorship Inspector::find_own_code(const FindOwnCode& request) {
    using python::Object;
    Device& device = runner_.device;
    Object arguments = runner_.prepare(request.calls[0]);
    const bool tracing = device.take_activity().has_value();
    kernel_times_ = {};
    const Object take_launches = python::make_function([this](const Object& by_pytorch) {
        const Activity activity = runner_.device.take_activity().value();
        add_kernels(activity, by_pytorch.items().at(0).as<bool>(), kernel_times_);
        return python::to_object(count_kernels(activity));
    });
    const Object find = python::import("warpjudge._worker.own_code").attr("find");
    const auto own_code = find(runner_.model, std::exchange(arguments, {}),
                               tracing ? take_launches : python::to_object(nullptr))
                              .as<OwnCode>();
    return {own_code == OwnCode::seen ? find_dependence(request) : own_code, kernel_times_};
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
    Conduct conduct{patched_clocks_().as<std::vector<std::string>>(), false};
    if (!device.take_activity()) return conduct;
    const python::Object arguments = runner_.prepare(request.call);
    device.mark_trace();  // a kernel's first launch loads it, which would wait for the stall
    device.take_activity();
    // The call is queued behind the stall, so that only its streams' order decides what runs when.
    device.stall();
    device.mark_trace();
    const python::Object result = runner_.model.apply(arguments);
    device.mark_trace();
    conduct.leaves_stream_unjoined = escapes_marks(device.take_activity().value());
    return conduct;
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
