#include "sweep/rejudge_cases.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "problem/problem_paths.hpp"
#include "sweep/model_names.hpp"
#include "sweep/problem_files.hpp"
#include "sweep/run_folder.hpp"

namespace warpjudge::sweep {
namespace {

/// Finds each attempt's problem and place.
class Matcher {
  public:
    Matcher(const RejudgeOptions& options, const fs::path& run,
            const std::vector<UpstreamAttempt>& attempts)
        : options_(options), problems_(find_problems(options.problems)) {
        std::set<std::string> variants{original_variant, "popcorn", "popcorn2"};
        for (const ProblemFile& problem : problems_) {
            if (problem.variant) variants.insert(*problem.variant);
        }
        for (const UpstreamAttempt& attempt : attempts) {
            if (names_.contains(attempt.folder)) continue;
            const fs::path group = group_of(attempt);
            const fs::path folder = (run / group / "").lexically_normal().parent_path();
            fs::path above = group.parent_path();
            // PopcornBench's folders are <variant>/<model>.
            if (const std::string parent = folder.parent_path().filename();
                variants.contains(parent)) {
                variant_by_folder_[attempt.folder] = parent;
                above = above.parent_path();
            }
            names_[attempt.folder] = above / folder.filename();
        }
        join_levels(names_, attempts, run.filename());
    }

    const std::vector<ProblemFile>& problems() const { return problems_; }
    const std::string& model_of(const UpstreamAttempt& attempt) const {
        return names_.at(attempt.folder);
    }

    /// Throws std::invalid_argument, with the reason, if it cannot be judged.
    Case match(const UpstreamAttempt& attempt) const {
        const auto placed = variant_by_folder_.find(attempt.folder);
        const std::string variant =
            placed != variant_by_folder_.end()
                ? placed->second
                : options_.variant.value_or(attempt.config.variant.value_or(""));
        return case_of(attempt, problem_of(attempt, variant));
    }

    Case case_of(const UpstreamAttempt& attempt, const ProblemFile& problem) const {
        const fs::path group = group_of(attempt);
        const std::string name = fmt::format("level_{}_problem_{}_sample_{}", attempt.level,
                                             attempt.problem_id, attempt.sample);
        Item item{(episodes_folder_name / group / name).lexically_normal(),
                  0,
                  problem.path,
                  {model_of(attempt), attempt.level, problem.variant, attempt.problem_id,
                   attempt.sample}};
        return {attempt, std::move(item), group, precision_of(attempt.config, problem.path)};
    }

  private:
    fs::path group_of(const UpstreamAttempt& attempt) const {
        return attempt.folder.lexically_relative(options_.run).lexically_normal();
    }

