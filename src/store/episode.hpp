#pragma once

// What an episode's record holds. docs/episodes.md gives the stored form.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "verdict/verdict.hpp"

namespace warpjudge {

/// Of one reply, as the provider counted them.
struct TokenCounts {
    int64_t input = 0;  ///< with the cached ones
    int64_t cached_input = 0;
    int64_t output = 0;  ///< with the reasoning
    int64_t reasoning = 0;

    int64_t total() const { return input + output; }
};

struct ToolCall {
    std::string id;
    std::string name;
    std::string arguments;  ///< as the model wrote them, so not always JSON
};

enum class ReplyEnd : uint8_t {
    complete,
    truncated,  ///< by the limit on output tokens
    refused,    ///< by the model or a content filter
};

struct Reply {
    std::string text;
    std::string reasoning;  ///< or its summary, whichever the provider shows
    std::vector<ToolCall> calls;
    /// The provider's own items, which go back to it unchanged in every later request.
    OrderedJson items = OrderedJson::array();
    ReplyEnd end = ReplyEnd::complete;
    std::optional<TokenCounts> tokens;  ///< unset if the provider did not say
    double elapsed_s = 0;               ///< with retries
    size_t retries = 0;
};

struct ToolResult {
    bool success = false;
    std::string output;  ///< what the model reads
    std::optional<Verdict> verdict;
    double elapsed_s = 0;
    /// What the verdict is on, if the tool has changed the call's kernel.
    std::optional<std::string> kernel = std::nullopt;

    std::optional<Status> status() const {
        return verdict ? std::optional(verdict->status) : std::nullopt;
    }
    std::optional<Speedup> speedup() const { return verdict ? verdict->speedup() : std::nullopt; }
};

/// One reply, and what came of it.
struct EpisodeTurn {
    std::string prompt;  ///< what the model was told just before; the task in the first turn
    Reply reply;
    std::vector<ToolResult> results;  ///< of the first so many of `reply.calls`
};

struct ProblemRecord {
    std::string path;
    std::string source;
};

struct ModelRecord {
    std::string name;
    std::string api;  ///< "chat", "responses" or "anthropic"; empty if no model was asked
    std::string base_url;
};

/// Where an episode stands in a sweep. A lone episode has none of these.
struct Placement {
    std::optional<std::string> model;  ///< the sweep's name for it
    std::optional<int> level;
    std::optional<std::string> variant;
    std::optional<int> problem_id;
    std::optional<int> sample;
};

struct Opening {
    std::string started_at;  ///< UTC, as 2026-01-31T12:00:00Z
    ProblemRecord problem;
    ModelRecord model;
    Placement placement;
    std::string hardware;  ///< the GPU's name, or the CPU's
    std::string backend;   ///< as `--backend` names it
    std::string precision;
    std::string system_prompt;
    std::vector<std::string> tools;
    /// Budgets, the judge's options and whatever else it was started with, for people to read.
    OrderedJson settings = OrderedJson::object();
};

enum class EndReason : uint8_t {
    submitted,
    out_of_turns,
    out_of_tool_calls,
    out_of_tokens,
    out_of_time,
    context_full,
    model_refused,
    bad_problem,
    rejudged,  ///< the kernel came from elsewhere, and there are no turns
};

struct Ending {
    std::string finished_at;
    EndReason reason = EndReason::submitted;
    /// The episode's answer: what the model submitted, or else the best that it left.
    std::optional<std::string> kernel;
    std::optional<Verdict> verdict;  ///< on that kernel, or on an unfit problem
    double cut_reply_s = 0;          ///< spent on a last reply that the time budget cut off
    /// In place of a verdict, what another judge said; see imports/trajectory.hpp.
    OrderedJson imported = nullptr;
};

/// The episode stopped through no fault of the model's, and the same command takes it up again.
struct Pause {
    std::string at;
    std::string cause;  ///< "model_error" or "judge_error"
    std::string message;
    bool needs_user = false;  ///< to mend a key, a quota or a name; waiting would not help
};

struct Episode {
    Opening opening;
    std::vector<EpisodeTurn> turns;
    std::optional<Pause> pause;    ///< only if nothing was recorded after it
    std::optional<Ending> ending;  ///< unset while it is unfinished

    /// The last verdict's status; "no_kernel" if it ended without one; the cause of its pause; or
    /// "in_progress".
    std::string outcome() const;

    /// Until then it holds nothing that would be lost by starting over.
    bool has_begun() const { return !turns.empty() || ending.has_value(); }

    TokenCounts tokens() const;
    double model_s() const;
    double tool_s() const;
};

Names names_of(ReplyEnd);
Names names_of(EndReason);

/// The `kernel_code` among its arguments, if they are well formed.
std::optional<std::string> kernel_of(const ToolCall& call);

}  // namespace warpjudge
