#include "sweep/rejudge.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "agent/device_text.hpp"
#include "agent/tools.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "scores/field.hpp"
#include "sweep/changes.hpp"
#include "sweep/eval_results.hpp"
#include "sweep/problem_files.hpp"
#include "sweep/run_folder.hpp"
#include "sweep/upstream_run.hpp"

namespace warpjudge::sweep {
namespace {

constexpr const char* results_name = "eval_results.json";

/// An attempt, matched with its problem.
struct Case {
    Attempt attempt;
    Item item;
    fs::path group;  ///< its folder, from the run's
    std::string precision;
};

/// Finds each attempt's problem and place.
class Matcher {
  public:
    Matcher(const RejudgeOptions& options, fs::path run)
        : options_(options), run_(std::move(run)), problems_(find_problems(options.problems)) {
        for (const ProblemFile& problem : problems_) {
            if (problem.variant) variants_.insert(*problem.variant);
        }
    }

    /// Throws std::invalid_argument, with the reason, if it cannot be judged.
    Case match(const Attempt& attempt) const {
        const fs::path group = attempt.folder.lexically_relative(options_.run).lexically_normal();
        const fs::path folder = (run_ / group / "").lexically_normal().parent_path();
        // PopcornBench's folders are <variant>/<model>.
        const std::string parent = folder.parent_path().filename();
        const bool is_under_variant = variants_.contains(parent);
        const std::string variant =
            is_under_variant ? parent : options_.variant.value_or(attempt.variant.value_or(""));
        const ProblemFile& problem = problem_of(attempt, variant);
        const fs::path above =
            is_under_variant ? group.parent_path().parent_path() : group.parent_path();

        const std::string name = fmt::format("level_{}_problem_{}_sample_{}", attempt.level,
                                             attempt.problem_id, attempt.sample);
        Item item{(episodes_folder_name / group / name).lexically_normal(),
                  0,
                  problem.path,
                  {above / folder.filename(), attempt.level, problem.variant, attempt.problem_id,
                   attempt.sample}};
        return {attempt, std::move(item), group, precision_of(attempt)};
    }

  private:
    const ProblemFile& problem_of(const Attempt& attempt, const std::string& variant) const {
        std::vector<const ProblemFile*> found;
        for (const ProblemFile& problem : problems_) {
            // A plain folder serves whatever level is asked of it.
            if (problem.id == attempt.problem_id &&
                problem.level.value_or(attempt.level) == attempt.level) {
                found.push_back(&problem);
            }
        }
        const bool has_choice = found.size() > 1;
        const std::string wanted = variant.empty() ? original_variant : variant;
        std::erase_if(found, [&](const ProblemFile* problem) {
            return (has_choice || (!variant.empty() && problem->level)) &&
                   problem->variant.value_or(original_variant) != wanted;
        });
        const std::string label =
            fmt::format("level {} {}problem {}", attempt.level,
                        variant.empty() ? "" : variant + " ", attempt.problem_id);
        if (found.size() != 1) {
            throw std::invalid_argument(fmt::format("{} has {} {}", options_.problems.string(),
                                                    found.empty() ? "no" : "more than one", label));
        }
        const fs::path& path = found.front()->path;
        const std::string name = attempt.problem_name.value_or(path.filename());
        if (name != path.filename() && name != path.stem()) {
            throw std::invalid_argument(
                fmt::format("{} was {} in the run, and not {}", label, name, path.string()));
        }
        return *found.front();
    }

    std::string precision_of(const Attempt& attempt) const {
        if (!options_.takes_recorded_precision || !attempt.precision)
            return options_.check.precision;
        if (precisions.contains(*attempt.precision)) return *attempt.precision;
        throw std::invalid_argument(
            fmt::format("the precision '{}' is unknown; pass --precision", *attempt.precision));
    }

