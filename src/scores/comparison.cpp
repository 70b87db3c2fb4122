#include "scores/comparison.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"

namespace warpjudge {
namespace {

const Attempts* attempts_on(const ProblemKey& problem, const Score& score) {
    const auto found = std::ranges::lower_bound(score.problems, problem, {}, &Attempts::problem);
    return found != score.problems.end() && found->problem == problem ? &*found : nullptr;
}

std::optional<HeadToHead> comparison_of(const Score& model, const Score& versus) {
    std::vector<Attempts> own;
    std::vector<Attempts> others;
    for (const Attempts& attempts : model.problems) {
        const Attempts* other = attempts_on(attempts.problem, versus);
        if (other == nullptr || !other->conditions.agrees_with(attempts.conditions)) continue;
        if (attempts.has_other_timer || other->has_other_timer) continue;
        own.push_back(attempts);
        others.push_back(*other);
    }
    if (own.empty()) return std::nullopt;
    const Estimator estimator;
    HeadToHead comparison{.model = &model,
                          .versus = &versus,
                          .problems = own.size(),
                          .fast_0 = estimator.fast_p_difference(own, others, 0),
                          .fast_1 = estimator.fast_p_difference(own, others, 1),
                          .speedup_at_1 = estimator.speedup_at_1_ratio(own, others)};
    for (size_t i = 0; i < own.size(); ++i) {
        if (own[i].share_above(1) > others[i].share_above(1)) ++comparison.ahead;
        if (own[i].share_above(1) < others[i].share_above(1)) ++comparison.behind;
    }
    return comparison;
}

void require_model(std::span<const Score> models, std::string_view name) {
    if (models.empty() || std::ranges::count(models, name, &Score::model) > 0) return;
    std::set<std::string> names;
    for (const Score& score : models) names.insert(score.model);
    refuse(
        fmt::format("No model here is named '{}'.", shorten(name, 80)),
        printable(shorten(fmt::format("--versus takes one of: {}.", fmt::join(names, ", ")), 400)));
}

}  // namespace

std::vector<HeadToHead> compare_models(std::span<const Score> models, std::string_view versus) {
    if (!versus.empty()) require_model(models, versus);
    std::vector<HeadToHead> comparisons;
    const auto add = [&](const Score& model, const Score& other) {
        if (&model == &other) return;
        if (const auto comparison = comparison_of(model, other)) comparisons.push_back(*comparison);
    };
    for (const std::span<const Score> alike : by_judge_and_timer(models)) {
        if (versus.empty() && alike.size() <= most_models_in_all_pairs) {
            for (size_t i = 0; i < alike.size(); ++i) {
                for (const Score& lower : alike.subspan(i)) add(alike[i], lower);
            }
            continue;
        }
        const auto fixed =
            versus.empty() ? alike.begin() : std::ranges::find(alike, versus, &Score::model);
        if (fixed == alike.end()) continue;
        for (const Score& model : alike) add(model, *fixed);
    }
    return comparisons;
}

std::vector<ProblemRow> problems_by_models(std::span<const Score> models) {
    std::set<ProblemKey> problems;
    for (const Score& model : models)
        problems.insert(model.problems_run.begin(), model.problems_run.end());
    std::vector<ProblemRow> rows;
    for (const ProblemKey& problem : problems) {
        rows.push_back({problem, {}});
        for (const Score& model : models)
            rows.back().attempts.push_back(attempts_on(problem, model));
    }
    return rows;
}

}  // namespace warpjudge
