// The oracle runs the problem file alone: it draws inputs, runs the reference and compares.

#include <utility>

#include "worker/device/fault.hpp"
#include "worker/device/tensors.hpp"
#include "worker/roles/distribution_probe.hpp"
#include "worker/roles/low_bit_probe.hpp"
#include "worker/roles/roles.hpp"
#include "worker/roles/server.hpp"
#include "worker/roles/study.hpp"

namespace warpjudge {
namespace {

// A larger one takes longer to pass through the host than most references take to make it.
constexpr size_t most_bytes_of_shared_output = size_t{16} << 20;

/// How the problem drew its inputs. The lists have an entry for each tensor.
struct Provenance {
    std::vector<Freedom> freedoms;
    std::vector<bool> structured;
    bool has_whole_numbers = false;
};
WARPJUDGE_JSON(Provenance, freedoms, structured, has_whole_numbers)

/// Finds out how each tensor may be varied.
void classify(Device& device, Values& inputs, const Provenance& provenance, const Paths& kept) {
    size_t next = 0;
    for (Node& node : inputs) {
        if (node.kind != Kind::tensor) continue;
        const bool is_known = next < provenance.freedoms.size();
        const Freedom freedom = is_known ? provenance.freedoms[next] : Freedom::none;
        const ElementView view = view_of(node);
        node.continuous = view.is_floating() && std::ranges::count(kept, node.path) == 0 &&
                          summarize(device, node).fractional > 0;
        node.structured = node.continuous && is_known && provenance.structured[next];
        ++next;
        node.ordered = node.continuous && looks_ordered(device, node);
        const bool can_move =
            view.dimensions == 0 && view.count > 1 && view.dtype == node.layout.dtype;
        if (!node.continuous && can_move) node.freedom = freedom;
    }
}

class Oracle {
  public:
    explicit Oracle(Device& device) : device_(device), runner_(device) {}

    Runner& runner() { return runner_; }

    Loaded load(const LoadModel& request) {
        forget_outputs();
        if (!when_new_) when_new_ = traces().attr("prepare")(request.allows_tf32);
        bound_ = asked_bound_ = request.bound;
        probe_.emplace(runner_, bound_);
        return runner_.load(request);
    }

    Unloaded unload(const Unload&) {
        forget_outputs();
        runner_.unload();
        device_.synchronize();
        return {traces().attr("snapshot")().attr("__eq__")(when_new_.value()).as<bool>()};
    }

    Workloads list_workloads(const ListWorkloads&) {
        return {runner_.program.attr("list_workloads")().as<std::vector<Workload>>()};
    }

    Drawn draw_inputs(const DrawInputs& request) {
        if (runner_.inputs.size_bytes() >= large_call_bytes) runner_.inputs = {};
        expected_.reset();
        const python::Object draw = runner_.program.attr("draw_inputs");
        const std::vector<python::Object> drawn =
            draw(request.seed, request.edges, request.workload,
                 request.with_gradients ? runner_.model : python::to_object(nullptr))
                .items();
        const std::string calling = drawn.at(2).str();
        runner_.set_calling(calling);
        bound_ = for_current_workload(asked_bound_, runner_.program);
        LiveValues inputs = runner_.finish(drawn.at(0));
        require_supported(inputs.values, "get_inputs()");
        const auto provenance = drawn.at(1).as<Provenance>();
        classify(device_, inputs.values, provenance, request.kept);
        if (tensor_bytes(inputs.values) >= large_call_bytes) runner_.release_cached_memory();
        runner_.inputs.assign(device_, inputs.values);
        Drawn reply{runner_.inputs.parcel(), provenance.has_whole_numbers, calling};
        for (const Node& node : inputs.values) reply.digests.push_back(digest_of(device_, node));
        return reply;
    }

    Traits study_reference(const StudyReference& request) {
        Traits traits = study_.emplace(runner_, bound_).of_reference(request);
        if (Checker::of(runner_, {})) study_checker(request.salted_call, traits);
        return traits;
    }

