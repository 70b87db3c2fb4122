#include <fmt/format.h>

#include "base/text.hpp"
#include "imports/trajectory.hpp"
#include "report/cards.hpp"
#include "report/charts.hpp"
#include "report/html.hpp"
#include "report/pages.hpp"
#include "report/turns.hpp"
#include "scores/table.hpp"
#include "store/refusal.hpp"

namespace warpjudge {
namespace {

std::string number_text(std::optional<int> number) {
    return number ? std::to_string(*number) : "";
}

std::string subtitle_of(const Opening& opening, const EpisodeSummary& summary) {
    return joined({summary.model, within("level {}", number_text(summary.level)), summary.variant,
                   within("sample {}", number_text(summary.sample)), opening.hardware,
                   opening.backend, opening.precision},
                  " · ");
}

/// How it ended, unless a submission and our own verdict say it all.
std::string notice_of(const Record& record) {
    const Episode& episode = record.episode;
    if (episode.pause) {
        return fmt::format("It stopped through no fault of the model's, and is not scored. {}",
                           episode.pause->message);
    }
    if (!episode.ending) return "It is unfinished, and is not scored yet.";
    if (record.kind == Record::Kind::trajectory) {
        return "The verdict and all figures are PopcornBench's. warpjudge has not judged this "
               "kernel." +
               within(" {}", record.imported()["note"].text());
    }
    const EndReason reason = episode.ending->reason;
    if (reason == EndReason::submitted) return "";
    if (reason == EndReason::rejudged)
        return episode.ending->kernel ? "The kernel is from another run, and was judged again."
                                      : "The other run left no kernel to judge.";
    if (reason == EndReason::bad_problem)
        return "The problem is unfit to judge a kernel, so this is not scored.";
    return fmt::format("It ended without a submission: {}. {}", spaced(name_of(reason)),
                       episode.ending->kernel ? "The best kernel that it left was judged."
                                              : "It left no kernel.") +
           within(" {}", refusal_in(episode));
}

std::string speedup_detail(const EpisodeSummary& summary) {
    if (!summary.interval) return "";
    return summary.is_within_noise ? "no detectable change" : interval_text(*summary.interval);
}

/// Problems and solutions of other formats are recorded as JSON that lists their files.
std::string code_in(const std::string& source) {
    const auto json = source.starts_with('{') ? parse_shallow_json(source) : std::nullopt;
    if (!json || !json->is_object()) return source;
    std::string code;
    for (const auto& [list, text] : {std::pair("files", "text"), {"sources", "content"}}) {
        const OrderedJson files = json->value(list, OrderedJson());
        if (!files.is_array()) continue;
        for (const OrderedJson& file : files) {
            if (!file.contains(text) || !file[text].is_string()) return source;
            if (files.size() > 1)
                code += fmt::format("# {}\n", dump(file.value("path", OrderedJson())));
            code += trim(file[text].get<std::string>()) + "\n\n";
        }
    }
    return code.empty() ? source : trim(code);
}

/// An empty one stands in where the record has none of ours.
const Verdict& verdict_of(const Record& record) {
    static const Verdict none;
    return record.verdict() != nullptr ? *record.verdict() : none;
}

Json episode_tiles(const Record& record, const EpisodeSummary& summary) {
    Json tiles = Json::array();
    const auto add = [&](std::string_view label, const std::string& value,
                         const std::string& detail) {
        if (!value.empty())
            tiles.push_back({{"label", label}, {"value", value}, {"detail", detail}});
    };
    const Timing timing = verdict_of(record).timing.value_or(Timing());
    add(timing.baselines.empty() ? "speedup" : "speedup against " + summary.opponent,
        shown(summary.speedup, format_speedup), speedup_detail(summary));
    add(within("{} ", timer_label(summary.timer)) + "time", shown(summary.time_us, format_duration),
        within("reference {}", shown(summary.reference_time_us, format_duration)));
    if (summary.timer == TimedBy::device) {
        add("host time", shown(summary.host_us, format_duration),
            within("call time {}", shown(summary.call_us, format_duration)));
    }
    add("speed of light", shown(summary.speed_of_light, format_percent),
        within("floor {}", shown(timing.floor_us, format_duration)));
    if (summary.turns == 0) return tiles;
    add("turns", std::to_string(summary.turns), count_of(summary.tool_calls, "tool call"));
    if (summary.tokens) {
        add("tokens", format_count(static_cast<double>(*summary.tokens)),
            format_count(static_cast<double>(record.episode.tokens().output)) + " written");
    }
    if (summary.model_s + summary.tool_s > 0) {
        add("time", format_seconds(summary.model_s + summary.tool_s),
            summary.tool_s > 0 ? "tools " + format_seconds(summary.tool_s) : "");
    }
    return tiles;
}

Json findings_view(const Record& record) {
    Json findings = Json::array();
    const auto add = [&](const std::string& severity, const std::string& code,
                         const std::string& message, const std::string& fix,
                         const std::string& place) {
        const size_t line_end = std::min(message.find('\n'), message.size());
        findings.push_back({{"tone", severity == "error" ? "bad" : "warn"},
                            {"severity", severity},
                            {"code", code},
                            {"message", message.substr(0, line_end)},
                            {"quoted", message.substr(std::min(line_end + 1, message.size()))},
                            {"fix", fix},
                            {"place", place}});
    };
    for (const Finding& finding : verdict_of(record).findings) {
        if (finding.severity == Severity::note) continue;  // they have a card
        const auto& at = finding.location;
        add(std::string(name_of(finding.severity)), finding.code, finding.message, finding.fix,
            at ? fmt::format("{}:{}", fs::path(at->path).filename().string(), at->line) : "");
    }
    const Field metadata = record.imported()["result"]["metadata"];
    for (const char* key : popcorn_error_keys) {
        if (metadata[key]) add("error", key, metadata[key].text(), "", "");
    }
    if (metadata["excessive_speedup"].flag())
        add("warning", "excessive_speedup", "PopcornBench flagged the speedup as suspicious.", "",
            "");
    return findings;
}

std::string measurements_html(const Record& record, const EpisodeSummary& summary) {
    if (record.kind == Record::Kind::trajectory)
        return cards_html(trajectory_cards(record.imported()["result"]));
    Card speed("Speed by turn");
    speed.add_figure(speed_by_turn_charts(record.episode));
    return recorded_card(record.recorded(), summary.change).html() + speed.html() +
           cards_html(verdict_cards(verdict_of(record)));
}

/// The final verdict has no profile. This is the last one of the final kernel, or failing that the
/// last of all, and it says which.
Json profile_view(const Record& record, const KernelVersions& versions) {
    const Episode& episode = record.episode;
    const bool has_kernel = episode.ending && episode.ending->kernel;
    const auto* final = has_kernel ? versions.find(*episode.ending->kernel) : nullptr;
    const Verdict* profiled = &verdict_of(record);
    Json view = Json::object();
    bool is_of_final = false;
    for (size_t turn = 0; turn < episode.turns.size(); ++turn) {
        const std::vector<ToolResult>& results = episode.turns[turn].results;
        for (size_t call = 0; call < results.size(); ++call) {
            const std::optional<Verdict>& verdict = results[call].verdict;
            const auto* kernel = versions.of_call(turn, call);
            if (!verdict || !verdict->has_profile() || kernel == nullptr ||
                (is_of_final && kernel != final))
                continue;
            profiled = &*verdict;
            is_of_final = kernel == final;
            view = {{"turn", turn + 1},
                    {"version", kernel->number},
                    {"is_of_final", is_of_final},
                    {"is_of_other", has_kernel && !is_of_final}};
        }
    }
    if (!profiled->has_profile()) return nullptr;
    const std::string html = cards_html(profile_cards({*profiled->profile, "profile"}));
    if (html.empty()) return nullptr;
    view["cards_html"] = html + notes_card(*profiled, record.verdict()).html();
    return view;
}

Json source_view(const std::string& source, const KernelVersions::Version* version) {
    const std::string code = code_in(source);
    const std::vector<std::string> lines =
        version != nullptr && code == source ? version->lines : highlight(code);
    if (lines.empty()) return nullptr;
    return {{"lines", count_of(lines.size(), "line")},
            {"version", version != nullptr ? Json(version->number) : Json()},
            {"first_turn", version != nullptr ? Json(version->first_turn) : Json()},
            {"listing_html", listing_html(lines)}};
}

void add_settings(Field settings, const std::string& path, Card& card) {
    const OrderedJson& json = settings.json();
    if (json.is_object()) {
        for (const Field& member : settings.members())
            add_settings(member, joined({path, spaced(member.name())}, ": "), card);
    } else if (settings) {
        card.add_fact(path, json.is_string() ? settings.text() : dump(json));
    }
}

std::string setup_html(const Record& record, const EpisodeSummary& summary) {
    const Opening& opening = record.episode.opening;
    Card episode("Episode");
    if (record.kind != Record::Kind::verdict) episode.add_fact("record", summary.record);
    episode.add_fact("started", opening.started_at);
    if (record.episode.ending) episode.add_fact("finished", record.episode.ending->finished_at);
    episode.add_fact("model", opening.model.name + within(" ({} API)", opening.model.api));
    episode.add_fact("tools", joined(opening.tools));
    for (const Field& setting : Field(opening.settings, "settings").members()) {
        if (setting.name() != "recorded") add_settings(setting, spaced(setting.name()), episode);
    }
    if (record.verdict() == nullptr) return episode.html();
    const Verdict& verdict = *record.verdict();
    const OrderedJson terms{{"problem", stored(verdict.problem)},
                            {"candidate", stored(verdict.candidate)},
                            {"seed", verdict.seed},
                            {"policy", verdict.policy},
                            {"tolerance", verdict.tolerance},
                            {"hardware", stored(verdict.hardware)},
                            {"", stored(verdict.versions)}};
    Card judge("Judge");
    add_settings({terms, "verdict"}, "", judge);
    if (verdict.sandbox) judge.add_fact("sandbox", verdict.sandbox->enabled ? "on" : "off");
    judge.add_fact("verdict took", shown(if_measured(verdict.elapsed_s), format_seconds));
    return episode.html() + judge.html();
}

}  // namespace

std::string_view tone_of(Standing standing) {
    constexpr std::array tones{"good", "bad", "warn", "warn", "idle"};
    return tones.at(static_cast<size_t>(standing));
}

std::string episode_page(const Record& record, const EpisodeSummary& summary,
                         const std::optional<std::string>& run_name) {
    const Episode& episode = record.episode;
    const Opening& opening = episode.opening;
    const KernelVersions versions(episode);
    const std::string kernel = episode.ending ? episode.ending->kernel.value_or("") : "";
    const std::string candidate =
        fs::path(verdict_of(record).candidate.value_or(JudgedFile()).path).filename();
    std::string title =
        joined({record.kind == Record::Kind::verdict ? candidate : "", summary.problem}, " on ");
    if (title.empty()) title = summary.record;
    Json view = {{"title", title},
                 {"run_name", run_name},
                 {"subtitle", subtitle_of(opening, summary)},
                 {"outcome", spaced(summary.outcome)},
                 {"tone", tone_of(summary.standing)},
                 {"notice", notice_of(record)},
                 {"tiles", episode_tiles(record, summary)},
                 {"findings", findings_view(record)}};
    view["has_tiles"] = !view["tiles"].empty();
    view["has_findings"] = !view["findings"].empty();
    view["measurements_html"] = measurements_html(record, summary);
    view["profile"] = profile_view(record, versions);
    view["kernel"] = source_view(kernel, versions.find(kernel));
    view["turns_html"] = turns_html(record, versions);
    view["reference"] = source_view(opening.problem.source, nullptr);
    view["system_prompt_html"] = prose_html(opening.system_prompt);
    view["setup_html"] = setup_html(record, summary);
    return whole_page(joined({title, summary.model}, " · "), render("episode.html", view),
                      "episode.js");
}

}  // namespace warpjudge
