#include "agent/tools.hpp"

#include <fmt/format.h>

#include <set>

#include "agent/device_text.hpp"
#include "agent/model_text.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "display/disassembly_text.hpp"
#include "display/verdict_text.hpp"
#include "problem/lint.hpp"
#include "problem/seeds.hpp"
#include "profile/report.hpp"
#include "tune/tuning_text.hpp"

// A tool's own function leaves out the "name PASSED: " that `run_tool` puts before its output.

namespace warpjudge {
namespace {

constexpr size_t most_judge_attempts = 3;
constexpr double retry_pause_s = 0.5;
constexpr size_t most_disassembly_bytes = 12000;
constexpr size_t most_tuned_configurations = 32;  // each may need a build

ToolResult result_of(const Verdict& verdict, const std::string& output) {
    return {verdict.is_accepted(), output, verdict};
}

ToolResult failure_of(const Verdict& verdict) {
    return result_of(verdict, fmt::format("{} ({}).\n{}", gist_of(verdict), name_of(verdict.status),
                                          findings_for_model(verdict.findings)));
}

Verdict build_kernel(Judge& judge, const CheckOptions& check, bool disassemble,
                     Progress& progress) {
    CompileOptions options{check, std::nullopt, disassemble};
    Verdict verdict = judge.compile(options, progress);
    // Builds run on the CPU, where a problem that is fit for a GPU need not load.
    if (verdict.status != Status::bad_problem) return verdict;
    options.problem_path.clear();
    return judge.compile(options, progress);
}

ToolResult compile_kernel(Judge& judge, const ToolRequest& request, Progress& progress) {
    const Verdict verdict = build_kernel(judge, request.check, false, progress);
    if (!verdict.is_accepted()) return failure_of(verdict);
    Verdict told = verdict;
    told.findings = as_told_to_model(verdict.findings);
    return result_of(verdict, "it loads. It was not run.\n" + builds_to_text(told, model_screen));
}

ToolResult run_correctness(Judge& judge, const ToolRequest& request, Progress& progress) {
    CheckOptions untimed = request.check;
    untimed.no_timing = true;
    untimed.baseline.reset();
    const Verdict verdict = judge.check(untimed, progress);
    if (!verdict.is_accepted()) return failure_of(verdict);
    return result_of(verdict,
                     fmt::format("all {} matched the reference.\n{}{}",
                                 count_of(verdict.correctness.value().trials, "trial"),
                                 figures_for_model(verdict), findings_for_model(verdict.findings)));
}

ToolResult profile_kernel(Judge& judge, const ToolRequest& request, Progress& progress) {
    ProfileOptions options{request.check, request.previous_path};
    options.check.no_timing = false;
    options.check.min_speedup.reset();
    std::set<fs::path> unread(request.previous_must_read.begin(), request.previous_must_read.end());
    if (!unread.empty()) {
        options.check.on_file_read = [&](const std::string& path) {
            unread.erase(fs::path(path).lexically_normal());
            if (request.check.on_file_read) request.check.on_file_read(path);
        };
    }
    Profile profiled = profile(judge, options, progress);
    if (profiled.delta && !unread.empty()) {
        profiled.delta.reset();
        profiled.verdict.add(
            {codes::delta_unmeasured,
             fmt::format("It was not compared with the last profile, since the old {} could not "
                         "take the new one's place. Build a kernel's paths from __file__.",
                         unread.begin()->filename().string())});
    }
    ToolResult result = failure_of(verdict_of(profiled));
    if (profiled.observation)
        result.output = to_text(profiled) + standing_for_model(profiled.verdict);
    return result;
}

ToolResult static_check(Judge& /*judge*/, const ToolRequest& request, Progress& progress) {
    progress.working("lint", "reading the syntax tree");
    const Verdict verdict = lint_file(request.check.candidate_path, request.check.files);
    if (verdict.findings.empty()) return result_of(verdict, "nothing was found. It was not run.");
    return result_of(verdict, count_of(verdict.findings.size(), "finding") + ".\n" +
                                  findings_for_model(verdict.findings));
}

ToolResult submit_kernel(Judge& judge, const ToolRequest& request, Progress& progress) {
    const Verdict verdict = judge.check(request.check, progress);
    if (!verdict.is_accepted()) return failure_of(verdict);
    return result_of(
        verdict, fmt::format("accepted; {}.\n{}{}", gist_of(verdict), figures_for_model(verdict),
                             findings_for_model(verdict.findings)));
}

ToolResult tune_kernel(Judge& judge, const ToolRequest& request, Progress& progress) {
    TuneOptions options{request.check, most_tuned_configurations};
    options.check.min_speedup.reset();
    progress.admitted();
    const Tuning tuning = tune(judge, options, progress);
    ToolResult result = failure_of(tuning.verdict);
    if (result.success) {
        result.kernel = tuning.source;
        result.output =
            fmt::format("with the best values it is accepted; {}. Put them into your file.\n{}{}",
                        gist_of(tuning.verdict), figures_for_model(tuning.verdict),
                        findings_for_model(tuning.verdict.findings));
    }
    result.output += "\n" + to_text(tuning, model_screen);
    return result;
}

/// Every listing is cut to the same length, so that a long one does not crowd out the others.
std::string code_to_text(Disassembly code) {
    const size_t each_bytes = most_disassembly_bytes / std::max<size_t>(2 * code.kernels.size(), 1);
    for (KernelCode& kernel : code.kernels) {
        for (std::optional<std::string>* listing : {&kernel.sass, &kernel.ptx}) {
            if (!*listing || (*listing)->size() <= each_bytes) continue;
            std::string& text = **listing;
            const size_t kept_bytes = text.rfind('\n', each_bytes) + 1;
            const auto cut_lines =
                std::ranges::count(std::string_view(text).substr(kept_bytes), '\n');
            text = fmt::format("{}... and {} more\n", text.substr(0, kept_bytes),
                               count_of(cut_lines, "line"));
        }
    }
    return shorten(
        disassembly_summary(code, model_screen) + disassembly_listings(code, model_screen),
        2 * most_disassembly_bytes);
}

ToolResult disassemble_kernel(Judge& judge, const ToolRequest& request, Progress& progress) {
    Verdict verdict = build_kernel(judge, request.check, true, progress);
    // Triton compiles a kernel only when it is called.
    if (verdict.has(codes::nothing_built) && !request.check.problem_path.empty() &&
        survey_device(judge, request.check.device, false, progress).gpu_resources) {
        verdict = profile(judge, {request.check, std::nullopt, true}, progress).verdict;
    }
    const bool has_kernels = verdict.disassembly && !verdict.disassembly->kernels.empty();
    if (!verdict.is_accepted() && !has_kernels) return failure_of(verdict);
    const Disassembly code = verdict.disassembly.value_or(Disassembly());
    ToolResult result = result_of(verdict, code_to_text(code));
    result.success = has_kernels || code.missing.empty();
    return result;
}

ToolResult get_gpu_specs(Judge& judge, const ToolRequest& request, Progress& progress) {
    const Survey survey = survey_device(judge, request.check.device, false, progress);
    if (!survey.verdict.is_accepted()) return failure_of(survey.verdict);
    return result_of(survey.verdict,
                     fmt::format("{} specs for {}:\n{}", survey.gpu_resources ? "GPU" : "CPU",
                                 device_name(survey), specs_to_text(survey)));
}

ToolResult ert_roofline(Judge& judge, const ToolRequest& request, Progress& progress) {
    Survey survey = survey_device(judge, request.check.device, true, progress);
    Verdict& verdict = survey.verdict;
    if (!survey.ceilings && verdict.is_accepted())
        verdict.add({codes::judge_failed, verdict.findings.back().message});
    if (!survey.ceilings) return failure_of(verdict);
    return result_of(verdict, fmt::format("measured on {}.\n{}", device_name(survey),
                                          ceilings_to_text(*survey.ceilings)));
}

using enum Tool::Needs;

constexpr std::array<Tool, 9> tool_table{{
    {"compile_kernel",
     "Builds the kernel without running it. Gives the compiler's errors at your file's lines, or "
     "each GPU kernel's registers, shared memory and spills. The other tools build too.",
     kernel, compile_kernel},
    {"run_correctness",
     "Runs every check of the final verdict against the reference, on new inputs, without timing. "
     "Gives the errors' size, or the fault and how to mend it.",
     kernel_and_problem, run_correctness},
    {profile_tool_name,
     "Checks and times the kernel. Gives both sides' times, what bounds it, the hardware's floor, "
     "ranked hints, and whether it is better than the kernel that was profiled before.",
     kernel_and_problem, profile_kernel},
    {"static_check", "Looks for mistakes and broken rules in the source, at once, running nothing.",
     kernel, static_check},
    {submit_tool_name,
     "The final verdict: every check on inputs that you have not seen, and the speedup over the "
     "reference.",
     kernel_and_problem, submit_kernel},
    {"disassemble_kernel",
     "Gives each GPU kernel's instruction mix, load widths and spills, and the start of its SASS "
     "and PTX.",
     kernel, disassemble_kernel},
    {"get_gpu_specs", "Describes the device that kernels run on, and the software.", nothing,
     get_gpu_specs},
    {"ert_roofline",
     "Gives the device's measured ceilings: bandwidth, peak rate by precision, and the least time "
     "of a call.",
     nothing, ert_roofline},
    {tune_tool_name,
     "Finds the fastest right values for constants. Assign each once at the file's top level, and "
     "list values as in TUNE = {\"BLOCK\": [64, 128], \"WARPS\": [4, 8]}. Tries up to 32 "
     "configurations, and gives their ranking and a verdict on the best.",
     kernel_and_problem, tune_kernel},
}};

/// Passes progress on, and keeps the time that was not spent in a queue.
class WorkClock final : public Progress {
  public:
    explicit WorkClock(Progress& listener) : listener_(listener) {}

