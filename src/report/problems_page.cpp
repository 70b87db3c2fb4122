#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "report/card.hpp"
#include "report/html.hpp"
#include "report/pages.hpp"
#include "scores/details.hpp"

namespace warpjudge {
namespace {

Json attempts_view(const Attempts* attempts, bool has_samples) {
    if (attempts == nullptr) return {{"page", ""}};
    const std::optional<double> best = attempts->best_speedup();
    const bool is_correct = attempts->correct > 0;
    const char* word = is_correct ? "correct" : "failed";
    const char* tone = is_correct ? "slower" : "failed";
    if (best > 1) tone = best > 2 ? "twice" : "faster";
    return {
        {"page", page_name_of(attempts->best_record)},
        {"tone", tone},
        {"text", best ? format_speedup(*best) : word},
        {"count", has_samples ? fmt::format("{}/{}", attempts->correct, attempts->scored) : ""}};
}

}  // namespace

std::string problems_page(const Run& run, const Scores& scores) {
    const bool has_samples = scores.ks.back() > 1;
    Json models = Json::array();
    for (const Score& model : scores.models) models.push_back(label_among(scores.models, model));
    Json rows = Json::array();
    std::string last_set;
    for (const ProblemRow& row : problems_by_models(scores.models)) {
        Json cells = Json::array();
        for (const Attempts* attempts : row.attempts)
            cells.push_back(attempts_view(attempts, has_samples));
        const std::string set =
            scores.has_several_levels() ? std::get<ProblemSet>(row.problem).label() : "";
        rows.push_back({{"set", std::exchange(last_set, set) != set ? set : ""},
                        {"problem", name_of_problem(row.problem)},
                        {"cells", std::move(cells)}});
    }
    const Json view = {{"name", run.name},
                       {"has_samples", has_samples},
                       {"notice", notice_of_opponents(scores.models)},
                       {"width", models.size() + 1},
                       {"models", std::move(models)},
                       {"rows", std::move(rows)}};
    return whole_page("Problems of " + run.name, render("problems.html", view), "episode.js");
}

}  // namespace warpjudge
