#include "sweep/rejudge.hpp"

#include <set>

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "agent/device_text.hpp"
#include "agent/terms.hpp"
#include "agent/tools.hpp"
#include "base/field.hpp"
#include "base/sha256.hpp"
#include "base/text.hpp"
#include "judge/blame.hpp"
#include "sweep/changes.hpp"
#include "sweep/eval_results.hpp"
#include "sweep/missing_languages.hpp"
#include "sweep/rejudge_cases.hpp"
#include "sweep/run_folder.hpp"
#include "sweep/solution_cases.hpp"

namespace warpjudge::sweep {
namespace {

constexpr const char* results_name = "eval_results.json";

Opening opening_of(const Case& judged, CheckOptions& check, const Desk& desk) {
    const Survey survey = desk.services.survey(desk.device, desk.listener);
    if (!survey.verdict.is_accepted()) throw Rejection{survey.verdict.error()};
    Opening opening;
    opening.started_at = utc_now();
    opening.problem = {check.problem_path, check.files.read(check.problem_path).source.text};
    opening.model.name =
        judged.attempt.config.model.value_or(judged.item.placement.model.value_or(""));
    opening.placement = judged.item.placement;
    opening.hardware = device_name(survey);
    opening.precision = check.precision;
    opening.settings = judging_terms(check);
    opening.settings["candidate"] = judged.attempt.kernel_path.string();
    opening.settings["recorded"] = judged.attempt.recorded;
    return opening;
}

/// That this machine has no GPU changes no verdict, even where the CPU was asked for.
bool lacks_a_gpu(const Verdict& verdict) {
    return verdict.hardware && !verdict.hardware->gpu &&
           std::ranges::any_of(verdict.findings, seems_to_need_gpu);
}

/// A sample without a kernel counts against its model only if the problem passes the audit. A run
/// may lack many samples of one problem, so a passed audit is not repeated.
class Audits {
  public:
    Verdict of(const CheckOptions& check, const Desk& desk) {
        const Key key{check.problem_path, check.precision, check.stress};
        std::unique_lock lock(mutex_);
        if (passed_.contains(key)) return passed_.at(key);
        lock.unlock();
        Verdict verdict = desk.services.audit(check, desk.listener);
        lock.lock();
        if (verdict.is_accepted()) passed_.emplace(key, verdict);
        return verdict;
    }

  private:
    using Key = std::tuple<std::string, std::string, bool>;