    void working(const std::string& stage, const std::string& activity) override {
        note_change(false);
        listener_.working(stage, activity);
    }
    void waiting(const std::string& stage, int pid) override {
        note_change(true);
        listener_.waiting(stage, pid);
    }
    void admitted() override { listener_.admitted(); }
    void finished(const Verdict& verdict) override { listener_.finished(verdict); }

    double worked_s() const { return worked_s_ + (waiting_ ? 0 : since_change_.elapsed_s()); }

  private:
    void note_change(bool is_waiting) {
        worked_s_ = worked_s();
        since_change_ = {};
        waiting_ = is_waiting;
    }

    Progress& listener_;
    Stopwatch since_change_;
    double worked_s_ = 0;
    bool waiting_ = false;
};

ToolResult attempt_tool(Judge& judge, const Tool& tool, ToolRequest request, Progress& progress) {
    // KernelBench's policy has one seed, which is kept for the submission.
    if (tool.name != submit_tool_name && !request.check.seed)
        request.check.seed = fresh_verdict_seed();
    WorkClock clock(progress);
    ToolResult result;
    try {
        result = tool.run(judge, request, clock);
    } catch (const std::exception& error) {
        Verdict verdict;
        verdict.add({codes::judge_failed, std::string("The tool failed: ") + error.what()});
        result = failure_of(verdict);
    }
    result.elapsed_s = clock.worked_s();
    return result;
}

}  // namespace

std::span<const Tool> all_tools() {
    return tool_table;
}

const Tool* find_tool(std::string_view name) {
    const auto* found = std::ranges::find(tool_table, name, &Tool::name);
    return found == tool_table.end() ? nullptr : found;
}

OrderedJson parameters_of(const Tool& tool) {
    OrderedJson schema{{"type", "object"},
                       {"properties", OrderedJson::object()},
                       {"required", OrderedJson::array()},
                       {"additionalProperties", false}};
    if (tool.needs == nothing) return schema;
    schema["properties"]["kernel_code"] = {
        {"type", "string"},
        {"description",
         "The whole Python file. It defines what the problem asks for: ModelNew for a Model, or "
         "else the function that it names."}};
    schema["required"].push_back("kernel_code");
    return schema;
}

std::string tool_output(std::string_view name, bool success, std::string_view text) {
    return fmt::format("{} {}: {}", name, success ? "PASSED" : "FAILED", trim(text));
}

ToolResult run_tool(Judge& judge, const Tool& tool, const ToolRequest& request,
                    Progress& progress) {
    ToolResult result = attempt_tool(judge, tool, request, progress);
    for (size_t attempts = 1; attempts < most_judge_attempts && is_judges_fault(result);
         ++attempts) {
        progress.working("start", "trying again after a judge error");
        sleep_for(retry_pause_s);
        result = attempt_tool(judge, tool, request, progress);
    }
    result.output = tool_output(tool.name, result.success, result.output);
    return result;
}

bool counts_against_kernel(const ToolResult& result) {
    return result.verdict && is_candidates_fault(result.verdict->status);
}

bool judges_kernel(const ToolResult& result) {
    return result.status() == Status::accepted || counts_against_kernel(result);
}

bool shows_unfit_problem(const ToolResult& result) {
    return result.status() == Status::bad_problem && !counts_against_kernel(result) &&
           !is_judges_fault(result);
}

bool is_fault_of_setup(const Verdict& verdict) {
    return verdict.status == Status::bad_problem &&
           (verdict.error().is(codes::baseline_failed) ||
            contains(verdict.error().message, "ModuleNotFoundError"));
}

bool is_judges_fault(const ToolResult& result) {
    // Only a right kernel meets the baselines, so ending there would leave just wrong ones to
    // score.
    return result.status() == Status::judge_error ||
           (result.verdict && result.verdict->has(codes::baseline_failed));
}

}  // namespace warpjudge
