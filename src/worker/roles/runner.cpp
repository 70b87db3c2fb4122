#include "worker/roles/runner.hpp"

#include <malloc.h>

#include <algorithm>

#include "worker/device/tensors.hpp"

namespace warpjudge {

Loaded Runner::load(const LoadModel& request) {
    if (request.read_log)
        python::import("warpjudge._worker.reads").attr("log_to")(request.read_log);
    model = {};
    const Json setting{{"precision", request.precision},
                       {"allows_tf32", request.allows_tf32},
                       {"on_gpu", device.is_gpu()},
                       {"seed", request.seed},
                       {"draws_on_cpu", request.bound.as_upstream},
                       {"weight_gain", request.weight_gain}};
    program = python::import("warpjudge._worker.program")
                  .attr("Program")(request.problem, request.candidate, setting);
    if (request.compiled_archive) program.attr("compile_models")(*request.compiled_archive);
    renew_model();
    return {program.attr("imported_files")().as<std::vector<std::string>>()};
}

void Runner::unload() {
    inputs = {};
    has_been_in_eval_mode = false;
    if (device.is_gpu()) find_shortage({});  // The next verdict must not hear of one.
    model = model_set_aside = program = {};
    python::import("warpjudge._worker.program").attr("unload")();
    release_cached_memory();
}

void Runner::renew_model() {
    model = {};
    model = program.attr("build_model")();
    device.synchronize();
    device.check_launches();
}

void Runner::set_calling(const std::string& calling) {
    program.attr("set_calling")(calling);
    model = program.attr("as_called")(model);
}

Perturbed Runner::perturb(const Perturb& request) {
    auto found =
        python::import("warpjudge._worker.parameters").attr("survey")(model).as<Perturbed>();
    if (found.constants.empty() && !request.only) return found;
    program.attr("perturb")(request.seed, request.only.value_or(found.constants));
    renew({.sets_aside = true});
    return found;
}

Done Runner::renew(const RenewModel& request) {
    if (request.sets_aside) model_set_aside = model;
    renew_model();
    return {};
}

Done Runner::restore_model(const RestoreModel&) {
    program.attr("perturb")(0, ConstantParameters());
    if (model_set_aside.get() != nullptr)
        model = program.attr("as_called")(std::exchange(model_set_aside, {}));
    return {};
}

IdleInputs Runner::find_idle_inputs(const FindIdleInputs& request) {
    const auto digest_with = [&](const std::string& salted_input) {
        Call call = request.call;
        call.salted_input = salted_input;
        return digest_of(device, run(call).values);
    };
    const uint64_t unsalted = digest_with("");
    IdleInputs idle{request.among};
    std::erase_if(idle.paths,
                  [&](const std::string& path) { return digest_with(path) != unsalted; });
    return idle;
}

BufferUse Runner::watch_buffers(const WatchBuffers& request) {
    const BufferWatch watch(*this);
    run(request.call);
    return {watch.changed()};
}

void Runner::reseed(const Call& call) {
    program.attr("reseed")(call.seed);
    has_been_in_eval_mode = has_been_in_eval_mode || call.in_eval_mode;
    if (has_been_in_eval_mode)
        python::import("warpjudge._worker.program")
            .attr("switch_randomness")(model, !call.in_eval_mode);
}

python::Object Runner::prepare(const Call& call) {
    reseed(call);
    python::Object arguments = copy_inputs(call);
    device.synchronize();
    return arguments;
}

LiveValues Runner::finish(const python::Object& result) {
    device.synchronize();
    device.check_launches();
    return bridge.describe(result);
}

void Runner::append_inputs(LiveValues& output, const python::Object& arguments,
                           const Paths& paths) const {
    if (paths.empty()) return;
    const LiveValues now = bridge.describe(arguments);
    for (size_t i = 0; i < now.values.size(); ++i) {
        Node node = now.values[i];
        if (std::find(paths.begin(), paths.end(), node.path) == paths.end()) continue;
        node.path.insert(0, inputs_root);
        output.add(std::move(node), now.owners[i]);
    }
}

PeakMemory Runner::measure_memory(const MeasureMemory& request) {
    const python::Object measure = python::import("warpjudge._worker.memory").attr("peak_bytes");
    const PeakMemory peak{
        measure(model, prepare(request.call), device.is_gpu()).as<int64_t>(),
        python::import("warpjudge._worker.parameters").attr("total_bytes")(model).as<int64_t>()};
    device.synchronize();
    return peak;
}

Shortage Runner::find_shortage(const FindShortage&) {
    const python::Object take = python::import("warpjudge._worker.memory").attr("take_shortage");
    const bool has_pytorch_lacked = take().as<bool>();
    return {std::exchange(has_lacked_memory, false) || has_pytorch_lacked};
}

void Runner::release_cached_memory() const {
    if (device.is_gpu()) {
        python::import("torch._C").attr("_cuda_emptyCache")();
    } else {
        malloc_trim(0);
    }
}

std::map<std::string, uint64_t> InputWatch::digests() const {
    std::map<std::string, uint64_t> digests;
    const LiveValues live = runner_.bridge.describe(arguments_);
    for (const Node& node : live.values) {
        if (node.kind == Kind::tensor) digests[node.path] = digest_of(runner_.device, node);
    }
    return digests;
}

Paths InputWatch::changed() const {
    const std::map<std::string, uint64_t> after = digests();
    Paths paths;
    for (const auto& [path, digest] : before_) {
        if (!after.contains(path) || after.at(path) != digest) paths.push_back(path);
    }
    return paths;
}

BufferWatch::Sums BufferWatch::sums() const {
    const python::Object parameters = python::import("warpjudge._worker.parameters");
    return parameters.attr("buffer_sums")(runner_.model).as<Sums>();
}

BufferWatch::Sums BufferWatch::changed() const {
    Sums after = sums();
    std::erase_if(after, [&](const auto& entry) {
        return !before_.contains(entry.first) || before_.at(entry.first) == entry.second;
    });
    return after;
}

}  // namespace warpjudge
