#include "worker/roles/study.hpp"

#include <algorithm>

#include "worker/device/fault.hpp"
#include "worker/device/tensors.hpp"
#include "worker/roles/held_outputs.hpp"

namespace warpjudge {
namespace {

// More than the half that a ReLU leaves at zero.
constexpr double underflowing_share = 0.75;
constexpr double negligible_share_of_rms = 1e-3;

// Fewer elements than this say little about the noise of another call.
constexpr int64_t fewest_typical_elements = 64;

constexpr size_t rounds_that_prove_state = 4;

// Salt moves each input by about a tenth.
constexpr double faded_effect_of_salt = 1e-3;

// Float32's noise is hundreds of times its real rounding. Where a deep network amplifies that past
// this level, the noise is weakened, though not below the next two.
constexpr double widest_float32_noise = 0x1p-9;
constexpr double least_noise_strength = usual_noise_strength / 32;
constexpr double least_noise_strength_with_tf32 = usual_noise_strength / 4;
constexpr double ill_conditioned_float32_noise = 0.01;  // even when it is weakened

bool mostly_vanishes(const std::vector<double>& values) {
    const double rms = Sizes(values).rms;
    const auto negligible = std::ranges::count_if(
        values, [&](double value) { return fabs(value) <= negligible_share_of_rms * rms; });
    return static_cast<double>(negligible) >
           underflowing_share * static_cast<double>(values.size());
}

bool has_few_elements(const Node& node) {
    return node.kind == Kind::tensor && node.layout.element_count() < fewest_typical_elements;
}

}  // namespace

Traits Study::of_reference(const StudyReference& request) {
    const Call plain{request.salted_call.seed, 0};
    if (runner_.program.attr("amplify_weights")(request.weight_gain).as<bool>())
        runner_.renew_model();
    study_repetition(plain, request.salted_call);
    const DataflowSummary dataflow = follow(plain);
    traits_.is_narrow = dataflow.is_narrow;
    if (dataflow.leaves_unwritten && !dataflow.is_opaque) {
        traits_ = {.leaves_unwritten = true, .is_narrow = dataflow.is_narrow};
        runner_.renew_model();
        study_repetition(plain, request.salted_call);
    }
    if (traits_.renewable && !bound_.as_upstream) study_noise(plain, dataflow);

    const PeakMemory peak = runner_.measure_memory({plain});
    traits_.has_parameters = peak.parameter_bytes > 0;
    traits_.need_bytes = peak.need_bytes(runner_.inputs.values());
    return traits_;
}

void Study::keep_first_output(const Expectation& first) {
    Device& device = runner_.device;
    const bool may_be_in_place = !first.changed_inputs().empty() && !bound_.as_upstream;
    if (first.results().values.front().kind == Kind::none && !may_be_in_place) {
        throw FaultError(Fault::unsupported_value,
                         "The reference returns None, so there is nothing to compare");
    }
    first_.assign(device, first.results().values);
    const Values& values = first_.values();
    usual_not_finite_ = count_not_finite(device, values);
    traits_.zeros_pass_upstream =
        values.front().kind != Kind::none && first.compare_as_upstream(zeros_like(values)).passed();
    traits_.has_few_outputs = std::ranges::any_of(values, has_few_elements);
    traits_.underflows = std::ranges::any_of(values, [&](const Node& node) {
        return node.kind == Kind::tensor && node.layout.dtype <= DType::float64 &&
               mostly_vanishes(sample_of(device, node));
    });
}

void Study::study_repetition(const Call& plain, const Call& salted) {
    HeldOutputs held(runner_.device);
    const auto against_first = [&] {
        return compare(runner_.device, expect(plain).results().values, first_.values(),
                       bound_.precision);
    };
    const python::Object parameters = python::import("warpjudge._worker.parameters");
    traits_.has_related_parameters =
        !parameters.attr("related_ones")(runner_.model).items().empty();
    bool drew_at_first = false;  // as a lazy module does, for its parameters
    {
        const BufferWatch buffers(runner_);
        const Expectation first = expect(plain);
        drew_at_first = has_drawn();
        traits_.updates_buffers = !buffers.changed().empty();
        keep_first_output(first);
        held.hold(first.results());
    }
    const Comparison second = against_first();
    traits_.random = has_drawn();
    traits_.takes_salt =
        std::ranges::any_of(runner_.inputs.values(), &Node::takes_salt) && survives(salted);
    traits_.reuses_output = held.find_overwritten().path.has_value();
    held.release_all();
    traits_.repeatable = traits_.renewable = second.passed() && second.errors.max_abs == 0;
    // State changes the second call of every new model, and never the first. Rounding, as from
    // atomics, follows no such pattern, though it may by chance for a round or two.
    for (size_t round = 1; !traits_.repeatable && round <= rounds_that_prove_state; ++round) {
        runner_.renew_model();
        const Comparison anew = against_first();
        traits_.repeatable =
            second.passed() && (anew.errors.max_abs > 0 || against_first().errors.max_abs == 0);
        traits_.renewable = traits_.repeatable || anew.passed();
        if (!second.passed()) break;
    }
    // In float64, a random reference would compute something else.
    traits_.allows_float64 = traits_.renewable && !traits_.random && !drew_at_first;
}

DataflowSummary Study::follow(const Call& call) const {
    try {
        const python::Object dataflow =
            runner_.program.attr("follow")(runner_.model, runner_.prepare(call));
        return dataflow.attr("summary")().as<DataflowSummary>();
    } catch (const python::Error&) {
        return {};  // it runs, but not while it is watched
    }
}

void Study::study_noise(const Call& call, const DataflowSummary& dataflow) {
    const auto measure = [&] {
        Expectation expected = expect(call);
        expected.noisy_runs().extend_to(2);
        const KnownNoise known = expected.noisy_runs().known();
        traits_.has_measurable_noise = known.is_measurable;
        return known.levels;
    };
    NoiseLevels levels = measure();
    double widest = 0;
    for (const auto& [path, level] : levels) widest = std::max(widest, level.relative);
    const bool is_float32 = dataflow.coarsest_rounding <= rounding_of(DType::float32);
    if (!dataflow.is_narrow && widest > widest_float32_noise) {
        traits_.noise_strength =
            std::max(usual_noise_strength * widest_float32_noise / widest,
                     is_float32 ? least_noise_strength : least_noise_strength_with_tf32);
        levels = measure();
    }
    for (const auto& [path, level] : levels) {
        const Node* output = find_node(first_.values(), path);
        const bool is_wide_for_float32 =
            is_float32 && level.relative > ill_conditioned_float32_noise;
        is_ill_conditioned_ = is_ill_conditioned_ || level.is_overwhelming || is_wide_for_float32;
        if (!level.is_overwhelming && output != nullptr && !has_few_elements(*output))
            traits_.noise[path] = level;
    }
}

FamilyReport Study::of_family(const StudyFamily& request) {
    const bool is_own = request.call.family == Family::own;
    try {
        if (!traits_.repeatable) runner_.renew_model();
        Expectation expected = expect(request.call);
        const Values& results = expected.results().values;
        const int64_t not_finite = count_not_finite(runner_.device, results);
        FamilyReport report{.runs = is_own || not_finite <= usual_not_finite_,
                            .is_finite = not_finite == 0,
                            .ill_conditioned = is_ill_conditioned_};
        if (!report.runs || !request.tries_guesses) return report;
        const Effort effort =
            is_ill_conditioned_ || traits_.has_few_outputs ? Effort::least : Effort::none;
        report.zeros_pass =
            expected.compare_with(zeros_like(results), expected.changed_inputs(), effort).passed();
        const Comparison first =
            expected.compare_with(first_.values(), expected.changed_inputs(), effort);
        report.first_output_passes = first.passed();
        report.fades = !first.mismatch && first.relative_error < faded_effect_of_salt;
        return report;
    } catch (const python::Error& error) {
        if (is_own || is_the_machines(error)) throw;
        return {};
    }
}

bool Study::has_drawn() const {
    return runner_.program.attr("has_drawn_since_reseed")().as<bool>();
}

bool Study::survives(const Call& call) const {
    try {
        return count_not_finite(runner_.device, expect(call).results().values) <= usual_not_finite_;
    } catch (const python::Error& error) {
        if (is_the_machines(error)) throw;
        return false;  // it needs some property that salting breaks, as Cholesky does
    }
}

}  // namespace warpjudge
