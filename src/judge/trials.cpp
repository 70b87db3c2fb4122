#include "judge/trials.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"

namespace warpjudge {
namespace {

constexpr size_t drawn_trials = 5;

Finding finding_for(const Comparison& comparison, const Contest& contest, size_t trial,
                    const Call& call) {
    const std::string inputs = fmt::to_string(fmt::join(describe_inputs(contest.inputs), ", "));
    const std::string message =
        fmt::format("In trial {}, on ({}){}, {}", trial + 1, shorten(inputs, 200),
                    call.salt != 0 ? " with its values varied" : "", describe_failure(comparison));
    if (comparison.mismatch) return {codes::output_mismatch, message};
    if (!contest.traits.random) return {codes::wrong_values, message};
    return {
        codes::random_reference,
        "The reference draws random numbers, so it cannot judge a candidate that draws others. " +
            message};
}

void run_trial(Contest& contest, Verdict& verdict, const Call& call) {
    if (!verdict.correctness) verdict.correctness.emplace();
    Correctness& correctness = *verdict.correctness;
    contest.oracle.ask(Expect{call});
    const size_t trial = correctness.trials++;
    contest.candidate.ask(TakeInputs{contest.inputs});
    const Parcel output = contest.candidate.ask(RunTrial{call}).parcel;
    contest.candidate.worker.freeze();
    contest.output_bytes = tensor_bytes(output.values);

    const Comparison comparison = contest.oracle.ask(Compare{output});
    correctness.overall.merge(comparison);
    if (comparison.passed()) {
        ++correctness.trials_passed;
    } else {
        verdict.add(finding_for(comparison, contest, trial, call));
    }
    check_earlier_outputs(contest, verdict);
    if (verdict.status() != Status::accepted) return;

    // The two processes are timed against each other, so they get the same past. Without it their
    // allocations and code lie differently, which is worth 4% of a 2 µs kernel and nothing of a
    // large one.
    contest.reference.ask(TakeInputs{contest.inputs});
    const size_t bytes = tensor_bytes(contest.inputs.values) + contest.output_bytes;
    if (bytes < small_call_bytes) contest.reference.ask(RunTrial{call});
}

}  // namespace

void run_trials(Contest& contest, Verdict& verdict) {
    for (size_t trial = 0; trial < drawn_trials; ++trial) {
        if (trial > 0) {  // the first are those of the audit
            contest.inputs =
                contest.oracle.ask(DrawInputs{contest.seeds.derive("inputs", trial)}).parcel;
        }
        run_trial(contest, verdict, {.seed = contest.seeds.derive("forward", trial), .salt = 0});
    }
    // Even where shapes vary, one is seen twice, for whatever a candidate keeps for each shape.
    contest.salting_if_possible([&] { run_trial(contest, verdict, contest.fresh_call()); });
}

void check_earlier_outputs(Contest& contest, Verdict& verdict) {
    if (contest.traits.reuses_output) return;
    if (const auto path = contest.candidate.ask(FindOverwritten{}).path) {
        verdict.add(
            {codes::output_overwritten,
             fmt::format("A later call overwrote the output{} that an earlier call had returned.",
                         shorten(*path, 100))});
    }
}

std::string describe_failure(const Comparison& comparison) {
    if (comparison.mismatch) return *comparison.mismatch + ".";
    const WorstElement& worst = comparison.worst.value();
    return fmt::format(
        "{} of {} {} wrong. The worst is {}: {} instead of {}, where the error may be {:.2g}.",
        comparison.wrong_elements, count_of(comparison.elements, "element"),
        comparison.wrong_elements == 1 ? "is" : "are", worst.place(), worst.actual, worst.expected,
        worst.allowed_error);
}

std::vector<std::string> describe_inputs(const Parcel& inputs) {
    std::vector<std::string> leaves;
    for (const Node& node : inputs.values) {
        if (!node.path.empty() && node.children == 0) leaves.push_back(node.describe());
    }
    return leaves;
}

}  // namespace warpjudge
