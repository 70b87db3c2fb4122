#include "worker/core/runner.hpp"

#include "worker/core/compare.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_held_bytes = size_t{1} << 30;

}  // namespace

void Runner::load(const LoadModel& request) {
    if (request.read_log)
        python::import("warpjudge._worker.reads").attr("log_to")(request.read_log);
    program = python::import("warpjudge._worker.program")
                  .attr("Program")(request.problem, request.candidate, request.precision,
                                   device.is_gpu(), request.seed);
    model = program.attr("build_model")();
    device.synchronize();
    device.check_launches();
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

uint64_t HeldOutputs::digest_of(const Node& node) const {
    return node.kind == Kind::tensor ? summarize(device_, node).digest : 0;
}

void HeldOutputs::hold(const LiveValues& output) {
    Held& held = held_.emplace_back(Held{output, {}});
    for (const Node& node : output.values) held.digests.push_back(digest_of(node));
    held_bytes_ += tensor_bytes(output.values);
    while (held_.size() > 2 && held_bytes_ > most_held_bytes) {
        held_bytes_ -= tensor_bytes(held_.front().output.values);
        held_.pop_front();
    }
}

std::optional<std::string> HeldOutputs::find_overwritten() const {
    for (const Held& held : held_) {
        for (size_t i = 0; i < held.digests.size(); ++i) {
            const Node& node = held.output.values[i];
            if (digest_of(node) != held.digests[i]) return node.path;
        }
    }
    return std::nullopt;
}

}  // namespace warpjudge
