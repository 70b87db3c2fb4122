#include "judge/custody.hpp"

namespace warpjudge {

void take_into_custody(Pool& pool, const std::vector<Seat*>& seats, const SourceFiles& files,
                       Verdict& verdict, const std::optional<JudgedFile>& other_file) {
    View view = pool.installed_view();
    if (!verdict.candidate || !files.is_given(verdict.candidate->path)) view.add_project(".");
    for (const auto& file : {verdict.problem, verdict.candidate, other_file}) {
        if (!file || files.is_given(file->path)) continue;
        // The two differ for a link. Neither need exist for a pipe.
        std::error_code absent;
        view.add_project(fs::absolute(file->path).parent_path());
        view.add_project(fs::canonical(file->path, absent).parent_path());
    }
    for (Seat* seat : seats) seat->worker.seal(view);

    verdict.sandbox = sandbox_report();
    if (const auto shortfall = sandbox_report().shortfall())
        verdict.add({codes::sandbox_incomplete, *shortfall});
}

}  // namespace warpjudge
