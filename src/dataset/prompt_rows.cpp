#include "dataset/prompt_rows.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "agent/terms.hpp"
#include "base/text.hpp"
#include "dataset/prompt.hpp"
#include "dataset/table_file.hpp"
#include "problem/formats/sol.hpp"
#include "problem/problem_paths.hpp"
#include "sweep/plan.hpp"

namespace warpjudge::dataset {
namespace {

OrderedJson prompt_columns() {
    const OrderedJson message{{"role", "string"}, {"content", "string"}};
    return {{"data_source", "string"},
            {"prompt", OrderedJson::array({message})},
            {"reward_model", {{"style", "string"}, {"ground_truth", "string"}}},
            {"extra_info",
             {{"index", "int64"},
              {"problem", "string"},
              {"level", "int64"},
              {"variant", "string"},
              {"problem_id", "int64"},
              {"backend", "string"},
              {"judge_options", "string"},
              {"format", "int64"}}}};
}

/// As a request names them. The defaults are there too, since a service may have others.
OrderedJson judge_options_of(const CheckOptions& check) {
    OrderedJson options = OrderedJson::object();
    for (const Setting& setting : settings_offered(offered::to_clients)) {
        if (setting.key == "baseline" || std::ranges::count(stated_settings, setting.key) == 0)
            continue;
        if (const Json value = setting.value_in(check); !value.is_null())
            options[setting.option()] = OrderedJson(value);
    }
    std::vector<std::string> built_in;
    for (const Baseline& baseline : baselines_of(check)) {
        if (baseline.source) {
            options["baseline_code"][baseline.name] = baseline.source->text;
        } else {
            built_in.push_back(baseline.name);
        }
    }
    if (!built_in.empty()) options["baseline"] = fmt::to_string(fmt::join(built_in, ","));
    return options;
}

/// Throws Rejection.
Source read_as_problem(const fs::path& path, SourceFiles& files) {
    Source source = files.read(path).source;
    if (solution_in(source)) refuse(path.string() + " is a solution, and not a problem.");
    if (!bundle_in(source) && !contains(source.text, "get_inputs"))
        refuse(path.string() + " has no `get_inputs`, so it is not a problem.");
    return source;
}

OrderedJson prompt_row(const PromptOptions& options, const Prompter& prompter,
                       const sweep::ProblemFile& file, const Source& problem, size_t index) {
    const CheckOptions check = sweep::check_of_problem(options.check, file.path);
    return {{"data_source", options.data_source},
            {"prompt", prompter.messages_for(problem, check)},
            {"reward_model", {{"style", "rule"}, {"ground_truth", problem.text}}},
            {"extra_info",
             {{"index", index},
              {"problem", problem_name(file.path)},
              {"level", file.level},
              {"variant", file.variant.value_or("")},
              {"problem_id", file.id},
              {"backend", prompter.backend()},
              {"judge_options", dump(judge_options_of(check))},
              {"format", row_format}}}};
}

}  // namespace

size_t write_prompts(const PromptOptions& options, const fs::path& out,
                     std::vector<std::string>& notes) {
    if (std::error_code absent; !fs::exists(options.source, absent))
        refuse(fmt::format("There is no {}.", options.source.string()));
    const std::vector<sweep::ProblemFile> files =
        sweep::select_problems(sweep::find_problems(options.source), options.selection, notes);
    TableFile table(out, prompt_columns());
    const Prompter prompter(options.backend, options.hardware, options.check.device);
    std::optional<Finding> first_obstacle;
    for (const sweep::ProblemFile& file : files) {
        PromptOptions own = options;  // so that one problem is held at a time, and read once
        Source problem;
        try {
            problem = read_as_problem(file.path, own.check.files);
        } catch (const Rejection& rejection) {
            if (!first_obstacle) first_obstacle = rejection.finding;
            notes.push_back("Left out: " + rejection.finding.message);
            continue;
        }
        table.add(prompt_row(own, prompter, file, problem, table.rows()));
    }
    if (table.rows() == 0) throw Rejection{first_obstacle.value()};
    table.publish();
    return table.rows();
}

}  // namespace warpjudge::dataset
