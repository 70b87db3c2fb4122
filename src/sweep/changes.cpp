#include "sweep/changes.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "judge/findings.hpp"
#include "scores/table.hpp"
#include "sweep/eval_results.hpp"

namespace warpjudge::sweep {
namespace {

constexpr size_t most_reason_bytes = 300;

struct KindNames {
    std::string_view name;
    std::string_view heading;
};

constexpr std::array<KindNames, 7> kind_names{{
    {"now_rejected", "Recorded as correct, and rejected"},
    {"now_accepted", "Recorded as failed, and accepted"},
    {"unfit_problem", "On a problem that cannot judge a kernel"},
    {"no_longer_faster", "Recorded as faster than the reference, and not faster"},
    {"now_faster", "Recorded as no faster than the reference, and faster"},
    {"no_longer_compiles", "Still failing, and now before it runs"},
    {"now_compiles", "Still failing, though it now compiles"},
}};

std::string first_line(const std::string& text) {
    const std::string trimmed = trim(text);
    return shorten(trimmed.substr(0, trimmed.find('\n')), most_reason_bytes);
}

std::string recorded_reason(Field recorded) {
    for (const char* key : {"correctness_issue", "runtime_error", "compilation_error", "cuda_error",
                            "other_error", "error"}) {
        const Field reason = recorded["metadata"][key];
        if (!reason) continue;
        std::string text = "The record says: " + first_line(reason.text());
        if (const auto difference = recorded["max_difference"].number())
            text += fmt::format(", by up to {:.2g}", *difference);
        return text.ends_with('.') ? text : text + ".";
    }
    return "The record gives no reason.";
}

/// Why values that upstream refused pass here.
std::string reason_to_accept(Field verdict) {
    const Field correctness = verdict["correctness"];
    std::string text;
    if (const auto share = correctness["worst"]["share_of_allowed"].number()) {
        text += fmt::format(
            " Here it is up to {:.2g} from the reference, and uses {} of the allowed error.",
            correctness["max_abs_error"].number().value_or(0), format_percent(*share));
    }
    if (correctness["used_float64"].flag())
        text += " The reference is inexact itself, so float64 decided.";
    for (const Field finding : verdict["findings"].items()) {
        for (const Code* code : {&codes::parameters_copied, &codes::problem_is_ill_conditioned,
                                 &codes::beyond_upstream_tolerance}) {
            if (finding["code"].text() == code->name) text += " " + finding["message"].text();
        }
    }
    return text;
}

/// Only if our interval rules the recorded claim out: near 1x, noise decides.
std::optional<Change> change_of_speed(Field recorded, Field timing) {
    const std::optional<double> own_ms = recorded["runtime"].positive();
    const std::optional<double> reference_ms = recorded["ref_runtime"].positive();
    const std::optional<double> speedup = timing["speedup"].number();
    // Under stress, PopcornBench times a larger size than the problem's own.
    if (!own_ms || !reference_ms || !speedup || recorded["stress"]) return std::nullopt;
    const bool was_faster = *reference_ms > *own_ms;
    if (timing["change"].text() != (was_faster ? "slower" : "faster")) return std::nullopt;
    return Change{was_faster ? Change::Kind::no_longer_faster : Change::Kind::now_faster, "correct",
                  "accepted", std::nullopt,
                  fmt::format("The record says {}, and it measures {}.",
                              format_speedup(*reference_ms / *own_ms), format_speedup(*speedup))};
}

}  // namespace

std::string_view name_of(Change::Kind kind) {
    return kind_names.at(static_cast<size_t>(kind)).name;
}

std::optional<Change> change_between(const OrderedJson& recorded_json, const Ending& ending) {
    using Kind = Change::Kind;
    const Field recorded(recorded_json, "the recorded verdict");
    const Field verdict(ending.verdict, "the verdict");
    if (!verdict) return std::nullopt;
    const bool was_correct = recorded["correctness"].flag();
    const bool had_compiled = recorded["compiled"].flag();
    const std::string was = was_correct ? "correct" : had_compiled ? "incorrect" : "not_compiled";
    const std::string& status = verdict["status"].text();
    if (status == "accepted") {
        if (was_correct) return change_of_speed(recorded, verdict["timing"]);
        std::string why = recorded_reason(recorded);
        if (recorded["metadata"]["correctness_issue"]) why += reason_to_accept(verdict);
        return Change{Kind::now_accepted, was, status, std::nullopt, why};
    }
    const Field error = verdict["findings"].items().at(0);
    const auto as = [&](Kind kind) {
        return Change{kind, was, status, error["code"].text(), first_line(error["message"].text())};
    };
    if (status == "bad_problem") return as(Kind::unfit_problem);
    if (was_correct) return as(Kind::now_rejected);
    if (upstream_result(ending, 0)["compiled"] == had_compiled) return std::nullopt;
    return as(had_compiled ? Kind::no_longer_compiles : Kind::now_compiles);
}

std::string changes_text(std::span<const ChangedItem> changes, size_t compared,
                         const Terminal& terminal) {
    if (compared == 0) return "\nThere are no recorded verdicts to compare with.\n";
    std::string text;
    for (size_t kind = 0; kind < kind_names.size(); ++kind) {
        std::string lines;
        size_t count = 0;
        for (const auto& [item, change] : changes) {
            if (static_cast<size_t>(change.kind) != kind) continue;
            ++count;
            lines += printable(fmt::format("  {}: {}{}\n", label_of(item), change.now,
                                           change.code ? ", " + *change.code : "")) +
                     terminal.paragraph(change.why, 4);
        }
        if (count == 0) continue;
        text +=
            fmt::format("\n{}: {}\n{}", terminal.paint(Tone::strong, kind_names.at(kind).heading),
                        count, lines);
    }
    return text + fmt::format("\n{} of {} changed.\n", changes.size(),
                              count_of(compared, "recorded verdict"));
}

OrderedJson changes_json(std::span<const ChangedItem> changes) {
    OrderedJson list = OrderedJson::array();
    for (const auto& [item, change] : changes) {
        const Placement& place = item.placement;
        list.push_back({{"change", name_of(change.kind)},
                        {"model", place.model},
                        {"level", place.level},
                        {"variant", place.variant},
                        {"problem_id", place.problem_id},
                        {"sample", place.sample},
                        {"was", change.was},
                        {"now", change.now},
                        {"code", change.code},
                        {"why", change.why},
                        {"folder", item.folder.string()}});
    }
    return list;
}

}  // namespace warpjudge::sweep