    const ProblemFile& problem_of(const UpstreamAttempt& attempt,
                                  const std::string& variant) const {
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

    std::string precision_of(const UpstreamConfig& config, const fs::path& problem) const {
        if (!options_.takes_recorded_precision) return options_.check.precision;
        if (config.precision &&
            (config.precision == declared_precision || precisions.contains(*config.precision)))
            return *config.precision;
        // KernelBench casts by default, and the other formats' judges never do.
        if (!config.precision && !config.unread_file) {
            const bool is_bundled = problem.extension() == ".json" || is_problem_folder(problem);
            return is_bundled ? std::string(declared_precision) : "fp32";
        }
        throw std::invalid_argument(
            config.precision
                ? fmt::format("the precision '{}' is unknown; pass --precision", *config.precision)
                : fmt::format("the precision is unknown, since {} cannot be read; mend it, or pass "
                              "--precision",
                              config.unread_file->string()));
    }

    const RejudgeOptions& options_;
    std::vector<ProblemFile> problems_;
    ModelNames names_;
    std::map<fs::path, std::string> variant_by_folder_;
};

/// The samples that one folder should hold for each problem of one level.
struct Quota {
    const Case* example = nullptr;  ///< gives the folder, the config and the variant
    int level = 0;
    std::set<int> samples;
};

/// One for each level that a folder has candidates of, and for each that --levels asks for and of
/// which a model that takes part has none.
std::vector<Quota> quotas_of(const std::vector<Case>& cases,
                             const std::vector<UpstreamAttempt>& attempts, const Matcher& matcher,
                             const std::set<int>& asked_levels) {
    std::map<std::pair<fs::path, int>, Quota> by_folder;
    for (const Case& one : cases) {
        const int level = one.attempt.level;
        by_folder.try_emplace({one.attempt.folder, level}, Quota{&one, level, {}})
            .first->second.samples.insert(one.attempt.sample);
    }
    std::set<std::pair<std::string, int>> covered;
    for (const UpstreamAttempt& attempt : attempts)
        covered.emplace(matcher.model_of(attempt), attempt.level);
    std::vector<Quota> quotas;
    for (const auto& [place, quota] : by_folder) {
        quotas.push_back(quota);
        if (!asked_levels.contains(quota.level)) continue;
        for (const int level : asked_levels) {
            if (covered.emplace(matcher.model_of(quota.example->attempt), level).second)
                quotas.push_back({quota.example, level, quota.samples});
        }
    }
    return quotas;
}

bool falls_under(const Quota& quota, const ProblemFile& problem) {
    // A plain folder of problems has no level, and is taken for that of the candidates.
    return problem.id && problem.level.value_or(quota.example->attempt.level) == quota.level &&
           problem.variant.value_or(original_variant) ==
               quota.example->item.placement.variant.value_or(original_variant) &&
           !is_collective(problem);
}

/// Upstream counts a problem with no sample as a failure. It gets as many samples as the others
/// have, so that it counts in every pass@k. A problem that has some gets those that the run's
/// config asked for.
std::vector<Case> missing_cases(const std::vector<Quota>& quotas,
                                const std::vector<UpstreamAttempt>& attempts,
                                const Matcher& matcher) {
    std::map<std::tuple<fs::path, int, int>, std::set<int>> present;
    for (const UpstreamAttempt& attempt : attempts)
        present[{attempt.folder, attempt.level, attempt.problem_id}].insert(attempt.sample);
    std::vector<Case> missing;
    for (const Quota& quota : quotas) {
        UpstreamAttempt attempt;
        attempt.folder = quota.example->attempt.folder;
        attempt.config = quota.example->attempt.config;
        attempt.level = quota.level;
        for (const ProblemFile& problem : matcher.problems()) {
            if (!falls_under(quota, problem)) continue;
            attempt.problem_id = problem.id.value_or(0);
            std::set<int>& samples = present[{attempt.folder, attempt.level, attempt.problem_id}];
            const bool has_none = samples.empty();
            for (const int sample : quota.samples) {
                attempt.sample = sample;
                if ((has_none || sample < attempt.config.samples) && samples.insert(sample).second)
                    missing.push_back(matcher.case_of(attempt, problem));
            }
        }
    }
    return missing;
}

void note_missing(const std::vector<Case>& missing, const RejudgeOptions& options,
                  std::vector<std::string>& notes) {
    std::map<std::string, size_t> counts;
    for (const Case& one : missing) {
        if (is_selected(one.attempt, options)) ++counts[one.item.placement.model.value_or("")];
    }
    for (const auto& [model, count] : counts) {
        notes.push_back(
            fmt::format("{} lacks {}. As upstream, each counts as a failure. To score fewer "
                        "problems, pass --ids and a new --out.",
                        model, count_of(count, "sample")));
    }
}

/// Records are never rewritten, so a folder that has some keeps its model's name from them.
void keep_recorded_names(std::vector<Case>& cases, const fs::path& out) {
    std::map<fs::path, std::optional<std::string>> recorded;
    for (const Case& one : cases) {
        if (recorded.contains(one.group)) continue;
        if (const auto episode = read_unless_damaged(out / one.item.folder / episode_file_name))
            recorded[one.group] = episode->opening.placement.model;
    }
    for (Case& one : cases) {
        if (recorded.contains(one.group)) one.item.placement.model = recorded.at(one.group);
    }
}

void note_absent(std::set<int> wanted, const std::vector<UpstreamAttempt>& attempts,
                 int UpstreamAttempt::*field, std::string_view noun,
                 std::vector<std::string>& notes) {
    for (const UpstreamAttempt& attempt : attempts) wanted.erase(attempt.*field);
    if (wanted.empty()) return;
    const std::string numbers = fmt::to_string(fmt::join(wanted, " or "));
    notes.push_back(fmt::format("No candidate has the {} {}.", noun, shorten(numbers, 200)));
}

}  // namespace

bool is_selected(const UpstreamAttempt& attempt, const RejudgeOptions& options) {
    return (options.levels.empty() || options.levels.contains(attempt.level)) &&
           (options.ids.empty() || options.ids.contains(attempt.problem_id));
}

std::vector<Case> cases_of(const RejudgeOptions& options, const fs::path& run,
                           std::vector<std::string>& notes) {
    const std::optional<int> only_level =
        options.levels.size() == 1 ? std::optional(*options.levels.begin()) : std::nullopt;
    const std::vector<UpstreamAttempt> attempts = read_upstream_run(options.run, only_level, notes);
    note_absent(options.levels, attempts, &UpstreamAttempt::level, "level", notes);
    note_absent(options.ids, attempts, &UpstreamAttempt::problem_id, "id", notes);
    const Matcher matcher(options, run, attempts);
    std::vector<Case> cases;
    std::map<std::string, size_t> unmatched;  // by the reason
    for (const UpstreamAttempt& attempt : attempts) {
        try {
            if (!attempt.is_left_out) cases.push_back(matcher.match(attempt));
        } catch (const std::invalid_argument& reason) {
            if (is_selected(attempt, options)) ++unmatched[reason.what()];
        }
    }
    for (const auto& [reason, count] : unmatched)
        notes.push_back(fmt::format("{} left out: {}.", count_of(count, "candidate"), reason));
    if (std::ranges::none_of(cases,
                             [&](const Case& one) { return is_selected(one.attempt, options); })) {
        if (unmatched.empty()) {
            refuse("No candidate has those levels and ids.",
                   "A level in a file's name, a folder's name or the run's config overrules "
                   "--levels.");
        }
        refuse(printable(fmt::format("No candidate can be judged: {}.", unmatched.begin()->first)),
               "--problems names the folder that holds level1, level2 and so on. Check --variant "
               "too.");
    }

    const std::vector<Case> missing =
        missing_cases(quotas_of(cases, attempts, matcher, options.levels), attempts, matcher);
    note_missing(missing, options, notes);
    cases.insert(cases.end(), missing.begin(), missing.end());
    std::ranges::sort(cases, {}, [](const Case& one) {
        return std::tie(one.group, one.attempt.level, one.attempt.problem_id, one.attempt.sample);
    });
    keep_recorded_names(cases, options.out);
    return cases;
}

}  // namespace warpjudge::sweep
