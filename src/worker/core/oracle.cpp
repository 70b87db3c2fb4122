// The oracle runs the problem file alone: it draws inputs, runs the reference and compares.

#include <fmt/format.h>

#include <algorithm>

#include "worker/core/compare.hpp"
#include "worker/core/fault.hpp"
#include "worker/core/roles.hpp"
#include "worker/core/runner.hpp"
#include "worker/core/server.hpp"

namespace warpjudge {
namespace {

void require_supported(const Values& values, const char* name) {
    for (const Node& node : values) {
        if (node.kind != Kind::foreign) continue;
        throw FaultError(Fault::unsupported_value,
                         fmt::format("{}{} is {}", name, node.path, node.describe()));
    }
}

class Oracle {
  public:
    explicit Oracle(Device& device) : device_(device), runner_(device) {}

    Done load(const LoadModel& request) {
        precision_ = request.precision;
        runner_.load(request);
        return {};
    }

    Unloaded unload(const Unload&) {
        expected_ = {};
        runner_.inputs = {};
        runner_.model = {};
        runner_.program = {};
        python::import("warpjudge._worker.program").attr("unload")(device_.is_gpu());
        device_.synchronize();
        return {snapshot().attr("__eq__")(when_new_).as<bool>()};
    }

    Delivery draw_inputs(const DrawInputs& request) {
        runner_.inputs = {};  // contestants may still map the old memory, so it is not reused
        expected_ = {};
        runner_.inputs.assign(device_, mark_continuous(draw(request.seed)).values);
        release_cached_memory();
        return {runner_.inputs.parcel()};
    }

    Traits audit(const Audit& request) {
        const Call plain{request.salted_call.seed, 0};
        Traits traits;
        HeldOutputs held(device_);
        PackedValues first;
        const LiveValues output = run_reference(plain);
        const bool drew_at_first = has_drawn();  // as a lazy module does, for its parameters
        first.assign(device_, output.values);
        held.hold(output);

        const Comparison second = run_and_compare(plain, first);
        traits.random = has_drawn();
        traits.takes_salt = survives_salt(request.salted_call, count_not_finite(first.values()));
        traits.reuses_output = held.find_overwritten().has_value();
        // A small change is rounding, as from atomics, if a new model shows one too. If not, it is
        // state, which drifts further with every call.
        const auto changes_in_a_new_model = [&] {
            renew_model();
            return run_and_compare(plain, first).errors.max_abs > 0;
        };
        traits.repeatable =
            second.passed() && (second.errors.max_abs == 0 || changes_in_a_new_model());
        // In float64, a random or stateful reference would compute something else.
        may_use_float64_ = traits.repeatable && !traits.random && !drew_at_first;
        renew_model();
        return traits;
    }

    Done expect(const Expect& request) {
        call_ = request.call;
        expected_ = {};
        expected_ = run_reference(call_);
        release_cached_memory();
        return {};
    }

    Comparison compare_output(const Compare& request) {
        const PackedValues actual(device_, request.parcel);
        Comparison result = compare(device_, actual.values(), expected_.values, precision_);
        if (result.wrong_elements == 0 || !may_use_float64_) return result;
        const std::optional<LiveValues> precise = run_in_float64();
        if (!precise) return result;
        return compare(device_, actual.values(), expected_.values, precision_, &precise->values);
    }

  private:
    static python::Object snapshot() {
        return python::import("warpjudge._worker.traces").attr("snapshot")();
    }

    LiveValues draw(uint64_t seed) {
        LiveValues inputs = runner_.finish(runner_.program.attr("draw_inputs")(seed));
        require_supported(inputs.values, "get_inputs()");
        return inputs;
    }

    LiveValues mark_continuous(LiveValues inputs) {
        for (Node& node : inputs.values) {
            node.continuous = node.kind == Kind::tensor && summarize(device_, node).fractional > 0;
        }
        return inputs;
    }

    LiveValues run_reference(const Call& call) {
        LiveValues output = runner_.run(call);
        require_supported(output.values, "The reference's output");
        if (output.values.front().kind == Kind::none) {
            throw FaultError(Fault::unsupported_value,
                             "The reference returns None, so there is nothing to compare");
        }
        return output;
    }

    Comparison run_and_compare(const Call& call, const PackedValues& earlier) {
        return compare(device_, run_reference(call).values, earlier.values(), precision_);
    }

    bool has_drawn() { return runner_.program.attr("has_drawn_since_reseed")().as<bool>(); }

    void renew_model() {
        runner_.model = {};
        runner_.model = runner_.program.attr("build_model")();
    }

    int64_t count_not_finite(const Values& values) {
        int64_t count = 0;
        for (const Node& node : values) {
            if (node.kind == Kind::tensor) count += summarize(device_, node).not_finite;
        }
        return count;
    }

    bool survives_salt(const Call& call, int64_t usual_not_finite) {
        const Values& inputs = runner_.inputs.values();
        if (std::none_of(inputs.begin(), inputs.end(),
                         [](const Node& n) { return n.continuous; })) {
            return false;
        }
        try {
            return count_not_finite(run_reference(call).values) <= usual_not_finite;
        } catch (const python::Error&) {
            return false;  // it needs some property that salting breaks, as Cholesky does
        }
    }

    std::optional<LiveValues> run_in_float64() {
        try {
            const python::Object model = runner_.program.attr("build_float64_model")();
            return runner_.finish(model.apply(runner_.prepare(call_)));
        } catch (const python::Error&) {
            return std::nullopt;  // it does not fit, or the reference names a dtype
        }
    }

    void release_cached_memory() {
        if (!device_.is_gpu() || runner_.inputs.size_bytes() < large_input_bytes) return;
        python::import("torch.cuda").attr("empty_cache")();
    }

    Device& device_;
    Runner runner_;
    python::Object when_new_ = snapshot();
    DType precision_ = DType::float32;
    bool may_use_float64_ = false;
    Call call_;
    LiveValues expected_;
};

}  // namespace

void serve_as_oracle(Channel& channel, Device& device) {
    Oracle oracle(device);
    Server server(channel);
    server.on<AwaitReady>([](const AwaitReady&) { return Done{}; });
    server.on(oracle, &Oracle::unload);
    server.on(oracle, &Oracle::load);
    server.on(oracle, &Oracle::draw_inputs);
    server.on(oracle, &Oracle::audit);
    server.on(oracle, &Oracle::expect);
    server.on(oracle, &Oracle::compare_output);
    server.run();
}

}  // namespace warpjudge
