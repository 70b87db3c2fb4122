#include "scores/details.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace warpjudge {
namespace {

/// A difference of shares, in percentage points.
std::string format_points(double difference) {
    const double points = std::round(1000 * difference) / 10;
    return points == 0 ? "0.0" : fmt::format("{:+.1f}", points);
}

std::string count_or_nothing(size_t count) {
    return count > 0 ? std::to_string(count) : "";
}

/// Leaves out the columns that say nothing, and is empty if only the first is left.
std::vector<ScoreColumn> without_blanks(std::vector<ScoreColumn> columns) {
    std::erase_if(columns, [](const ScoreColumn& column) {
        return std::ranges::all_of(column.cells, &std::string::empty);
    });
    if (columns.size() < 2) columns.clear();
    return columns;
}

std::string titled(std::string_view title, std::span<const ScoreColumn> columns) {
    if (columns.empty()) return "";
    return fmt::format("\n{}:\n{}\n", title, fmt::join(lines_of(columns), "\n"));
}

std::string intervals_text(const Scores& scores) {
    if (scores.tally.scored() < 2) return "";
    std::vector<ScoreColumn> columns{{"model", "", {}}};
    for (const Score& model : scores.models)
        columns[0].cells.push_back(label_among(scores.models, model));
    for (ScoreColumn& column : score_columns(scores.models, scores.ks.back()))
        columns.push_back({column.heading, "", std::move(column.intervals)});
    return titled("95% intervals, over problems", without_blanks(std::move(columns)));
}

std::string comparisons_text(std::span<const HeadToHead> comparisons,
                             std::span<const Score> models) {
    std::vector<ScoreColumn> columns = comparison_columns(comparisons, models);
    for (ScoreColumn& column : columns) {
        for (size_t row = 0; row < column.intervals.size(); ++row) {
            if (column.intervals[row].empty()) continue;
            column.cells[row] = fmt::format("{}{} ({})", column.stands_out[row] ? "*" : "",
                                            column.cells[row], column.intervals[row]);
        }
    }
    return titled("Head to head, on shared problems (* the 95% interval rules out a tie)", columns);
}

}  // namespace

std::string format_dollars(double dollars) {
    if (dollars >= 1000) return fmt::format("${:.0f}", dollars);
    const double digits = dollars > 0 ? std::ceil(-std::log10(dollars)) + 1 : 2;
    return fmt::format("${:.{}f}", dollars, static_cast<int>(std::clamp(digits, 2.0, 8.0)));
}

std::string name_of_problem(const ProblemKey& problem) {
    const auto& [set, id, name] = problem;
    if (!name.empty()) return name;
    return id ? fmt::format("problem {}", *id) : "no name";
}

std::vector<ScoreColumn> comparison_columns(std::span<const HeadToHead> comparisons,
                                            std::span<const Score> models) {
    ScoreColumn names{"pair", "", {}};
    ScoreColumn problems{
        "problems", "those on which both have a scored episode, under the same conditions", {}};
    ScoreColumn ahead{"ahead", "problems on which the first has the higher fast_1", {}};
    ScoreColumn behind{"behind", "problems on which the second has", {}};
    ScoreColumn correct{"correct", "the first less the second, in percentage points", {}};
    ScoreColumn fast{"fast_1", correct.meaning, {}};
    ScoreColumn speedup{"speedup@1", "the first over the second", {}};
    const auto add = [](ScoreColumn& column, const Estimate& estimate, auto format, double tie) {
        column.add(estimate, format);
        column.stands_out.push_back(estimate.rules_out(tie));
    };
    for (const HeadToHead& one : comparisons) {
        names.cells.push_back(one.model->label() + " vs " + label_among(models, *one.versus));
        problems.cells.push_back(std::to_string(one.problems));
        ahead.cells.push_back(one.fast_1.value ? std::to_string(one.ahead) : "");
        behind.cells.push_back(one.fast_1.value ? std::to_string(one.behind) : "");
        add(correct, one.fast_0, format_points, 0);
        add(fast, one.fast_1, format_points, 0);
        add(speedup, one.speedup_at_1, format_speedup, 1);
    }
    return without_blanks({names, correct, fast, speedup, problems, ahead, behind});
}

std::vector<ScoreColumn> expenses_columns(std::span<const Score> models) {
    std::vector<ScoreColumn> columns{
        {"model", "", {}},
        {"input", "tokens that were sent", {}},
        {"cached", "those of the input that the provider had cached", {}},
        {"output", "tokens that the model wrote", {}},
        {"reasoning", "those of the output that were reasoning", {}},
        {"uncounted", "replies without counts, which these figures leave out", {}},
        {"cost", "of all the episodes, scored or not, by the sweep's prices", {}},
        {"per episode", "the mean cost of a scored episode", {}},
        {"per correct", "what the scored episodes cost, over the correct kernels", {}}};
    const auto dollars = [](std::optional<double> cost) {
        return cost ? format_dollars(*cost) : "";
    };
    std::set<std::string> listed;  // a model with two timers has two scores of the same episodes
    for (const Score& model : models) {
        const Expenses& spent = model.expenses;
        if (!spent.has_tokens() || !listed.insert(model.label()).second) continue;
        const auto tokens = [](int64_t count) { return format_count(static_cast<double>(count)); };
        const std::array cells{
            model.label(),
            tokens(spent.tokens.input),
            tokens(spent.tokens.cached_input),
            tokens(spent.tokens.output),
            tokens(spent.tokens.reasoning),
            count_or_nothing(spent.uncounted_replies),
            dollars(spent.cost()),
            dollars(model.scored_expenses.cost_per(model.tally.scored())),
            dollars(model.scored_expenses.cost_per(model.tally.of(Standing::correct)))};
        for (size_t i = 0; i < cells.size(); ++i) columns.at(i).cells.push_back(cells.at(i));
    }
    return without_blanks(std::move(columns));
}

std::string details_text(const Scores& scores, std::span<const HeadToHead> comparisons) {
    return intervals_text(scores) + comparisons_text(comparisons, scores.models) +
           titled("Tokens and cost", expenses_columns(scores.models));
}

std::string problems_text(std::span<const Score> models) {
    const std::vector<ProblemRow> rows = problems_by_models(models);
    if (rows.empty()) return "";
    const auto set_of = [](const ProblemRow& row) { return std::get<ProblemSet>(row.problem); };
    const bool has_sets = set_of(rows.front()) != set_of(rows.back());
    std::vector<ScoreColumn> columns{{"problem", "", {}}};
    for (const Score& model : models) columns.push_back({label_among(models, model), "", {}});
    for (const ProblemRow& row : rows) {
        columns[0].cells.push_back((has_sets ? set_of(row).label() + ": " : "") +
                                   name_of_problem(row.problem));
        for (size_t i = 0; i < models.size(); ++i) {
            std::string& cell = columns[i + 1].cells.emplace_back();
            const Attempts* attempts = row.attempts[i];
            if (attempts == nullptr) continue;
            if (const auto best = attempts->best_speedup()) cell = format_speedup(*best) + " ";
            cell += fmt::format("{}/{}", attempts->correct, attempts->scored);
        }
    }
    return titled("By problem (the best speedup, and correct/scored)", columns);
}

}  // namespace warpjudge
