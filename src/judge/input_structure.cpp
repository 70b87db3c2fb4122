#include "judge/input_structure.hpp"

#include <fmt/format.h>

#include "judge/stages/trials.hpp"

namespace warpjudge {

Outcome retry_with_structure_kept(const Session& session) {
    const Verdict& verdict = session.current().verdict;
    const Notes& notes = session.notes;
    if (verdict.is_accepted() || !session.current().is_right_as_drawn ||
        !notes.fallbacks.kept_inputs.empty())
        return {};
    const Finding& error = verdict.error();
    if (!error.is(codes::wrong_values) && !error.is(codes::wrong_on_other_inputs) &&
        !error.is(codes::overflows) && !error.is(codes::exception))
        return {};
    Retry retry{notes.fallbacks, "the candidate may rely on how its inputs are built"};
    for (const Node& node : session.inputs()) {
        if (node.structured) retry.fallbacks.kept_inputs.push_back(node.path);
    }
    return retry.fallbacks.kept_inputs.empty() ? Outcome() : retry;
}

void report_kept_structure(const Session& session, Verdict& verdict) {
    std::vector<std::string> names = session.notes.fallbacks.kept_inputs;
    if (names.empty() || !verdict.is_accepted()) return;
    for (std::string& name : names) name = input_name(name);
    verdict.add({codes::relies_on_input_structure,
                 fmt::format("It is right only for such values of {} as get_inputs() builds, so "
                             "those were not varied.",
                             list_in_words(names))});
}

}  // namespace warpjudge