    std::mutex mutex_;
    std::map<Key, Verdict> passed_;
};

Episode judge_case(const Case& judged, const fs::path& out, CheckOptions check, const Desk& desk,
                   Audits& audits) {
    EpisodeFile record(out / judged.item.folder);
    if (record.episode() && record.episode()->ending) return *record.episode();
    if (!record.episode()) record.open(opening_of(judged, check, desk));
    const std::optional<std::string>& kernel = judged.attempt.kernel;
    Verdict verdict;
    if (kernel) {
        // The text that goes on record is judged, whatever has become of its file.
        check.candidate_path = judged.attempt.kernel_path;
        check.files.give(check.candidate_path, *kernel);
        verdict = desk.check(check, desk.listener);
    } else {
        verdict = audits.of(check, desk);
    }
    if (lacks_a_gpu(verdict)) {
        record.pause({utc_now(), "judge_error",
                      "It seems to need a GPU, so it waits for one. " + verdict.error().message});
    } else if (verdict.status == Status::judge_error || is_fault_of_setup(verdict)) {
        record.pause({utc_now(), "judge_error", verdict.error().message});
    } else {
        const bool has_verdict = kernel || verdict.status == Status::bad_problem;
        record.end({utc_now(), EndReason::rejudged, kernel,
                    has_verdict ? std::optional(verdict) : std::nullopt});
    }
    return record.episode().value();
}

size_t lane_for(const std::string& model, std::vector<Lane>& lanes) {
    const size_t lane = std::ranges::find(lanes, model, &Lane::name) - lanes.begin();
    if (lane == lanes.size()) lanes.push_back({model});
    return lane;
}

void add_items(const RejudgeOptions& options, const std::vector<Case>& cases, Plan& plan) {
    std::vector<const Case*> chosen;
    std::vector<std::string_view> kernels;
    std::map<fs::path, CheckOptions> checks;
    for (const Case& one : cases) {
        if (!is_selected(one.attempt, options)) continue;
        chosen.push_back(&one);
        if (one.attempt.kernel) kernels.emplace_back(*one.attempt.kernel);
        Item& item = plan.items.emplace_back(one.item);
        item.lane = lane_for(item.placement.model.value_or(""), plan.lanes);
        if (!checks.contains(item.problem))
            checks[item.problem] = check_of_problem(options.check, item.problem);
        plan.terms[scopes::problem(item.placement, item.problem)] =
            problem_terms(checks[item.problem]);
        plan.terms[scopes::candidate(item.folder)] = {
            {"sha256", sha256_hex(one.attempt.kernel.value_or(""))},
            {"precision", one.precision},
            {"variant", item.placement.variant}};
    }
    std::ranges::move(missing_language_notes(kernels), std::back_inserter(plan.notes));
    plan.play = [&options, chosen, checks = std::move(checks), audits = std::make_shared<Audits>()](
                    size_t item, const Desk& desk) {
        const Case& judged = *chosen[item];
        CheckOptions check = checks.at(judged.item.problem);
        check.precision = judged.precision;
        check.device = desk.device;
        check.stress = check.stress || judged.attempt.recorded.contains("stress");
        return judge_case(judged, options.out, check, desk, *audits);
    };
}

/// Upstream's file has room for one model and one level.
fs::path results_file(const Case& one) {
    const std::optional<int> level = one.item.placement.level;
    const fs::path folder = level ? fmt::format("level{}", *level) : "";
    return ("results" / one.group / folder / results_name).lexically_normal();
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
    std::set<TimedBy> timers;
    for (const Case& one : cases) {
        const UpstreamAttempt& attempt = one.attempt;
        OrderedJson& file =
            results.try_emplace(results_file(one), OrderedJson::object()).first->second;
        const std::optional<Episode> episode =
            read_unless_damaged(out / one.item.folder / episode_file_name);
        if (!episode || !episode->ending) continue;
        const std::optional<int> id = one.item.placement.problem_id;
        file[id ? std::to_string(*id) : attempt.problem_name.value_or("")].push_back(
            upstream_result(*episode->ending, attempt.sample));
        const std::optional<Verdict>& verdict = episode->ending->verdict;
        if (verdict && verdict->timing) timers.insert(verdict->timing->timer);
        if (attempt.recorded.is_null()) continue;
        ++compared;
        if (const auto change =
                verdict ? change_between({attempt.recorded, "the recorded verdict"}, *verdict)
                        : std::nullopt)
            changes.push_back({one.item, *change});
    }
    const std::vector<std::string> files = write_results(results, out);
    std::string text = changes_text(changes, compared, Terminal::of_stdout());
    for (const std::string& file : files) text += "Wrote " + printable(file) + "\n";
    if (timers.size() > 1)
        text +=
            "Some runtimes are device times and some call times: see metadata.warpjudge.timer.\n";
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
    plan.terms[scopes::run] = run_terms(options.check);
    if (options.takes_recorded_precision) plan.terms[scopes::run]["precision"] = "as recorded";
    plan.terms[scopes::run]["name"] = plan.name;
    std::vector<Case> cases = solution_cases(options, run, plan.notes);
    if (cases.empty()) cases = cases_of(options, run, plan.notes);
    add_items(options, cases, plan);
    return carry_out(std::move(plan), engine, [&] { return conclude(cases, options.out); });
}

}  // namespace warpjudge::sweep
