#pragma once

// What a request asks of the judge, whether it came over HTTP or MCP.

#include <memory>
#include <stdexcept>

#include "agent/tools.hpp"

namespace warpjudge {

struct Task {
    const Tool* tool = nullptr;  ///< null for a plain verdict
    ToolRequest request;
    /// A batch's problem, held once for all its tasks. It enters `request` when the task starts.
    std::shared_ptr<const std::string> shared_problem = nullptr;
    /// Tasks of one group get one seed.
    std::optional<std::string> group = std::nullopt;

    /// The tool's name, or "verdict".
    std::string_view kind() const { return tool != nullptr ? tool->name : "verdict"; }
};

/// Carries a task out. Any thread may call it. Only Interrupted is thrown.
using Performer = std::function<ToolResult(const Task&, Progress&)>;

/// A plain verdict has no `output`.
ToolResult perform(Judge& judge, const Task& task, Progress& progress);

/// Tells the caller what to mend.
struct BadArguments : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct TaskRules {
    /// The server's own options, with its problem if it has one. Its timeouts are also the longest
    /// that a request may ask for.
    CheckOptions defaults;
    bool allows_paths = false;  ///< whether the caller may name this machine's files
};

/// The sources that a tool takes, or else a verdict: of "kernel", "problem" and "previous_kernel".
/// Each is given as NAME_code or NAME_path.
std::vector<std::string> sources_taken_by(const Tool* tool);

/// `arguments` holds those sources, `baseline_code`, `options`, and `other_keys` that are the
/// caller's to read. Files are read now. Throws BadArguments.
Task read_task(const Tool* tool, const OrderedJson& arguments, const TaskRules& rules,
               std::vector<std::string> other_keys = {});

/// Gives `profile_kernel` a kernel to compare with.
void give_previous_kernel(ToolRequest& request, std::string code);

/// Throws BadArguments unless a request may have all these options.
void require_known_options(const OrderedJson& options);

/// Throws BadArguments unless `json` is an object with no other keys. `what` names it.
void require_keys_among(const OrderedJson& json, const std::vector<std::string>& keys,
                        std::string_view what);

}  // namespace warpjudge
