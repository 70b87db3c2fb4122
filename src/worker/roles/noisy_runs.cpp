#include "worker/roles/noisy_runs.hpp"

#include <algorithm>

#include "worker/device/fault.hpp"
#include "worker/roles/expectation.hpp"

namespace warpjudge {

constexpr size_t much_memory_bytes = size_t{1} << 28;

NoisyRuns::NoisyRuns(const Expectation& expected) : expected_(expected) {
    Runner& runner = expected.runner();
    try {
        const python::Object arguments = runner.prepare(expected.call());
        dataflow_ = runner.program.attr("follow")(expected.model_as_it_was(), arguments);
        summary_ = dataflow_.attr("summary")().as<DataflowSummary>();
    } catch (const python::Error&) {
        summary_.is_opaque = true;  // it runs, but not while it is watched
    }
}

void NoisyRuns::extend_to(size_t runs) {
    const Traits& traits = expected_.traits();
    // A candidate's state has drifted from the reference's over the calls before.
    const double strength = traits.noise_strength * (traits.repeatable ? 1 : 2);
    const python::Object noisy = python::import("warpjudge._worker.noise").attr("noisy");
    const auto add = [&](TensorNoise& noise, const Node& other) {
        noise.add_noisy_run(other, summary_.leaves_unwritten);
    };
    for (; runs_tried_ < runs && !summary_.is_opaque; ++runs_tried_) {
        const std::optional<LiveValues> results = expected_.run_with(
            noisy(expected_.model_as_it_was(), dataflow_, runs_tried_, strength));
        if (results && add_to_each(results->values, add)) ++runs_made_;
    }
}

void NoisyRuns::add_exact_run(const Values& exact) {
    add_to_each(exact, &TensorNoise::add_exact_run);
}

bool NoisyRuns::add_to_each(const Values& others,
                            const std::function<void(TensorNoise&, const Node&)>& add) {
    try {
        // The spreads need memory that PyTorch may be holding for the run that has just ended.
        if (tensors_.empty() && tensor_bytes(others) > much_memory_bytes)
            expected_.runner().release_cached_memory();
        for (const Node& node : expected_.results().values) {
            const Node* other = find_node(others, node.path);
            if (node.kind != Kind::tensor || other == nullptr) continue;
            const auto entry = tensors_.try_emplace(node.path, expected_.runner().device, node,
                                                    summary_.coarsest_rounding);
            add(entry.first->second, *other);
        }
        return true;
    } catch (const FaultError& error) {
        if (error.fault != Fault::out_of_memory) throw;
        expected_.runner().has_lacked_memory = true;
        return false;
    }
}

KnownNoise NoisyRuns::known() const {
    KnownNoise known{.is_measurable = runs_made_ > 0,
                     .is_for_other_inputs = expected_.call().family != Family::own};
    for (const auto& [path, noise] : tensors_) {
        known.levels[path] = noise.level();
        known.measured[path] = &noise;
    }
    return known;
}

SettledOutput NoisyRuns::settle(const Values& actual, const Values& expected) const {
    // The audit's guess of zeros has no memory, and has made no choice.
    const auto lacks_memory = [](const Node& node) {
        return node.kind == Kind::tensor && node.data == nullptr && node.layout.element_count() > 0;
    };
    if (!summary_.has_choices || std::ranges::any_of(actual, lacks_memory)) return {actual};
    Runner& runner = expected_.runner();
    Values wanted = expected;
    std::erase_if(wanted, [](const Node& node) { return node.kind != Kind::tensor; });
    const auto as_tensors = [&](const Values& values) {
        std::vector<python::Object> tensors;
        for (const Node& node : wanted)
            tensors.push_back(runner.bridge.materialize({*find_node(values, node.path)}));
        return python::make_tuple(tensors);
    };
    try {
        SettledOutput settled{actual};
        const std::vector<python::Object> answers =
            dataflow_.attr("choices")
                .attr("settle")(as_tensors(expected), as_tensors(actual))
                .items();
        for (size_t at = 0; at < wanted.size(); ++at) {
            const Node& tensor =
                settled.owners.emplace_back(runner.finish(answers.at(at).attr("tensor")))
                    .values.front();
            Node& node = *std::ranges::find(settled.values, wanted[at].path, &Node::path);
            node.layout = tensor.layout;
            node.data = tensor.data;
            settled.tied_elements += answers[at].attr("tied_elements").as<int64_t>();
            if (answers[at].attr("is_final").as<bool>()) settled.final_paths.push_back(node.path);
        }
        return settled;
    } catch (const python::Error&) {
        return {actual};  // the copies do not fit
    }
}

}  // namespace warpjudge