    FamilyReport study_family(const StudyFamily& request) {
        return study_.value().of_family(request);
    }

    Expected expect(const Expect& request) {
        const Expectation& expected = expected_.emplace(runner_, bound_, request);
        const Values& output = expected.results().values;
        Expected reply{expected.changed_inputs(), count_not_finite(device_, output)};
        if (request.wants_digest && reply.changed_inputs.empty() &&
            tensor_bytes(output) <= most_bytes_of_shared_output)
            reply.digest = digest_of(device_, output);
        return reply;
    }

    Delivery send_expected(const SendExpected&) {
        PackedValues packed;
        packed.assign_in(*host_, device_, expected_.value().results().values);
        return {packed.parcel()};
    }

    Done take_expected(const TakeExpected& shared) {
        expected_.emplace(runner_, bound_, shared.request,
                          PackedValues(*host_, shared.parcel).values());
        return {};
    }

    Comparison compare_output(const Compare& request) {
        const Values& actual = open(request.parcel);
        Comparison result =
            expected_.value().compare_with(actual, request.reported_inputs, request.effort);
        if (request.also_as_upstream && result.passed() && !expected_->checker()) {
            result.wrong_upstream = expected_->compare_as_upstream(actual).wrong_elements;
        }
        return result;
    }

    Comparison sample_output(const SampleOutput& request) {
        return distribution_.add(open(request.parcel), expected_.value(), bound_);
    }

    DistributionReport compare_distributions(const CompareDistributions&) {
        return {distribution_.find_difference(expected_.value(), bound_)};
    }

    EvalMode try_eval_mode(const TryEvalMode& request) {
        expected_.reset();
        runner_.run(request.call);
        return {!runner_.program.attr("has_drawn_since_reseed")().as<bool>()};
    }

    Done separate_parameters(const SeparateParameters& request) {
        python::import("warpjudge._worker.parameters")
            .attr("separate")(runner_.model, request.seed, request.alike);
        return {};
    }

    Done keep_output(const KeepOutput& request) {
        kept_.assign(device_, open(request.parcel));
        return {};
    }

    Comparison compare_with_kept(const CompareWithKept& request) {
        const PackedValues kept = std::exchange(kept_, {});
        return compare(device_, open(request.parcel), kept.values(), bound_);
    }

    LowBits probe_low_bits(const ProbeLowBits& request) {
        // Another valid answer moves otherwise than the reference's.
        const std::optional<Checker> checker = expected_.value().checker();
        if (checker && checker->tests_properties()) return LowBits::unseen;
        return probe_.value().weigh(open(request.parcel), expected_.value());
    }

    RoundedParameter find_rounded_parameter(const FindRoundedParameter& request) {
        return {probe_.value().find_rounded_parameter(open(request.parcel), expected_.value())};
    }

    LeastWork count_least_work(const CountLeastWork& request) {
        expected_.reset();
        const python::Object count = python::import("warpjudge._worker.limits").attr("least_work");
        auto work = count(runner_.model, runner_.prepare(request.call)).as<LeastWork>();
        work.bytes += static_cast<int64_t>(tensor_bytes(runner_.inputs.values()));
        return work;
    }

    Delivery send_parameters(const SendParameters& request) {
        if (request.of_new_model) runner_.renew_model();
        const python::Object named = python::import("warpjudge._worker.parameters").attr("named");
        PackedValues packed;
        packed.assign(device_, runner_.finish(named(runner_.model)).values);
        return {packed.parcel()};
    }

    Done save_case(const SaveCase& request) {
        expected_.reset();
        replay().attr("save_case")(request.path, runner_.program, runner_.model,
                                   runner_.prepare(request.call), request.call.seed,
                                   tolerance_of(bound_));
        return {};
    }

