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

/// Flat, so that it is also a row of the CSV.
OrderedJson score_json(const Score& score, std::span<const size_t> ks) {
    const ProblemSet set = score.set.value_or(ProblemSet{});
    OrderedJson row = {
        {"model", text_or_null(score.model)},     {"judge", name_of(score.judged)},
        {"scope", score.set ? "level" : "model"}, {"level", set.level},
        {"variant", text_or_null(set.variant)},   {"problems", score.problems.size()}};
    row.update(tally_json(score.tally));
    for (const double p : usual_fast_p)
        row[fmt::format("fast_{:g}", p)] = fast_p(score.problems, p);
    row["geometric_mean_speedup"] = geometric_mean_speedup(score.problems);
    row["mean_speed_of_light"] = mean_speed_of_light(score.problems);
    for (const size_t k : ks) row[fmt::format("pass@{}", k)] = pass_at_k(score.problems, k);
    row["group"] = score.group;
    row["timer"] = text_or_null(timer_label(score.timer));
    row["timed_otherwise"] = score.timed_otherwise;
    row["opponents"] = text_or_null(fmt::to_string(fmt::join(score.opponents, ",")));
    return row;
}

OrderedJson summary_json(const EpisodeSummary& episode) {
    return {{"model", episode.model},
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
}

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

}  // namespace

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

OrderedJson to_json(const Run& run, const Scores& scores) {
    const auto rows = [&](const std::vector<Score>& some) {
        OrderedJson all = OrderedJson::array();
        for (const Score& score : some) all.push_back(score_json(score, scores.ks));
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
    return json;
}

std::string scores_csv(const Scores& scores) {
    std::string csv = csv_heading(score_json({}, scores.ks));
    for (const auto* some : {&scores.models, &scores.levels}) {
        for (const Score& score : *some) csv += csv_row(score_json(score, scores.ks));
    }
    return csv;
}

std::string episodes_csv(std::span<const EpisodeSummary> episodes) {
    std::string csv = csv_heading(summary_json({}));
    for (const EpisodeSummary& episode : episodes) csv += csv_row(summary_json(episode));
    return csv;
}

}  // namespace warpjudge
