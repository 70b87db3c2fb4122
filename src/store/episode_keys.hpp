#pragma once

// The keys under which an episode's parts are stored.

#include "store/episode.hpp"

namespace warpjudge {

WARPJUDGE_STORED(ModelRecord, name, api, base_url)
WARPJUDGE_STORED(Placement, model, level, variant, problem_id, sample)
WARPJUDGE_STORED(ProblemRecord, path, source)
WARPJUDGE_STORED(Opening, started_at, model, placement, hardware, backend, precision, tools,
                 settings, problem, system_prompt)
WARPJUDGE_STORED(TokenCounts, input, cached_input, output, reasoning)
WARPJUDGE_STORED(ToolCall, id, name, arguments)
WARPJUDGE_STORED(Reply, end, elapsed_s, retries, tokens, reasoning, text, calls, items)
WARPJUDGE_STORED(ToolResult, success, elapsed_s, output, verdict, kernel)
WARPJUDGE_STORED(Pause, at, cause, message, needs_user)
WARPJUDGE_STORED(Ending, finished_at, reason, cut_reply_s, kernel, verdict)

}  // namespace warpjudge
