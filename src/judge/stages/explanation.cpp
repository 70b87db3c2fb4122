#include "judge/stages/explanation.hpp"

#include <fmt/format.h>

#include "judge/stages/probes.hpp"

namespace warpjudge {
namespace {

constexpr double most_error_of_a_narrow_type = 0.02;
constexpr size_t most_inputs_asked_about = 8;

/// Null unless it is the verdict's first error.
Finding* first_error(Verdict& verdict, const Code& code) {
    return verdict.error().is(code) ? &verdict.findings.front() : nullptr;
}

/// The verdict stands whatever a worker raises meanwhile.
void ignoring_exceptions(const std::function<void()>& step) {
    try {
        step();
    } catch (const WorkerError& error) {
        if (error.failure.fault != Fault::exception) throw;
    }
}

}  // namespace

void name_narrowing(Session& session, Verdict& verdict, const Code& code) {
    Finding* finding = first_error(verdict, code);
    const Comparison& all = session.current().all_trials;
    if (finding == nullptr || all.relative_error > most_error_of_a_narrow_type ||
        all.not_finite > 0)
        return;
    Verdict probed;
    ignoring_exceptions([&] {
        probe_low_bits(session, probed);
        if (probed.is_accepted()) probe_rounded_parameters(session, probed);
    });
    if (!probed.is_accepted()) *finding = probed.error();
}

void name_idle_inputs(Session& session, Verdict& verdict) {
    Finding* finding = first_error(verdict, codes::wrong_values);
    if (finding == nullptr || !session.traits().takes_salt || !session.compares_any_call()) return;
    Paths inputs;
    for (const Node& node : session.inputs()) {
        if (node.takes_salt() && inputs.size() < most_inputs_asked_about)
            inputs.push_back(node.path);
    }
    const Call call = session.fresh_call();
    ignoring_exceptions([&] {
        const Paths reference = session.ask(Role::oracle, FindIdleInputs{call, inputs}).paths;
        std::erase_if(inputs, [&](const std::string& path) {
            return std::ranges::count(reference, path) > 0;
        });
        const Paths idle = session.ask(Role::candidate, FindIdleInputs{call, inputs}).paths;
        std::erase_if(inputs,
                      [&](const std::string& path) { return std::ranges::count(idle, path) == 0; });
        if (inputs.empty()) return;
        for (std::string& path : inputs) path = input_name(path);
        finding->message += fmt::format(
            " Other values in {} have no effect on the candidate's output.", list_in_words(inputs));
        finding->fix = "Read that input, and use it as the reference does.";
    });
}

}  // namespace warpjudge
