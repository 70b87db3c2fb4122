#include "judge/appeal.hpp"

#include <algorithm>

namespace warpjudge {
namespace {

bool is_masked(Status status) {
    return status == Status::bad_problem || status == Status::judge_error;
}

void replace_errors(Verdict& verdict, Finding error) {
    std::erase_if(verdict.findings,
                  [](const Finding& finding) { return finding.code.severity == Severity::error; });
    verdict.add(std::move(error));
}

}  // namespace

Verdict decide_appeal(Verdict contested, const Verdict& control) {
    if (is_masked(control.status())) {
        replace_errors(contested, control.findings.front());
    } else if (control.status() == Status::accepted && is_masked(contested.status())) {
        const Finding& first = contested.findings.front();
        const bool of_memory = first.code.name == codes::judge_out_of_memory.name;
        replace_errors(contested, {of_memory ? codes::out_of_memory : codes::judge_disrupted,
                                   "This happened twice with the candidate, and not without it. " +
                                       first.message});
    }
    return contested;
}

}  // namespace warpjudge
