#include "worker/roles/distribution_probe.hpp"

#include <fmt/format.h>

#include "worker/device/tensors.hpp"

namespace warpjudge {
namespace {

/// A number that Python returns may be random too, so only its type must agree.
Values without_numbers(Values values) {
    for (Node& node : values) {
        if (node.kind == Kind::real || node.kind == Kind::integer) node.text = "0";
    }
    return values;
}

void add_samples(Device& device, const Values& values, const Values& form,
                 std::map<std::string, SampledCalls>& samples) {
    for (const Node& wanted : form) {
        const Node& node = *find_node(values, wanted.path);
        if (node.kind == Kind::tensor) samples[node.path].push_back(sample_of(device, node));
        if (node.kind == Kind::real || node.kind == Kind::integer)
            samples[node.path].push_back({std::strtod(node.text.c_str(), nullptr)});
    }
}

void add_products(const Expectation& expected, Values results,
                  std::map<std::string, Series>& series) {
    Runner& runner = expected.runner();
    if (!runner.program.attr("has_gradients")().as<bool>()) return;
    std::erase_if(results, [](const Node& node) { return node.path.starts_with(inputs_root); });
    const auto products = runner.model
                              .attr("inner_products")(runner.prepare(expected.call()),
                                                      runner.bridge.materialize(results))
                              .as<std::map<std::string, std::pair<double, double>>>();
    const auto add = [](Sums& sums, const std::pair<double, double>& product) {
        sums.values.push_back(product.first);
        sums.terms_length = std::max(sums.terms_length, product.second);
    };
    for (const auto& [gradient, product] : products) {
        if (gradient.empty()) continue;
        add(series[gradient].first, products.at(""));
        add(series[gradient].second, product);
    }
}

}  // namespace

Comparison DistributionProbe::add(const Values& actual, const Expectation& expected,
                                  const Bound& bound) {
    const Values& form = expected.results().values;
    Comparison result;
    result.mismatch = find_mismatch(without_numbers(actual), without_numbers(form), bound);
    if (result.mismatch) return result;
    Device& device = expected.runner().device;
    add_samples(device, actual, form, samples_.candidate);
    add_products(expected, actual, samples_.candidates_products);
    Expect request{expected.call(), expected.traits()};
    for (size_t call = 0; call < reference_calls_per_sample && !samples_.shapes_vary; ++call) {
        request.call.seed = static_cast<uint32_t>(mix(expected.call().seed + ++samples_.calls));
        const Expectation other(expected.runner(), bound, request);
        const Values& values = other.results().values;
        samples_.shapes_vary =
            find_mismatch(without_numbers(values), without_numbers(form), bound).has_value();
        if (samples_.shapes_vary) break;
        add_samples(device, values, form, samples_.reference);
        add_products(expected, values, samples_.references_products);
    }
    return result;
}

std::optional<std::string> DistributionProbe::find_difference(const Expectation& expected,
                                                              const Bound& bound) {
    const Samples all = std::exchange(samples_, {});
    if (all.shapes_vary)
        return "the reference's shapes change with its seed, so it must draw the same numbers";
    const Values& form = expected.results().values;
    for (const auto& [path, samples] : all.candidate) {
        const Node& node = *find_node(form, path);
        const bool is_whole =
            node.kind == Kind::tensor ? !view_of(node).is_floating() : node.kind == Kind::integer;
        const double tolerance =
            is_whole ? 0 : std::max(tolerance_of(bound), assumed_tolerance(node.layout.dtype));
        if (const auto difference = compare_distributions(samples, all.reference.at(path),
                                                          tolerance, node.layout.shape))
            return fmt::format("in {}, {}", full_path(path), *difference);
    }
    for (const auto& [gradient, series] : all.candidates_products) {
        if (!lacks_correlation(series, all.references_products.at(gradient))) continue;
        return fmt::format(
            "{} does not follow the output from one seed to the next, as if the backward pass drew "
            "other numbers than the forward pass",
            gradient);
    }
    return std::nullopt;
}

}  // namespace warpjudge
