#include "worker/roles/replay.hpp"

#include <algorithm>

#include "worker/roles/expectation.hpp"
#include "worker/roles/roles.hpp"

namespace warpjudge {

python::Object replay_trial(const python::Object& arguments) {
    const std::vector<python::Object> given = arguments.items();
    const Json trial = Json::parse(given.at(3).str());
    Bound bound(trial.at("precision").get<DType>());
    trial.at("tolerance").get_to(bound.tolerance);
    bound.as_upstream = trial.at("as_upstream");
    bound.by_checker = trial.at("by_checker");
    trial.at("matching").get_to(bound.matching);
    bound = for_current_workload(bound, given.at(0));
    // No input is marked as continuous here, so the family widens the bound and changes no input.
    Call call;
    trial.at("seed").get_to(call.seed);
    trial.at("family").get_to(call.family);
    trial.at("in_eval_mode").get_to(call.in_eval_mode);
    Traits traits{.renewable = true, .reuses_output = true, .has_measurable_noise = true};
    trial.at("may_run_again").get_to(traits.repeatable);
    trial.at("allows_float64").get_to(traits.allows_float64);
    trial.at("leaves_unwritten").get_to(traits.leaves_unwritten);
    trial.at("noise_strength").get_to(traits.noise_strength);

    const std::unique_ptr<Device> device = open_device(trial.at("on_gpu"));
    Runner runner(*device);
    runner.program = given.at(0);
    runner.model = given.at(1);
    runner.inputs.assign(*device, runner.finish(given.at(2)).values);
    // The reference runs before the candidate is loaded, which could change PyTorch's settings.
    Expectation expected(runner, bound, {call, traits});

    const python::Object candidate = given.at(4)();
    // KernelBench's two calls draw different numbers.
    if (bound.as_upstream && !bound.matching) call.seed ^= 1;
    runner.model = candidate;
    const python::Object inputs = runner.prepare(call);
    runner.model = given.at(1);
    const InputWatch watch(runner, inputs);
    LiveValues actual = runner.finish(candidate.apply(inputs));
    const Paths& may_change = expected.changed_inputs();
    const Paths compared = bound.as_upstream ? Paths() : may_change;
    runner.append_inputs(actual, inputs, compared);

    std::vector<std::string> faults;
    const Comparison comparison = expected.compare_with(actual.values, compared, Effort::most);
    if (!comparison.passed())
        faults.push_back("The output differs: " + comparison.describe_failure());
    for (const std::string& path : watch.changed()) {
        if (bound.as_upstream || std::ranges::count(may_change, path) > 0) continue;
        faults.push_back("It changed inputs" + path + ", which the reference leaves alone.");
    }
    return python::to_object(faults);
}

}  // namespace warpjudge
