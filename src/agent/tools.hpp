#pragma once

// The tools, as the episode loop, MCP and the HTTP service all offer them. They keep no state.

#include <span>

#include "judge/judge.hpp"
#include "store/episode.hpp"

namespace warpjudge {

struct ToolRequest {
    /// The problem, the kernel and how to judge it, as far as the tool needs them. Source text goes
    /// into `check.files`. A path that the tool does not need may be empty.
    CheckOptions check;
    /// For `profile_kernel`: the kernel that was profiled before, also in `check.files`.
    std::optional<std::string> previous_path = std::nullopt;
    /// Copies of that kernel's files, made before they were edited. If it does not read them all,
    /// it has not run as it did then, and no comparison is shown.
    std::vector<std::string> previous_must_read = {};
};

struct Tool {
    enum class Needs : uint8_t { nothing, kernel, kernel_and_problem };

    std::string_view name;
    std::string_view description;
    Needs needs;
    ToolResult (*run)(Judge&, const ToolRequest&, Progress&);  ///< once; callers use `run_tool`
};

constexpr std::string_view profile_tool_name = "profile_kernel";
constexpr std::string_view submit_tool_name = "submit_kernel";
constexpr std::string_view tune_tool_name = "tune_kernel";

std::span<const Tool> all_tools();

/// Null if there is none of that name.
const Tool* find_tool(std::string_view name);

/// The JSON schema of its arguments: `kernel_code`, or none.
OrderedJson parameters_of(const Tool& tool);

/// Tries again after a `judge_error`. Any thread may call it. Only Interrupted is thrown.
ToolResult run_tool(Judge& judge, const Tool& tool, const ToolRequest& request, Progress& progress);

/// Whether the kernel was rejected, and another might pass.
bool counts_against_kernel(const ToolResult& result);

/// Whether it is a verdict on the kernel itself, rather than a mistaken call or another's fault.
bool judges_kernel(const ToolResult& result);

bool shows_unfit_problem(const ToolResult& result);

/// Whether the problem is unfit only for a baseline that fails, or a module that this machine
/// lacks. A record must not end on that, since mending it changes nothing in the problem.
bool is_fault_of_setup(const Verdict& verdict);

bool is_judges_fault(const ToolResult& result);

/// "run_correctness FAILED: " and the text, as every result begins.
std::string tool_output(std::string_view name, bool success, std::string_view text);

}  // namespace warpjudge
