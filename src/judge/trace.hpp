#pragma once

// A verdict as the traces of SOL-ExecBench and FlashInfer-Bench. Only what both can load is
// written.

#include "judge/judge.hpp"

namespace warpjudge {

/// Like `Judge::check`. With `--trace` it then appends a line for each workload to that file.
Verdict check_and_trace(Judge& judge, CheckOptions options, Progress& progress);

/// None unless the verdict says something about the candidate.
std::vector<OrderedJson> traces_of(const Request& request, const Verdict& verdict);

}  // namespace warpjudge
