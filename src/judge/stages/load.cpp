#include "judge/stages/stages.hpp"

namespace warpjudge {
namespace {

void warn_of_unjudged_backward(const Source& source, Verdict& verdict) {
    for (const char* sign : {"def backward(", "register_autograd(", "autograd::Function<"}) {
        if (verdict.backward || !contains(source.text, sign)) continue;
        verdict.add_first({codes::backward_unjudged,
                           "It has a backward pass of its own, which was neither run nor judged."});
    }
}

}  // namespace

Outcome load_candidate(Session& session, Verdict& verdict) {
    constexpr size_t most_module_bytes = size_t{1} << 20;
    const Request& request = session.request();
    const std::optional<Source> candidate =
        request.judges_problem_itself ? std::nullopt : request.candidate;
    session.notes.candidate_has_started = true;
    if (candidate) warn_of_withheld_variables(*candidate, verdict);
    warn_of_withheld_variables(request.problem, verdict);
    const Loaded loaded =
        session.load_model(Role::candidate, candidate, session.seeds().construction());
    if (candidate) warn_of_unjudged_backward(*candidate, verdict);
    for (const std::string& path : loaded.modules) {
        const Source module{path, session.users_files().read(path, most_module_bytes).value_or(""),
                            request.candidate.value().folder};
        warn_of_withheld_variables(module, verdict);
        if (candidate) warn_of_unjudged_backward(module, verdict);
    }
    return {};
}

}  // namespace warpjudge
