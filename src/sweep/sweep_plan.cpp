#include "sweep/sweep_plan.hpp"

#include <fmt/format.h>

#include "agent/kernel_file.hpp"
#include "base/text.hpp"
#include "problem/problem_paths.hpp"
#include "sweep/missing_languages.hpp"
#include "sweep/run_folder.hpp"

namespace warpjudge::sweep {
namespace {

constexpr size_t most_items = 1'000'000;

Json episode_terms(const SweepSettings& sweep) {
    const EpisodeBudgets& budgets = sweep.budgets;
    Json terms = run_terms(sweep.check);
    terms.update({{"backend", sweep.backend},
                  {"tools", std::set(sweep.tools.begin(), sweep.tools.end())},
                  {"turns", budgets.turns},
                  {"tool_calls", budgets.tool_calls},
                  {"warn_turns_left", budgets.warn_turns_left},
                  {"tokens", budgets.tokens},
                  {"time_s", budgets.time_s}});
    return terms;
}

/// Not its address, since a server that is started again may get another.
Json model_terms(const SweptModel& swept) {
    const ModelSettings& model = swept.settings;
    return {{"name", swept.name},
            {"id", model.name},
            {"api", model.api},
            {"reasoning_effort", model.reasoning_effort},
            {"max_reply_tokens", model.max_reply_tokens},
            {"extra_body", Json(model.extra_body)}};
}

Lane lane_taking_key(SweptModel& model) {
    Lane lane{model.name, model.concurrency};
    lane.prices = model.prices;
    ModelSettings& settings = model.settings;
    try {
        settings.api_key = take_api_key(settings.api, model.key_variable, settings.base_url);
        validate(settings);
    } catch (const std::invalid_argument& error) {
        lane.obstacle = error.what();
    }
    return lane;
}

Item item_of(const ProblemFile& problem, const Lane& lane, size_t lane_number, int sample) {
    fs::path folder = fs::path(episodes_folder_name) / folder_name_for(lane.name);
    if (problem.level) folder /= fmt::format("level{}", *problem.level);
    if (problem.variant) folder /= *problem.variant;
    return {folder / problem_name(problem.path) / fmt::format("sample_{}", sample),
            lane_number,
            problem.path,
            {lane.name, problem.level, problem.variant, problem.id, sample}};
}

/// Sample by sample, so that a run that is cut short has tried every problem.
std::vector<Item> items_of(const std::vector<ProblemFile>& problems, const std::vector<Lane>& lanes,
                           size_t samples) {
    if (const size_t count = problems.size() * lanes.size() * samples; count > most_items)
        refuse(fmt::format("That is {} items, and a sweep takes {} at most.", count, most_items));
    std::vector<Item> items;
    for (int sample = 0; std::cmp_less(sample, samples); ++sample) {
        for (const ProblemFile& problem : problems) {
            for (size_t lane = 0; lane < lanes.size(); ++lane)
                items.push_back(item_of(problem, lanes[lane], lane, sample));
        }
    }
    return items;
}

/// Other judges' sets have problems that cannot run here, such as those for several GPUs.
void leave_out_unsupported(std::vector<ProblemFile>& problems, std::vector<std::string>& notes) {
    std::optional<Finding> first;
    std::erase_if(problems, [&](const ProblemFile& problem) {
        try {
            if (problem.path.extension() != ".py") SourceFiles().read(problem.path);
            return false;
        } catch (const Rejection& rejection) {
            if (!first) first = rejection.finding;
            notes.push_back(printable("Left out: " + rejection.finding.message));
            return true;
        }
    });
    if (problems.empty()) throw Rejection{first.value()};
}

/// Makes the record, so that the episode locks it before the problem's audit. A record that has
/// lost lines may not know its own `kernel.py`, on which the episode would refuse to go on.
void prepare_folder(const fs::path& folder) {
    if (fs::exists(folder / episode_file_name) && !fs::exists(folder / kernel_file_name)) return;
    const EpisodeFile record(folder);
    const std::optional<Episode>& episode = record.episode();
    const KernelFile kernel(folder);
    if (episode && !episode->ending && kernel.is_foreign(*episode)) kernel.set_aside();
}

}  // namespace

std::string settle_device(const std::string& device, SweepSettings& settings) {
    if (!settings.backend) return device;
    const bool is_for_cpu = settings.backend == "cpu";
    if (device == "auto") return is_for_cpu ? "cpu" : "cuda";
    if (is_for_cpu && device != "cpu") refuse("The cpu backend needs --device cpu.");
    if (!is_for_cpu && device == "cpu") {
        settings.notes.push_back(fmt::format(
            "The device is the CPU, so the backend is cpu, not {}.", *settings.backend));
        settings.backend = "cpu";
    }
    return device;
}

Plan plan_sweep(SweepSettings settings) {
    Plan plan;
    plan.name = settings.name;
    plan.command = "sweep";
    plan.folder = settings.folder;
    plan.concurrency = settings.concurrency;
    plan.most_gpus = settings.most_gpus;
    plan.notes = settings.notes;
    const std::string import_line =
        fmt::format("import {}", settings.backend ? find_backend(*settings.backend)->module : "");
    std::ranges::move(missing_language_notes({import_line}), std::back_inserter(plan.notes));
    settings.check.precision = precision_to_resume(settings.check, recorded_precision(plan));
    plan.terms[scopes::run] = episode_terms(settings);
    for (SweptModel& model : settings.models) {
        plan.lanes.push_back(lane_taking_key(model));
        Placement placement;
        placement.model = model.name;
        plan.terms[scopes::model(placement)] = model_terms(model);
    }
    std::vector<ProblemFile> problems =
        select_problems(find_problems(settings.problems), settings.selection, plan.notes);
    leave_out_unsupported(problems, plan.notes);
    plan.items = items_of(problems, plan.lanes, settings.samples);

    std::map<fs::path, CheckOptions> checks;
    for (const Item& item : plan.items) {
        if (checks.contains(item.problem)) continue;
        CheckOptions& check = checks[item.problem] = check_of_problem(settings.check, item.problem);
        plan.terms[scopes::problem(item.placement, item.problem)] = problem_terms(check);
    }
    plan.play = [sweep = std::move(settings), checks = std::move(checks), items = plan.items](
                    size_t number, const Desk& desk) {
        const Item& item = items[number];
        EpisodeOptions options{sweep.folder / item.folder, checks.at(item.problem),
                               sweep.models[item.lane].settings};
        options.check.device = desk.device;
        options.backend = sweep.backend;
        options.budgets = sweep.budgets;
        options.tools = sweep.tools;
        options.placement = item.placement;
        prepare_folder(options.folder);
        return play_episode(desk.services, options, desk.listener);
    };
    return plan;
}

}  // namespace warpjudge::sweep
