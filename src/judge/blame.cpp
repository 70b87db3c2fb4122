#include "judge/blame.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/text.hpp"
#include "build/explanation.hpp"
#include "judge/solution_folder.hpp"
#include "language/language.hpp"
#include "problem/formats/sol.hpp"
#include "problem/source.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_message_bytes = 1500;
constexpr size_t most_printed_lines = 4;
constexpr std::string_view stack_heading = "Stack (most recent call first):";

/// The innermost line of `path` in the stack that Python's faulthandler printed last.
std::optional<int> line_in_stack(std::string_view output, const std::string& path) {
    const std::string frame = fmt::format("File \"{}\", line ", path);
    const size_t at = output.find(frame, output.rfind(stack_heading));
    if (at == std::string_view::npos) return std::nullopt;
    return std::atoi(std::string(output.substr(at + frame.size(), 9)).c_str());
}

/// The same for a source, whose lines may be those of a bundle's files.
std::optional<int> line_in_stack(std::string_view output, const Source& source) {
    const std::optional<Bundle> bundle = bundle_in(source);
    if (!bundle) return line_in_stack(output, source.path);
    const fs::path folder = solution_folder_of(source).value_or("");
    output.remove_prefix(std::min(output.rfind(stack_heading), output.size()));
    std::optional<int> innermost;
    size_t first_place = std::string_view::npos;
    int lines_before = 0;
    for (const Bundle::File& file : bundle->files) {
        const std::string path = folder / file.path;
        const size_t place = output.find('"' + path + '"');
        if (const auto line = line_in_stack(output, path); line && place < first_place) {
            innermost = lines_before + *line;
            first_place = place;
        }
        lines_before += 1 + static_cast<int>(std::ranges::count(file.text, '\n'));
    }
    return innermost;
}

/// What a process printed last, before any such stack.
std::string last_words(std::string_view output) {
    output =
        output.substr(0, std::min(output.rfind("Fatal Python error"), output.rfind(stack_heading)));
    std::vector<std::string> lines = split(trim(output), '\n');
    if (lines.empty()) return "";
    if (lines.size() > most_printed_lines)
        lines.erase(lines.begin(), lines.end() - most_printed_lines);
    for (std::string& line : lines) line = shorten(line, 200);
    return fmt::format(" It last printed:\n{}", fmt::join(lines, "\n"));
}

/// The failure as a sentence about `subject`.
std::string account(const WorkerError& error, std::string_view subject, std::string_view stage) {
    std::string detail = shorten(error.failure.message, most_message_bytes);
    switch (error.failure.fault) {
        case Fault::died:
            return fmt::format("{} {} in the {} stage.{}", subject, detail, stage,
                               last_words(error.output_tail));
        case Fault::timed_out: return fmt::format("{} {} in the {} stage.", subject, detail, stage);
        case Fault::missing_name: return fmt::format("{} does not define {}.", subject, detail);
        case Fault::undefined_symbol:
            return fmt::format("{} declares {}, but nothing defines it.", subject,
                               undefined_symbol_in(detail));
        case Fault::needs_gpu:
            return fmt::format("{} needs a GPU, and the device is the CPU. {}", subject, detail);
        case Fault::build_error:
        case Fault::exception: return fmt::format("{} raised {}", subject, detail);
        case Fault::syntax_error:
        case Fault::unsupported_value: return detail;
        default: return fmt::format("{} failed in the {} stage. {}", subject, stage, detail);
    }
}

/// The sandbox's refusals look like any other file error.
void hint_at_sandbox(Finding& finding) {
    for (const char* refusal :
         {"Permission denied", "Read-only file system", "cannot open source file"}) {
        if (!contains(finding.message, refusal)) continue;
        finding.fix +=
            " If the sandbox refused a file, name its folder in WARPJUDGE_SANDBOX_READ or "
            "WARPJUDGE_SANDBOX_WRITE.";
        return;
    }
}

Finding located(Finding finding, const WorkerError& error, const Source& source) {
    hint_at_sandbox(finding);
    const auto line =
        error.failure.line ? error.failure.line : line_in_stack(error.output_tail, source);
    if (line) finding.location = locate(source, *line);
    return without_solution_folder(std::move(finding), source);
}

Code candidate_code(Fault fault) {
    switch (fault) {
        case Fault::exception: return codes::exception;
        case Fault::syntax_error: return codes::syntax_error;
        case Fault::missing_name: return codes::no_model_new;
        case Fault::undefined_symbol: return codes::undefined_symbol;
        case Fault::needs_gpu: return codes::needs_gpu;
        case Fault::out_of_memory: return codes::out_of_memory;
        case Fault::library_fault:
        case Fault::device_fault: return codes::device_fault;
        case Fault::died: return codes::process_died;
        case Fault::timed_out: return codes::timeout;
        default: return codes::protocol_violation;
    }
}

