#include "scores/summary.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/sha256.hpp"
#include "base/text.hpp"
#include "imports/trajectory.hpp"
#include "store/refusal.hpp"
#include "verdict/credit.hpp"

namespace warpjudge {
namespace {

constexpr size_t most_message_bytes = 200;

bool earns_no_speedup(const Verdict& verdict) {
    // What disturbed the timing may have slowed the reference by any factor.
    return !speed_is_its_own(verdict) || verdict.has(codes::timing_disturbed);
}

/// A kernel that did not meet the opponent has no speedup.
void take_speedup(const Timing& timing, std::string_view against, EpisodeSummary& summary) {
    std::optional<Speedup> speedup = timing.race().speedup;
    if (!speedup) return;
    const std::string name =
        against == best_opponent ? timing.against_best().first : std::string(against);
    Change change = timing.change;
    if (name != reference_name) {
        if (!timing.baselines.contains(name)) return;
        speedup = timing.baselines.at(name).speedup;
        change = change_of(*speedup);
    }
    summary.speedup = speedup->ratio;
    summary.interval = speedup->interval;
    summary.is_within_noise = change == Change::none;
    summary.opponent = name;
    summary.opponents = {against == best_opponent ? std::string(reference_name) : name};
    if (against != best_opponent) return;
    for (const auto& baseline : timing.baselines) summary.opponents.push_back(baseline.first);
}

/// A folder may have been given with a slash at its end.
std::string last_name_in(const fs::path& path) {
    return (path / "").parent_path().filename();
}

void take_own_ending(const Ending& ending, std::string_view against, EpisodeSummary& summary) {
    const std::string& outcome = summary.outcome;
    const std::optional<Verdict>& verdict = ending.verdict;
    if (verdict && verdict->is_accepted()) {
        summary.standing = Standing::correct;
        summary.warnings = fmt::to_string(fmt::join(warnings_of(*verdict), " "));
        summary.earns_no_speedup = earns_no_speedup(*verdict);
        summary.is_disturbed = verdict->has(codes::timing_disturbed);
        if (const std::optional<Timing>& timing = verdict->timing) {
            const Race& race = timing->race();
            summary.timer = timing->timer;
            take_speedup(*timing, against, summary);
            summary.time_us = if_measured(race.candidate.median_us);
            summary.reference_time_us = if_measured(race.reference.median_us);
            if (timing->host) summary.host_us = timing->host->candidate_us;
            summary.speed_of_light = timing->speed_of_light;
            summary.call_us = if_measured(timing->call.candidate.median_us);
            summary.reference_call_us = if_measured(timing->call.reference.median_us);
        }
        return;
    }
    const bool unfit = outcome == "bad_problem" || ending.reason == EndReason::bad_problem;
    summary.standing = outcome == "judge_error" ? Standing::error
                       : unfit                  ? Standing::unfit
                                                : Standing::failed;
    if (!verdict && ending.reason != EndReason::rejudged) summary.cause = name_of(ending.reason);
    if (!verdict) return;
    summary.cause = verdict->error().code;
    summary.message = first_line_of(verdict->error().message, most_message_bytes);
}

void take_popcorn_ending(Field verdict, std::string_view against, EpisodeSummary& summary) {
    const Field result = verdict["result"];
    if (summary.outcome != "correct") {
        summary.standing = summary.outcome == "skipped" ? Standing::error : Standing::failed;
        summary.message = first_line_of(verdict["note"].text(), most_message_bytes);
        for (const char* key : popcorn_error_keys) {
            if (!result["metadata"][key] || !summary.cause.empty()) continue;
            summary.cause = key;
            summary.message = first_line_of(result["metadata"][key].text(), most_message_bytes);
        }
        return;
    }
    summary.standing = Standing::correct;
    const auto time = result["runtime"].positive();
    const auto reference_time = result["ref_runtime"].positive();
    if (time) summary.call_us = *time * us_per_popcorn_time;
    if (reference_time) summary.reference_call_us = *reference_time * us_per_popcorn_time;
    summary.time_us = summary.call_us;
    summary.reference_time_us = summary.reference_call_us;
    if (time && reference_time && (against == best_opponent || against == reference_name)) {
        summary.speedup = *reference_time / *time;
        summary.opponent = reference_name;
        summary.opponents = {summary.opponent};
    }
    // Their "SOL score" is the busiest unit's load, and so no speed of light.
}

void take_change(const Record& record, EpisodeSummary& summary) {
    const Field recorded = record.recorded();
    if (!recorded) return;
    summary.recorded = recorded_status(recorded);
    if (record.verdict() != nullptr) summary.change = change_between(recorded, *record.verdict());
}

void take_effort(const Episode& episode, EpisodeSummary& summary) {
    summary.turns = episode.turns.size();
    for (const EpisodeTurn& turn : episode.turns) summary.tool_calls += turn.reply.calls.size();
    summary.expenses = Expenses(episode);
    if (summary.expenses.has_tokens()) summary.tokens = summary.expenses.tokens.total();
    summary.model_s = episode.model_s();
    summary.tool_s = episode.tool_s();
}

}  // namespace

std::string_view name_of(Standing standing) {
    constexpr std::array names{"correct", "failed", "unfit", "error", "unfinished"};
    return names.at(static_cast<size_t>(standing));
}

std::string_view name_of(Judged judged) {
    return judged == Judged::by_warpjudge ? "warpjudge" : "PopcornBench";
}

std::vector<std::string> warnings_of(const Verdict& verdict) {
    std::vector<std::string> codes;
    for (const Finding& finding : verdict.findings) {
        if (finding.severity == Severity::warning && std::ranges::count(codes, finding.code) == 0)
            codes.push_back(finding.code);
    }
    return codes;
}

EpisodeSummary summarize(const Record& record, std::string record_name, std::string_view against) {
    const Episode& episode = record.episode;
    const Opening& opening = episode.opening;
    const Placement& place = opening.placement;
    EpisodeSummary summary;
    summary.record = std::move(record_name);
    summary.model = place.model.value_or(opening.model.name);
    if (record.kind == Record::Kind::trajectory) summary.judged = Judged::by_popcornbench;
    summary.level = place.level;
    summary.variant = place.variant.value_or("");
    summary.problem_id = place.problem_id;
    summary.problem = last_name_in(opening.problem.path);
    // A trajectory has only the source that its prompt happened to show.
    if (summary.judged == Judged::by_warpjudge && !opening.problem.source.empty())
        summary.problem_sha256 = sha256_hex(opening.problem.source);
    summary.sample = place.sample;
    summary.hardware = opening.hardware;
    summary.precision = opening.precision;
    summary.outcome = episode.outcome();
    if (episode.ending && summary.judged == Judged::by_popcornbench) {
        take_popcorn_ending(record.imported(), against, summary);
    } else if (episode.ending) {
        take_own_ending(*episode.ending, against, summary);
        take_change(record, summary);
        summary.refused = episode.ending->reason == EndReason::model_refused;
        if (summary.refused && summary.message.empty())
            summary.message = shorten(refusal_in(episode), most_message_bytes);
    } else if (episode.pause) {
        summary.standing = Standing::error;
        summary.message = first_line_of(episode.pause->message, most_message_bytes);
    }
    take_effort(episode, summary);
    return summary;
}

}  // namespace warpjudge