    const RejudgeOptions& options_;
    fs::path run_;  ///< absolute
    std::vector<ProblemFile> problems_;
    std::set<std::string> variants_{original_variant, "popcorn", "popcorn2"};
};

Opening opening_of(const Case& judged, CheckOptions& check, const Desk& desk) {
    const Survey survey = desk.judge.survey(desk.device, false, desk.listener);
    if (survey.verdict.status() != Status::accepted)
        throw Rejection{survey.verdict.findings.front()};
    Opening opening;
    opening.started_at = utc_now();
    opening.problem = {check.problem_path, check.files.read(check.problem_path).source.text};
    opening.model.name = judged.attempt.model.value_or(judged.item.placement.model.value_or(""));
    opening.placement = judged.item.placement;
    opening.hardware = device_name(survey);
    opening.precision = check.precision;
    opening.settings = terms_of(check);
    opening.settings["candidate"] = judged.attempt.kernel_path.string();
    opening.settings["recorded"] = judged.attempt.recorded;
    return opening;
}

/// That this machine has no GPU changes no verdict. Candidates often assert that they are on one.
bool lacks_a_gpu(const Verdict& verdict) {
    if (verdict.has(codes::needs_gpu)) return true;
    if (!verdict.has(codes::exception) || !verdict.hardware || verdict.hardware->gpu) return false;
    const Finding& error = verdict.findings.front();
    const std::string words = error.message + (error.location ? error.location->text : "");
    return contains(words, "cuda") || contains(words, "CUDA");
}

Episode hear_case(const Case& judged, const fs::path& out, CheckOptions check, const Desk& desk) {
    EpisodeFile record(out / judged.item.folder);
    if (record.episode() && record.episode()->ending) return *record.episode();
    if (!record.episode()) record.open(opening_of(judged, check, desk));
    const std::optional<std::string>& kernel = judged.attempt.kernel;
    Verdict verdict;
    if (kernel) {
        // The text that goes on record is judged, whatever has become of its file.
        check.candidate_path = judged.attempt.kernel_path;
        check.files.give(check.candidate_path, *kernel);
        verdict = desk.judge.check(check, desk.listener);
    } else {
        verdict = desk.judge.audit(check, desk.listener);  // an unfit problem counts against nobody
    }
    if (lacks_a_gpu(verdict)) {
        record.pause(
            {utc_now(), "judge_error",
             "It seems to need a GPU, so it waits for one. " + verdict.findings.front().message});
    } else if (verdict.status() == Status::judge_error || lacks_a_module(verdict)) {
        record.pause({utc_now(), "judge_error", verdict.findings.front().message});
    } else {
        const bool has_verdict = kernel || verdict.status() == Status::bad_problem;
        record.end({utc_now(), EndReason::rejudged, kernel,
                    has_verdict ? to_json(verdict) : OrderedJson()});
    }
    return record.episode().value();
}

bool is_selected(const Attempt& attempt, const RejudgeOptions& options) {
    return (options.levels.empty() || options.levels.contains(attempt.level)) &&
           (options.ids.empty() || options.ids.contains(attempt.problem_id));
}

void note_absent(std::set<int> wanted, const std::vector<Attempt>& attempts, int Attempt::*field,
                 std::string_view noun, std::vector<std::string>& notes) {
    for (const Attempt& attempt : attempts) wanted.erase(attempt.*field);
    if (!wanted.empty())
        notes.push_back(
            fmt::format("No candidate has the {} {}.", noun, fmt::join(wanted, " or ")));
}

/// All of the run's, so that results from an earlier selection stay in the files.
std::vector<Case> cases_of(const RejudgeOptions& options, const fs::path& run,
                           std::vector<std::string>& notes) {
    const std::vector<Attempt> attempts = read_upstream_run(options.run, notes);
    note_absent(options.levels, attempts, &Attempt::level, "level", notes);
    note_absent(options.ids, attempts, &Attempt::problem_id, "id", notes);
    const Matcher matcher(options, run);
    std::vector<Case> cases;
    std::map<std::string, size_t> unmatched;  // by the reason
    for (const Attempt& attempt : attempts) {
        try {
            cases.push_back(matcher.match(attempt));
        } catch (const std::invalid_argument& reason) {
            if (is_selected(attempt, options)) ++unmatched[reason.what()];
        }
    }
    for (const auto& [reason, count] : unmatched)
        notes.push_back(fmt::format("{} left out: {}.", count_of(count, "candidate"), reason));
    const auto is_wanted = [&](const Case& one) { return is_selected(one.attempt, options); };
    if (std::ranges::any_of(cases, is_wanted)) return cases;
    if (unmatched.empty()) refuse("No candidate has those levels and ids.");
    refuse(printable(fmt::format("No candidate can be judged: {}.", unmatched.begin()->first)),
           "--problems names the folder that holds level1, level2 and so on. Check --variant too.");
}

size_t lane_for(const std::string& model, std::vector<Lane>& lanes) {
    const size_t lane = std::ranges::find(lanes, model, &Lane::name) - lanes.begin();
    if (lane == lanes.size()) lanes.push_back({model});
    return lane;
}

void add_items(const RejudgeOptions& options, const std::vector<Case>& cases, Plan& plan) {
    std::vector<const Case*> chosen;
    std::map<fs::path, SourceFiles> sources;
    for (const Case& one : cases) {
        if (!is_selected(one.attempt, options)) continue;
        chosen.push_back(&one);
        Item& item = plan.items.emplace_back(one.item);
        item.lane = lane_for(item.placement.model.value_or(""), plan.lanes);
        plan.terms[scopes::problem(item.placement, item.problem)] =
            terms_of(sources[item.problem].read(item.problem));
        plan.terms[scopes::candidate(item.folder)] = {
            {"sha256", sha256_hex(one.attempt.kernel.value_or(""))},
            {"precision", one.precision},
            {"variant", item.placement.variant}};
    }
    plan.play = [&options, chosen, sources = std::move(sources)](size_t item, const Desk& desk) {
        const Case& judged = *chosen[item];
        CheckOptions check = options.check;
        check.problem_path = judged.item.problem;
        check.files = sources.at(judged.item.problem);
        check.precision = judged.precision;
        check.device = desk.device;
        check.stress = check.stress || judged.attempt.recorded.contains("stress");
        return hear_case(judged, options.out, check, desk);
    };
}

/// Upstream's file has room for one model and one level.
fs::path results_file(const Case& one) {
    const fs::path level = fmt::format("level{}", one.attempt.level);
    return ("results" / one.group / level / results_name).lexically_normal();
}

std::vector<std::string> write_results(const std::map<fs::path, OrderedJson>& results,
                                       const fs::path& out) {
    std::vector<std::string> files;
    if (results.size() > 1) fs::remove(out / results_name);  // from when the run had fewer
    for (const auto& [file, json] : results) {
        const fs::path path = out / (results.size() == 1 ? results_name : file);
        fs::create_directories(path.parent_path());
        publish_file(path, dump(json, 4) + "\n");
        files.push_back(path);
    }
    return files;
}

Addendum conclude(const std::vector<Case>& cases, const fs::path& out) {
    std::map<fs::path, OrderedJson> results;
    std::vector<ChangedItem> changes;
    size_t compared = 0;
    for (const Case& one : cases) {
        const Attempt& attempt = one.attempt;
        OrderedJson& file =
            results.try_emplace(results_file(one), OrderedJson::object()).first->second;
        const std::optional<Episode> episode =
            read_unless_damaged(out / one.item.folder / episode_file_name);
        if (!episode || !episode->ending) continue;
        file[std::to_string(attempt.problem_id)].push_back(
            upstream_result(*episode->ending, attempt.sample));
        if (attempt.recorded.is_null()) continue;
        ++compared;
        if (const auto change = change_between({attempt.recorded, "the recorded verdict"},
                                               {episode->ending->verdict, "the verdict"}))
            changes.push_back({one.item, *change});
    }
    const std::vector<std::string> files = write_results(results, out);
    std::string text = changes_text(changes, compared, Terminal::of_stdout());
    for (const std::string& file : files) text += "Wrote " + printable(file) + "\n";
    return {text,
            {{"compared", compared}, {"changes", changes_json(changes)}, {"eval_results", files}}};
}

bool lies_within(const fs::path& inner, const fs::path& outer) {
    const fs::path way = inner.lexically_relative(outer);
    return !way.empty() && *way.begin() != "..";
}

}  // namespace

int rejudge(const RejudgeOptions& options, const EngineOptions& engine) {
    std::error_code error;
    const fs::path run = fs::canonical(options.run, error);
    if (error) refuse(fmt::format("Cannot read {}: {}.", options.run, error.message()));
    const fs::path out = fs::weakly_canonical(fs::absolute(options.out), error);
    if (lies_within(out, run) || lies_within(run, out)) {
        refuse(fmt::format("One of {} and {} lies in the other, and the run is only to be read.",
                           options.run, options.out),
               "Choose another folder with --out.");
    }
    Plan plan;
    plan.name = run.filename();
    plan.command = "rejudge";
    plan.folder = options.out;
    plan.terms[scopes::run] = terms_of(options.check);
    if (options.takes_recorded_precision) plan.terms[scopes::run]["precision"] = "as recorded";
    plan.terms[scopes::run]["name"] = plan.name;
    const std::vector<Case> cases = cases_of(options, run, plan.notes);
    add_items(options, cases, plan);
    return carry_out(std::move(plan), engine, [&] { return conclude(cases, options.out); });
}

}  // namespace warpjudge::sweep
