#include "sweep/solution_cases.hpp"

#include <fmt/format.h>

#include "base/field.hpp"
#include "base/text.hpp"
#include "imports/python_json.hpp"
#include "imports/trace_set.hpp"
#include "sweep/problem_files.hpp"
#include "sweep/run_folder.hpp"

namespace warpjudge::sweep {
namespace {

using Definitions = std::multimap<std::string, ProblemFile>;  ///< by their names

/// Only the name is read, so that any other fault is reported in its solutions' verdicts.
Definitions definitions_among(const std::vector<ProblemFile>& problems,
                              std::vector<std::string>& notes) {
    Definitions definitions;
    for (const ProblemFile& problem : problems) {
        const fs::path file =
            fs::is_directory(problem.path) ? problem.path / "definition.json" : problem.path;
        if (file.extension() != ".json" || !fs::exists(file)) continue;
        try {
            const OrderedJson json = read_python_json(file);
            definitions.emplace(Field(json, "the definition")["name"].text(), problem);
        } catch (const std::runtime_error& error) {
            notes.push_back(fmt::format("{} cannot be read: {}.", file.string(), error.what()));
        }
    }
    return definitions;
}

}  // namespace

std::vector<Case> solution_cases(const RejudgeOptions& options, const fs::path& run,
                                 std::vector<std::string>& notes) {
    const Definitions definitions = definitions_among(find_problems(options.problems), notes);
    if (definitions.empty()) return {};
    const std::vector<ListedSolution> solutions = read_trace_set(run, notes);
    std::vector<Case> cases;
    std::map<std::pair<std::string, std::string>, int> samples;
    for (const ListedSolution& solution : solutions) {
        if (const size_t count = definitions.count(solution.definition); count != 1) {
            notes.push_back(fmt::format("{} is left out: {} has {} definition named '{}'.",
                                        solution.path.string(), options.problems.string(),
                                        count == 0 ? "no" : "more than one", solution.definition));
            continue;
        }
        const ProblemFile& problem = definitions.find(solution.definition)->second;
        const std::string model = solution.author.empty() ? "unknown" : solution.author;
        Case& one = cases.emplace_back();
        one.attempt.level = problem.level.value_or(0);
        one.attempt.problem_id = problem.id.value_or(0);
        one.attempt.problem_name = solution.definition;
        one.attempt.sample = samples[{model, solution.definition}]++;
        one.attempt.kernel_path = solution.path;
        // As text, so that it cannot claim the files beside it as its sources.
        one.attempt.kernel = read_file(solution.path);
        one.attempt.recorded = solution.recorded;
        one.item = {episodes_folder_name / solution.path.lexically_relative(run),
                    0,
                    problem.path,
                    {model, problem.level, problem.variant, problem.id, one.attempt.sample}};
        one.item.folder.replace_extension();
        one.group = folder_name_for(model);
        one.precision = options.takes_recorded_precision ? std::string(declared_precision)
                                                         : options.check.precision;
    }
    if (!solutions.empty() && cases.empty()) refuse(printable(notes.back()), "Check --problems.");
    if (!cases.empty() && std::ranges::none_of(cases, [&](const Case& one) {
            return is_selected(one.attempt, options);
        })) {
        refuse("No solution is for a problem with those levels and ids.",
               "A definition has them only from folders such as level1/19_relu.");
    }
    return cases;
}

}  // namespace warpjudge::sweep
