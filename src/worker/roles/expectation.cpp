#include "worker/roles/expectation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.hpp"
#include "worker/device/fault.hpp"

namespace warpjudge {
namespace {

constexpr size_t fewest_noisy_runs = 2;
constexpr size_t usual_noisy_runs = 8;
constexpr size_t most_noisy_runs = 32;

// The last runs are left out if the others have taken this long.
constexpr double patience_s = 3;

python::Object copy_of(const python::Object& model) {
    return python::import("copy").attr("deepcopy")(model);
}

/// More noisy runs can excuse the few elements that earlier ones happened not to move, but not
/// this.
bool is_mostly_wrong(const Comparison& comparison) {
    constexpr int64_t fewest_elements = 1000;
    return comparison.elements >= fewest_elements &&
           2 * comparison.wrong_elements > comparison.elements;
}

/// Keeps the sizes of the errors, and takes back the judgement on them.
Comparison excused(const Comparison& ours) {
    Comparison result;
    result.elements = ours.elements;
    result.errors = ours.errors;
    result.relative_error = ours.relative_error;
    result.excused_elements = ours.wrong_elements;
    if (ours.passed()) result.worst = ours.worst;
    return result;
}

}  // namespace

void require_supported(const Values& values, const char* name) {
    for (const Node& node : values) {
        if (node.kind != Kind::foreign) continue;
        throw FaultError(Fault::unsupported_value,
                         fmt::format("{}{} is {}", name, node.path, node.describe()));
    }
}

bool is_the_machines(const python::Error& error) {
    const python::Object failures = python::import("warpjudge._worker.failures");
    const Fault fault = failures.attr("describe")(error.exception).as<Failure>().fault;
    return fault == Fault::out_of_memory || fault == Fault::device_fault;
}

Bound for_current_workload(Bound bound, const python::Object& program) {
    if (!bound.matching) return bound;
    Json matching = *bound.matching;
    matching.update(program.attr("tolerances")(bound.matching->is_flashinfers).as<Json>());
    bound.matching = matching.get<Matching>();
    return bound;
}

Expectation::Expectation(Runner& runner, const Bound& bound, Expect request)
    : runner_(runner), bound_(bound), request_(std::move(request)) {
    const python::Object arguments = runner.prepare(call());
    try {
        if (!traits().repeatable && traits().renewable) state_before_ = copy_of(runner.model);
    } catch (const python::Error&) {
        state_before_.reset();  // it holds something that cannot be copied
    }
    const InputWatch watch(runner, arguments);
    const python::Object model =
        traits().leaves_unwritten
            ? python::import("warpjudge._worker.dataflow").attr("with_zeroed_memory")(runner.model)
            : runner.model;
    results_ = runner.finish(model.apply(arguments));
    require_supported(results_.values, "The reference's output");
    changed_inputs_ = watch.changed();
    runner.append_inputs(results_, arguments, changed_inputs_);
    if (!traits().reuses_output) return;
    results_copy_.assign(runner.device, results_.values);
    results_.values = results_copy_.values();
}

Expectation::Expectation(Runner& runner, const Bound& bound, Expect request, const Values& output)
    : runner_(runner), bound_(bound), request_(std::move(request)) {
    for (Node node : output) {
        python::Object owner;
        if (node.kind == Kind::tensor) {
            const LiveValues copy = runner.finish(runner.bridge.materialize({node}));
            node.data = copy.values.front().data;
            owner = copy.owners.front();
        }
        results_.add(std::move(node), std::move(owner));
    }
}

Values Expectation::results_among(const Paths& reported_inputs) const {
    Values expected = results_.values;
    std::erase_if(expected, [&](const Node& node) {
        return node.path.starts_with(inputs_root) &&
               std::ranges::count(reported_inputs, node.path.substr(inputs_root.size())) == 0;
    });
    return expected;
}

Comparison Expectation::compare_with(const Values& actual, const Paths& reported_inputs,
                                     Effort effort) {
    const Values expected = results_among(reported_inputs);
    const std::optional<Checker> theirs = checker();
    if (!theirs || !Checker::can_read(actual, expected))
        return compare_by_bound(actual, expected, effort);
    // Its tolerances were chosen for the problem's own inputs. On others it is asked only where our
    // bound has no say, and believed only if it accepts the reference there.
    const bool is_as_drawn = call().salt == 0 && call().family == Family::own;
    const auto has_no_say = [&] {
        return !is_as_drawn && !bound_.by_checker && theirs->compares_with_reference();
    };
    if (has_no_say()) return compare_by_bound(actual, expected, effort);
    std::optional<std::string> objection = theirs->objection_to(actual);
    if (objection && !is_as_drawn && (theirs->objection_to(expected) || has_no_say()))
        objection.reset();

    const bool decides = bound_.by_checker || theirs->tests_properties();
    const Comparison ours = compare_by_bound(actual, expected, decides ? Effort::none : effort);
    Comparison result = decides ? excused(ours) : ours;
    result.objection = objection;
    // Every failure has a worst element, if only an empty one.
    if (objection && !result.worst) result.worst = ours.worst.value_or(WorstElement());
    return result;
}

Comparison Expectation::compare_by_bound(const Values& actual, const Values& expected,
                                         Effort effort) {
    const KnownNoise audited{.is_measurable = traits().has_measurable_noise && can_run_again(),
                             .levels = traits().noise,
                             .is_for_other_inputs = call().family != Family::own};
    Comparison result = compare(runner_.device, actual, expected, bound_, audited);
    if (!result.has_wrong_values() || effort == Effort::none) return result;
    if (effort == Effort::some && is_mostly_wrong(result)) return result;
    if (bound_.as_upstream || !can_run_again())
        return compare_and_explain(runner_.device, actual, expected, bound_, audited);
    return compare_by_own_noise(actual, expected, effort);
}

Comparison Expectation::compare_by_own_noise(const Values& actual, const Values& expected,
                                             Effort effort) {
    const Stopwatch measuring;
    NoisyRuns& noise = noisy_runs();
    const SettledOutput settled = noise.settle(actual, expected);
    const auto compare_after = [&](size_t runs, bool is_last) {
        noise.extend_to(runs);
        KnownNoise known = noise.known();
        for (const std::string& path : settled.final_paths) known.measured.erase(path);
        Comparison result =
            is_last ? compare_and_explain(runner_.device, settled.values, expected, bound_, known)
                    : compare(runner_.device, settled.values, expected, bound_, known);
        result.tied_elements = settled.tied_elements;
        result.used_float64 = float64_.has_value();
        return result;
    };
    Comparison result = compare_after(fewest_noisy_runs, false);
    if (result.passed() || effort == Effort::least) return result;
    if (const LiveValues* exact = in_float64()) noise.add_exact_run(exact->values);
    result = compare_after(usual_noisy_runs, effort == Effort::some);
    if (result.passed() || effort == Effort::some) return result;
    const bool goes_on = measuring.elapsed_s() < patience_s && !is_mostly_wrong(result);
    return compare_after(goes_on ? most_noisy_runs : usual_noisy_runs, true);
}

Comparison Expectation::compare_as_upstream(const Values& actual) const {
    Bound upstream(bound_.precision);
    upstream.as_upstream = true;
    return compare(runner_.device, actual, results_among({}), upstream);
}

const LiveValues* Expectation::in_float64() {
    if (!std::exchange(tried_float64_, true) && traits().allows_float64)
        float64_ = run_with(runner_.program.attr("in_float64")(model_as_it_was()));
    return float64_ ? &*float64_ : nullptr;
}

NoisyRuns& Expectation::noisy_runs() {
    return noisy_runs_ ? *noisy_runs_ : noisy_runs_.emplace(*this);
}

python::Object Expectation::model_as_it_was() const {
    return state_before_ ? copy_of(*state_before_) : runner_.model;
}

std::optional<LiveValues> Expectation::run_with(const python::Object& model) const {
    try {
        const std::vector<python::Object> pair = model.apply(runner_.prepare(call())).items();
        LiveValues results = runner_.finish(pair.at(0));
        runner_.append_inputs(results, pair.at(1), changed_inputs_);
        return results;
    } catch (const python::Error&) {
        return std::nullopt;  // it does not fit, names a dtype, or checks its own values
    }
}

}  // namespace warpjudge