Finding blame_candidate(const WorkerError& error, const Circumstances& at,
                        const std::vector<BuildRecord>& builds) {
    const auto failed = std::find_if(builds.rbegin(), builds.rend(),
                                     [](const BuildRecord& build) { return !build.succeeded(); });
    if (failed != builds.rend() && error.failure.fault == Fault::build_error) {
        const Finding finding = build_finding(*failed, at.candidate);
        return finding.location ? finding : located(finding, error, at.candidate);
    }
    Finding finding(candidate_code(error.failure.fault), account(error, "The candidate", at.stage));
    if (finding.is(codes::no_model_new) && bundle_in(at.problem))
        finding.fix = "Define it at the top level, with the reference's arguments.";
    if (finding.is(codes::no_model_new) && solution_in(at.candidate))
        finding.fix = "Define or export the function that `spec.entry_point` names.";
    return located(std::move(finding), error, at.candidate);
}

Finding blame_builder(const WorkerError& error, const Circumstances& at) {
    const Fault fault = error.failure.fault;
    const bool ours = fault == Fault::died || fault == Fault::garbled || fault == Fault::internal;
    const Code code = fault == Fault::timed_out ? codes::build_timeout
                      : ours                    ? codes::judge_failed
                                                : codes::compile_error;
    return {code, account(error, "The build", at.stage)};
}

Code problem_code(const Failure& failure) {
    switch (failure.fault) {
        case Fault::syntax_error:
        case Fault::missing_name: return codes::invalid_problem;
        case Fault::unsupported_value:
        case Fault::needs_gpu: return codes::unsupported_problem;
        case Fault::out_of_memory: return codes::judge_out_of_memory;
        case Fault::internal:
        case Fault::bad_parcel:
        case Fault::garbled: return codes::judge_failed;
        // SIGKILL comes from outside, most often from the kernel when memory runs out.
        case Fault::died:
            return failure.signal == SIGKILL ? codes::judge_failed : codes::reference_failed;
        default: return codes::reference_failed;
    }
}

std::optional<std::string_view> unsupported_need(const Source& problem) {
    if (contains(problem.text, ".from_pretrained(")) return "download a model";
    if (contains(problem.text, ".init_process_group(") || contains(problem.text, "cuda:1")) {
        return "use several GPUs";
    }
    return std::nullopt;
}

Finding blame_problem(const WorkerError& error, const Circumstances& at) {
    Finding finding(problem_code(error.failure), account(error, "The problem", at.stage));
    const auto need = unsupported_need(at.problem);
    if (need && finding.is(codes::reference_failed)) {
        finding = {codes::unsupported_problem,
                   fmt::format("Problems that {} are out of scope. {}", *need, finding.message)};
    }
    return located(std::move(finding), error, at.problem);
}

Finding blame_baseline(const WorkerError& error, const Circumstances& at) {
    const Code as_problem = problem_code(error.failure);
    return located({as_problem.status == Status::judge_error ? as_problem : codes::baseline_failed,
                    account(error, fmt::format("The baseline '{}'", at.baseline->name), at.stage)},
                   error, at.baseline->source.value_or(at.problem));
}

bool lacks_module(const Language& language, const Failure& failure) {
    // For `import cuda.tile`, what is missing may be `cuda`. For `import cutlass.cute` it may be
    // the whole name, if a folder called cutlass lies beside the file.
    const std::string own = std::string(language.module) + ".";
    const std::string missing = failure.missing_module + ".";
    return !language.module.empty() && (own.starts_with(missing) || missing.starts_with(own));
}

bool lacks_header(const Language& language, const Failure& failure,
                  const std::vector<BuildRecord>& builds) {
    if (failure.fault != Fault::build_error || builds.empty() || builds.back().errors.empty()) {
        return false;
    }
    const std::string& message = builds.back().errors.front().message;
    return (contains(message, "No such file") || contains(message, "file not found") ||
            contains(message, "cannot open source file")) &&
           std::ranges::any_of(split(language.headers, ' '),
                               [&](const std::string& start) { return contains(message, start); });
}

