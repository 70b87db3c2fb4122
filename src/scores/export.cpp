#include "scores/export.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "scores/table.hpp"

namespace warpjudge {
namespace {

constexpr int scores_schema = 1;

OrderedJson text_or_null(const std::string& text) {
    return text.empty() ? OrderedJson() : OrderedJson(text);
}

OrderedJson tally_json(const Tally& tally) {
    return {{"episodes", tally.all()},
            {"correct", tally.of(Standing::correct)},
            {"failed", tally.of(Standing::failed)},
            {"unfit", tally.of(Standing::unfit)},
            {"errors", tally.of(Standing::error)},
            {"unfinished", tally.of(Standing::unfinished)},
            {"refused", tally.refused()}};
}

void add_interval(const std::string& name, const Estimate& estimate, OrderedJson& row) {
    const std::optional<Interval>& interval = estimate.interval;
    row[name + "_low"] = interval ? OrderedJson(interval->low) : OrderedJson();
    row[name + "_high"] = interval ? OrderedJson(interval->high) : OrderedJson();
}

void add_expenses(const Expenses& spent, OrderedJson& row) {
    const auto count = [&](int64_t tokens) {
        return spent.has_tokens() ? OrderedJson(tokens) : OrderedJson();
    };
    row["input_tokens"] = count(spent.tokens.input);
    row["cached_input_tokens"] = count(spent.tokens.cached_input);
    row["output_tokens"] = count(spent.tokens.output);
    row["reasoning_tokens"] = count(spent.tokens.reasoning);
    row["uncounted_replies"] = spent.uncounted_replies;
    row["cost_usd"] = spent.cost();
}

/// Flat, so that it is also a row of the CSV.
OrderedJson score_json(const Score& score) {
    const ProblemSet set = score.set.value_or(ProblemSet{});
    OrderedJson row = {
        {"model", text_or_null(score.model)},     {"judge", name_of(score.judged)},
        {"scope", score.set ? "level" : "model"}, {"level", set.level},
        {"variant", text_or_null(set.variant)},   {"problems", score.problems.size()}};
    row.update(tally_json(score.tally));
    OrderedJson intervals =
        OrderedJson::object();  // last, so that earlier columns keep their places
    const auto add = [&](const std::string& name, const Estimate& estimate) {
        row[name] = estimate.value;
        add_interval(name, estimate, intervals);
    };
    const Estimates& estimates = score.estimates;
    for (const auto& [p, estimate] : estimates.fast) add(fmt::format("fast_{:g}", p), estimate);
    add("geometric_mean_speedup", estimates.geometric_mean_speedup);
    add("mean_speed_of_light", estimates.mean_speed_of_light);
    for (const auto& [k, estimate] : estimates.pass_at) add(fmt::format("pass@{}", k), estimate);
    row["group"] = score.group;
    row["timer"] = text_or_null(timer_label(score.timer));
    row["timed_otherwise"] = score.timed_otherwise;
    row["opponents"] = text_or_null(fmt::to_string(fmt::join(score.opponents, ",")));
    for (const auto& [k, estimate] : estimates.speedup_at)
        add(fmt::format("speedup@{}", k), estimate);
    add_expenses(score.expenses, row);
    row.update(intervals);
    return row;
}

OrderedJson summary_json(const EpisodeSummary& episode) {
    OrderedJson row = {{"model", episode.model},
                       {"judge", name_of(episode.judged)},
                       {"level", episode.level},
                       {"variant", episode.variant},
                       {"problem_id", episode.problem_id},
                       {"problem", episode.problem},
                       {"sample", episode.sample},
                       {"standing", name_of(episode.standing)},
                       {"outcome", episode.outcome},
                       {"cause", episode.cause},
                       {"speedup", episode.speedup},
                       {"speed_of_light", episode.speed_of_light},
                       {"call_us", episode.call_us},
                       {"reference_call_us", episode.reference_call_us},
                       {"turns", episode.turns},
                       {"tool_calls", episode.tool_calls},
                       {"tokens", episode.tokens},
                       {"model_s", episode.model_s},
                       {"tool_s", episode.tool_s},
                       {"hardware", episode.hardware},
                       {"record", episode.record},
                       {"message", episode.message},
                       {"precision", episode.precision},
                       {"warnings", episode.warnings},
                       {"recorded", episode.recorded},
                       {"change", episode.change ? name_of(episode.change->kind) : ""},
                       {"refused", episode.refused},
                       {"within_noise", episode.is_within_noise},
                       {"timer", timer_label(episode.timer)},
                       {"time_us", episode.time_us},
                       {"reference_time_us", episode.reference_time_us},
                       {"host_us", episode.host_us},
                       {"opponent", episode.opponent}};
    add_expenses(episode.expenses, row);
    return row;
}

OrderedJson comparison_json(const HeadToHead& comparison) {
    const Score& model = *comparison.model;
    const auto if_timed = [&](size_t count) {
        return comparison.fast_1.value ? OrderedJson(count) : OrderedJson();
    };
    OrderedJson row = {
        {"model", text_or_null(model.model)},   {"versus", text_or_null(comparison.versus->model)},
        {"judge", name_of(model.judged)},       {"timer", text_or_null(timer_label(model.timer))},
        {"problems", comparison.problems},      {"ahead", if_timed(comparison.ahead)},
        {"behind", if_timed(comparison.behind)}};
    for (const auto& [name, estimate] : {std::pair("fast_0_difference", comparison.fast_0),
                                         {"fast_1_difference", comparison.fast_1},
                                         {"speedup@1_ratio", comparison.speedup_at_1}}) {
        row[name] = estimate.value;
        add_interval(name, estimate, row);
    }
    return row;
}

OrderedJson attempts_json(const Score& model, const Attempts& attempts) {
    const auto& [set, id, name] = attempts.problem;
    return {{"level", set.level},
            {"variant", text_or_null(set.variant)},
            {"problem_id", id},
            {"problem", name},
            {"model", text_or_null(model.model)},
            {"judge", name_of(model.judged)},
            {"timer", text_or_null(timer_label(model.timer))},
            {"scored", attempts.scored},
            {"correct", attempts.correct},
            {"faster",
             are_untimed({&attempts, 1}) ? OrderedJson() : OrderedJson(attempts.count_above(1))},
            {"best_speedup", attempts.best_speedup()},
            {"record", attempts.best_record}};
}

OrderedJson by_problem_json(std::span<const Score> models) {
    OrderedJson rows = OrderedJson::array();
    for (const ProblemRow& row : problems_by_models(models)) {
        for (size_t i = 0; i < models.size(); ++i) {
            if (row.attempts[i] != nullptr)
                rows.push_back(attempts_json(models[i], *row.attempts[i]));
        }
    }
    return rows;
}

}  // namespace

std::string csv_heading(const OrderedJson& row) {
    std::vector<std::string> keys;
    for (const auto& member : row.items()) keys.push_back(member.key());
    return fmt::format("{}\r\n", fmt::join(keys, ","));
}

std::string csv_row(const OrderedJson& row) {
    std::vector<std::string> cells;
    for (const OrderedJson& value : row) {
        cells.push_back(value.is_string() ? csv_text_cell(value.get_ref<const std::string&>())
                        : value.is_null() ? ""
                                          : value.dump());
    }
    return fmt::format("{}\r\n", fmt::join(cells, ","));
}

std::string csv_text_cell(std::string_view text) {
    std::string cell;
    bool starts_cell = true;
    for (const char c : printable(text)) {
        if (starts_cell && contains("=+-@", {&c, 1})) cell += '\'';
        cell += c;
        // A spreadsheet that splits at semicolons or tabs starts a cell there, quoted or not.
        starts_cell = c == ';' || c == '\t' || c == '\n' || (starts_cell && (c == ' ' || c == '"'));
    }
    if (cell.find_first_of("\",\n") == std::string::npos) return cell;
    return '"' + replace_all(cell, "\"", "\"\"") + '"';
}

OrderedJson to_json(const Run& run, const Scores& scores, std::span<const HeadToHead> comparisons) {
    const auto rows = [&](const std::vector<Score>& some) {
        OrderedJson all = OrderedJson::array();
        for (const Score& score : some) all.push_back(score_json(score));
        return all;
    };
    OrderedJson json = {{"schema", scores_schema},
                        {"kind", "scores"},
                        {"name", run.name},
                        {"planned", run.planned},
                        {"against", run.against}};
    json.update(tally_json(scores.tally));
    json["models"] = rows(scores.models);
    json["levels"] = rows(scores.levels);
    json["skipped"] = run.skipped;
    json["intervals"] = {
        {"confidence", interval_confidence}, {"draws", bootstrap_draws}, {"seed", bootstrap_seed}};
    json["comparisons"] = OrderedJson::array();
    for (const HeadToHead& one : comparisons) json["comparisons"].push_back(comparison_json(one));
    json["by_problem"] = by_problem_json(scores.models);
    return json;
}

std::string scores_csv(const Scores& scores) {
    Score blank;
    blank.estimates = estimates_of({}, scores.ks);
    std::string csv = csv_heading(score_json(blank));
    for (const auto* some : {&scores.models, &scores.levels}) {
        for (const Score& score : *some) csv += csv_row(score_json(score));
    }
    return csv;
}

std::string comparisons_csv(std::span<const HeadToHead> comparisons) {
    const Score blank;
    HeadToHead of_blanks;
    of_blanks.model = of_blanks.versus = &blank;
    std::string csv = csv_heading(comparison_json(of_blanks));
    for (const HeadToHead& comparison : comparisons) csv += csv_row(comparison_json(comparison));
    return csv;
}

std::string problems_csv(std::span<const Score> models) {
    std::string csv = csv_heading(attempts_json({}, {}));
    for (const OrderedJson& row : by_problem_json(models)) csv += csv_row(row);
    return csv;
}

std::string episodes_csv(std::span<const EpisodeSummary> episodes) {
    std::string csv = csv_heading(summary_json({}));
    for (const EpisodeSummary& episode : episodes) csv += csv_row(summary_json(episode));
    return csv;
}

}  // namespace warpjudge