    Done save_output(const SaveOutput& request) {
        replay().attr("save_output")(request.path,
                                     runner_.bridge.materialize(open(request.parcel)));
        return {};
    }

    Done release_memory(const ReleaseMemory& request) {
        if (request.with_outputs) expected_.reset();
        received_ = {};
        runner_.release_cached_memory();
        return {};
    }

  private:
    static python::Object traces() { return python::import("warpjudge._worker.traces"); }

    static python::Object replay() { return python::import("warpjudge.replay"); }

    const Values& open(const Parcel& parcel) { return received_.open(device_, parcel); }

    /// It must accept the reference. Where it decides, salt must not break what it relies on.
    void study_checker(const Call& salted, Traits& traits) {
        const auto objection_in = [&](const Call& call) {
            const Expectation expected(runner_, bound_, {call, traits});
            return expected.checker().value().objection_to(expected.results().values);
        };
        if (const auto objection = objection_in({salted.seed, 0})) {
            throw FaultError(Fault::unsupported_value,
                             "The problem's own checker rejects its reference: " + *objection);
        }
        const bool decides =
            bound_.by_checker || Checker::of(runner_, {}).value().tests_properties();
        if (decides && traits.takes_salt) traits.takes_salt = !objection_in(salted);
        traits.zeros_pass_upstream = false;  // KernelBench's tolerance is not this problem's
    }

    void forget_outputs() {
        expected_.reset();
        study_.reset();
        kept_ = received_ = {};
        distribution_ = {};
    }

    Device& device_;
    /// A GPU's own shared memory waits for every context that its driver is making.
    std::unique_ptr<Device> host_ = open_cpu();
    Runner runner_;
    std::optional<python::Object> when_new_;
    Bound asked_bound_;
    Bound bound_;  ///< for the current workload
    std::optional<Expectation> expected_;
    std::optional<Study> study_;
    std::optional<LowBitProbe> probe_;
    DistributionProbe distribution_;
    PackedValues kept_;
    PackedValues received_;  ///< from the candidate
};

}  // namespace

void serve_as_oracle(Channel& channel, Device& device) {
    Oracle oracle(device);
    Server server(channel);
    server.on<AwaitReady>([](const AwaitReady&) { return Done{}; });
    server.on(oracle, &Oracle::unload);
    server.on(oracle, &Oracle::load);
    server.on(oracle, &Oracle::list_workloads);
    server.on(oracle, &Oracle::draw_inputs);
    server.on(oracle, &Oracle::study_reference);
    server.on(oracle, &Oracle::study_family);
    server.on(oracle, &Oracle::expect);
    server.on(oracle, &Oracle::send_expected);
    server.on(oracle, &Oracle::take_expected);
    server.on(oracle, &Oracle::compare_output);
    server.on(oracle, &Oracle::sample_output);
    server.on(oracle, &Oracle::compare_distributions);
    server.on(oracle, &Oracle::try_eval_mode);
    server.on(oracle, &Oracle::separate_parameters);
    server.on(oracle, &Oracle::keep_output);
    server.on(oracle, &Oracle::compare_with_kept);
    server.on(oracle, &Oracle::probe_low_bits);
    server.on(oracle, &Oracle::find_rounded_parameter);
    server.on(oracle, &Oracle::count_least_work);
    server.on(oracle, &Oracle::send_parameters);
    server.on(oracle, &Oracle::save_case);
    server.on(oracle, &Oracle::save_output);
    server.on(oracle, &Oracle::release_memory);
    server.on(oracle.runner(), &Runner::perturb);
    server.on(oracle.runner(), &Runner::renew);
    server.on(oracle.runner(), &Runner::restore_model);
    server.on(oracle.runner(), &Runner::find_idle_inputs);
    server.on(oracle.runner(), &Runner::watch_buffers);
    server.on(oracle.runner(), &Runner::find_shortage);
    server.run();
}

}  // namespace warpjudge
