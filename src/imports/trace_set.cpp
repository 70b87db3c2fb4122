#include "imports/trace_set.hpp"

#include <fmt/format.h>

#include <cmath>
#include <fstream>
#include <map>
#include <set>

#include "base/field.hpp"
#include "base/text.hpp"
#include "imports/python_json.hpp"
#include "imports/recorded_verdict.hpp"
#include "verdict/codes.hpp"

namespace warpjudge {
namespace {

using SolutionName = std::pair<std::string, std::string>;  ///< the definition's, and its own

struct Evaluation {
    std::string timestamp;
    std::string status;
    std::optional<double> latency_ms;
    std::optional<double> reference_latency_ms;
};

using Evaluations = std::map<std::string, Evaluation>;  ///< the latest of each workload

std::set<fs::path> visible_files_in(const fs::path& folder) {
    std::set<fs::path> files;
    try {
        for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
            if (entry->path().filename().string().starts_with('.')) {
                entry.disable_recursion_pending();
            } else if (entry->is_regular_file()) {
                files.insert(entry->path());
            }
        }
    } catch (const fs::filesystem_error& error) {
        refuse(fmt::format("Cannot read {}: {}.", error.path1().string(), error.code().message()));
    }
    return files;
}

void take_trace(Field trace, std::map<SolutionName, Evaluations>& traces) {
    const Field evaluation = trace["evaluation"];
    if (!evaluation) return;  // a workload
    const Field performance = evaluation["performance"];
    // An odd time must not take the line's status with it.
    const auto time_of = [&](const char* key) {
        return performance[key].json().is_number() ? performance[key].positive() : std::nullopt;
    };
    Evaluation found{evaluation["timestamp"].text(), evaluation["status"].text(),
                     time_of("latency_ms"), time_of("reference_latency_ms")};
    Evaluation& latest = traces[{trace["definition"].text(), trace["solution"].text()}]
                               [trace["workload"]["uuid"].text()];
    if (found.timestamp >= latest.timestamp) latest = std::move(found);
}

void take_traces(const fs::path& file, std::map<SolutionName, Evaluations>& traces,
                 std::vector<std::string>& notes) {
    std::ifstream lines(file);
    size_t odd_lines = 0;
    for (std::string line; std::getline(lines, line);) {
        try {
            if (!trim(line).empty()) take_trace({parse_python_json(line), "the trace"}, traces);
        } catch (const std::runtime_error&) {
            ++odd_lines;
        }
    }
    if (odd_lines > 0) {
        notes.push_back(fmt::format("{} has {} that cannot be read as a trace.", file.string(),
                                    count_of(odd_lines, "line")));
    }
}

/// Right only if every workload was. The times are geometric means, as a verdict's speedup is.
OrderedJson verdict_in(const Evaluations& evaluations) {
    if (evaluations.empty()) return nullptr;
    OrderedJson result{{"compiled", true}, {"correctness", true}};
    const double weight = 1.0 / static_cast<double>(evaluations.size());
    double own_ms = 1;
    double reference_ms = 1;
    for (const auto& [workload, evaluation] : evaluations) {
        own_ms *= std::pow(evaluation.latency_ms.value_or(0), weight);
        reference_ms *= std::pow(evaluation.reference_latency_ms.value_or(0), weight);
        if (evaluation.status == "PASSED") continue;
        result["correctness"] = false;
        if (evaluation.status == "COMPILE_ERROR") result["compiled"] = false;
        const char* kind =
            evaluation.status.starts_with("INCORRECT") ? "correctness_issue" : "runtime_error";
        result["metadata"] = {
            {kind, fmt::format("{} on workload {}", evaluation.status, workload)}};
    }
    result["runtime"] = own_ms;
    result["ref_runtime"] = reference_ms;
    return recorded_verdict({result, "the traces"});
}

}  // namespace

std::vector<ListedSolution> read_trace_set(const fs::path& folder,
                                           std::vector<std::string>& notes) {
    const std::set<fs::path> files = visible_files_in(folder);
    std::map<SolutionName, Evaluations> traces;
    for (const fs::path& file : files) {
        if (file.extension() == ".jsonl") take_traces(file, traces, notes);
    }
    std::vector<ListedSolution> solutions;
    for (const fs::path& file : files) {
        if (file.extension() != ".json") continue;
        try {
            const OrderedJson json = read_python_json(file);
            if (!json.contains("sources") && !json.contains("spec")) continue;
            const Field solution(json, "the solution");
            const std::string& definition = solution["definition"].text();
            solutions.push_back({file, definition, solution["author"].text(),
                                 verdict_in(traces[{definition, solution["name"].text()}])});
        } catch (const std::runtime_error& error) {
            notes.push_back(fmt::format("{} cannot be read: {}.", file.string(), error.what()));
        }
    }
    return solutions;
}

}  // namespace warpjudge