/// The machine's fault in place of the candidate's, if it lacks what the candidate asked for.
std::optional<Finding> excuse(const Finding& blamed, const WorkerError& error,
                              const Circumstances& at, const std::vector<BuildRecord>& builds) {
    // Its file may be gone by now. A candidate could also make the error up, so it is believed only
    // on a disk that has little room anyway.
    constexpr uintmax_t little_room_bytes = uintmax_t{1} << 30;
    if (error.failure.lacks_space && fs::space(cache_folder()).available < little_room_bytes)
        return blame_machine(full_disk_error());
    const bool is_candidate = error.role == Role::candidate;
    for (const Language& language : languages) {
        const bool is_asked_for =
            lacks_module(language, error.failure) || lacks_header(language, error.failure, builds);
        if (!is_asked_for || language.is_installed(at.missing_languages)) continue;
        Finding finding(codes::missing_language,
                        fmt::format("The {} uses {}, which is not installed on the judge.",
                                    is_candidate             ? "candidate"
                                    : at.baseline != nullptr ? "baseline"
                                                             : "problem",
                                    language.name),
                        fmt::format("Install it: {}.", language.install));
        finding.location = blamed.location;
        return finding;
    }
    const Source& kernel =
        at.baseline != nullptr && at.baseline->source ? *at.baseline->source : at.candidate;
    if (error.failure.missing_module == "tvm_ffi" && !error.failure.line && solution_in(kernel)) {
        return Finding(codes::missing_language,
                       "The solution's binding is tvm-ffi, which is not installed on the judge.",
                       "Install it: pip install apache-tvm-ffi.");
    }
    if (!is_candidate || !at.why_no_gpu || !seems_to_need_gpu(blamed)) return std::nullopt;
    const bool is_certain = blamed.is(codes::needs_gpu);
    Finding finding(codes::no_gpu,
                    fmt::format("The candidate needs a GPU, and {}.{}", *at.why_no_gpu,
                                is_certain ? "" : " " + blamed.message));
    if (!is_certain) finding.location = blamed.location;
    return finding;
}

Finding blame_worker(const WorkerError& error, const Circumstances& at,
                     const std::vector<BuildRecord>& builds) {
    if (!error.was_sealed) {
        const bool memory = error.failure.fault == Fault::out_of_memory;
        return {memory ? codes::judge_out_of_memory : codes::judge_failed,
                account(error, "The judge's Python process", at.stage)};
    }
    // The only parcels that the oracle maps are the candidate's.
    const bool forged = error.role == Role::oracle && error.failure.fault == Fault::bad_parcel;
    if (error.role == Role::candidate || forged) return blame_candidate(error, at, builds);
    if (at.baseline != nullptr && error.role != Role::oracle) return blame_baseline(error, at);
    return error.role == Role::builder ? blame_builder(error, at) : blame_problem(error, at);
}

void replace_errors(Verdict& verdict, Finding error) {
    std::erase_if(verdict.findings,
                  [](const Finding& one) { return one.severity == Severity::error; });
    verdict.status = Status::accepted;
    verdict.add(std::move(error));
}

}  // namespace

Finding blame(const WorkerError& error, const Circumstances& at,
              const std::vector<BuildRecord>& builds) {
    const Finding finding = blame_worker(error, at, builds);
    if (auto excused = excuse(finding, error, at, builds)) return *excused;
    return blame_full_disk().value_or(finding);
}

void blame_by_control(Verdict& verdict, const Verdict& control) {
    if (is_unscored(control.status)) return replace_errors(verdict, control.error());
    if (!control.is_accepted() || !is_unscored(verdict.status)) return;
    const Finding& first = verdict.error();
    replace_errors(
        verdict,
        {first.is(codes::judge_out_of_memory) ? codes::out_of_memory : codes::judge_disrupted,
         "This happened twice with the candidate, and not without it. " + first.message});
}

bool seems_to_need_gpu(const Finding& finding) {
    if (!finding.is(codes::exception)) return finding.is(codes::needs_gpu);
    const auto raised = [&](const char* kind) {
        return contains(finding.message, fmt::format(" raised {}", kind));
    };
    if (raised("AssertionError") && finding.location &&
        contains(finding.location->text, ".is_cuda"))
        return true;
    return (raised("AssertionError") || raised("RuntimeError") || raised("ValueError")) &&
           contains(lower_case(finding.message), "cuda");
}

Finding blame_machine(const std::exception& error) {
    const auto* missing = dynamic_cast<const MissingTool*>(&error);
    if (missing == nullptr)
        return {codes::judge_failed, std::string("The judge failed: ") + error.what()};
    return {codes::missing_tool, missing->what(), missing->fix};
}

std::optional<Finding> blame_full_disk() {
    try {
        require_room_in_cache();
        return std::nullopt;
    } catch (const std::exception& error) {
        return blame_machine(error);
    }
}

Finding build_finding(const BuildRecord& build, const Source& author) {
    if (build.errors.empty()) {
        return {build.outcome == BuildOutcome::needs_gpu ? codes::needs_gpu : codes::compile_error,
                fmt::format("Extension '{}' was not built: {}.", build.name, build.library.errors)};
    }
    const Explanation explanation = explain(build.errors, build.plan, main_file_of(author));
    Finding finding(codes::compile_error, fmt::format("Extension '{}' does not compile:\n{}",
                                                      build.name, explanation.errors));
    if (!explanation.fix.empty()) finding.fix = explanation.fix;
    hint_at_sandbox(finding);
    if (!explanation.path.empty())
        finding.location = {explanation.path, explanation.line, explanation.line_text};
    return without_solution_folder(std::move(finding), author);
}

}  // namespace warpjudge
