#include "judge/stages/stages.hpp"

namespace warpjudge {

Outcome load_candidate(Session& session, Verdict& verdict) {
    constexpr size_t most_module_bytes = size_t{1} << 20;
    const Request& request = session.request();
    const std::optional<Source> candidate =
        request.judges_problem_itself() ? std::nullopt : request.candidate;
    session.notes.candidate_has_started = true;
    warn_of_withheld_variables(request.candidate.value(), verdict);
    warn_of_withheld_variables(request.problem.source(), verdict);
    const Loaded loaded =
        session.load_model(Role::candidate, candidate, session.seeds().construction());
    for (const std::string& path : loaded.modules) {
        const auto text = session.users_files().read(path, most_module_bytes);
        warn_of_withheld_variables({path, text.value_or(""), request.candidate->folder}, verdict);
    }
    return {};
}

}  // namespace warpjudge
