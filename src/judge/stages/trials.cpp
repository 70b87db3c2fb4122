#include "judge/stages/trials.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "judge/stages/explanation.hpp"
#include "judge/stages/randomness.hpp"

namespace warpjudge {
namespace {

// Long enough for a thread that was handed the work to have written some of it.
constexpr double late_work_wait_s = 0.05;

// More trials of a wrong kernel only add to its figures, which is not worth this long for each.
constexpr double slow_trial_s = 1;

Paths inputs_to_compare(const Session& session, const Expected& expected) {
    return session.rules().watches_tensors ? expected.changed_inputs : Paths();
}

Finding finding_for(const Trial& trial, const Session& session, const Code& code,
                    const std::string& setting) {
    const Comparison& comparison = trial.comparison;
    const std::string message = setting + ", " + comparison.describe_failure();
    if (comparison.mismatch) return {codes::output_mismatch, message};
    if (comparison.objection && !comparison.has_wrong_values())
        return {codes::checker_rejects, message};
    const bool has_output = trial.result.parcel.values.front().kind != Kind::none;
    if (comparison.worst.value().path.starts_with(inputs_root) && has_output) {
        return {codes::input_mutated,
                "The reference changes its inputs, and they must end alike. " + message};
    }
    if (session.traits().random && session.rules().upstream_seeds) {
        return {code, message +
                          " The reference draws random numbers, and as in KernelBench the "
                          "candidate is not given the same ones."};
    }
    const std::string_view familys_fix = info(trial.call.family).fix;
    if (code.name == codes::wrong_on_other_inputs.name && !familys_fix.empty())
        return {code, message, std::string(familys_fix)};
    // The other codes know more of the cause than the errors' pattern shows.
    const bool has_fix = code.name == codes::wrong_values.name && comparison.pattern &&
                         !comparison.pattern->fix.empty();
    return {code, message, has_fix ? comparison.pattern->fix : code.fix};
}

std::optional<Expected> try_to_expect(Session& session, const Call& call) {
    try {
        Expected expected = session.expect(call);
        if (expected.not_finite <= session.current().usual.not_finite) return expected;
    } catch (const WorkerError& error) {
        if (error.failure.fault != Fault::exception) throw;
    }
    return std::nullopt;
}

/// The oracle has already run the reference.
Trial run_against(Session& session, const Expected& expected, RunTrial request,
                  bool also_as_upstream) {
    request.reported_inputs = inputs_to_compare(session, expected);
    Trial trial{request.call, expected, {}, {}, {}};
    // KernelBench does not seed again between the two calls, so they draw different numbers.
    if (session.rules().upstream_seeds)
        request.call.seed = session.seeds().derive("second call", request.call.seed);
    trial.result = session.run(request);
    if (trial.result.overrun) return trial;
    const Effort effort = session.current().all_trials.passed() ? Effort::most : Effort::some;
    trial.comparison = session.ask(
        Role::oracle,
        Compare{trial.result.parcel, request.reported_inputs, also_as_upstream, effort});
    if (!session.rules().watches_tensors) return trial;
    for (const std::string& path : trial.result.changed_inputs) {
        if (std::ranges::count(expected.changed_inputs, path) == 0)
            trial.wrongly_changed.push_back(input_name(path));
    }
    return trial;
}

/// Other initial values are no fault, so a first mismatch is tried again with the reference's.
void try_with_same_parameters(Session& session, Verdict& verdict, Trial& trial) {
    const Adopted adopted = copy_parameters(session);
    if (!adopted.copied.empty()) {
        session.notes.copies_parameters = true;
        verdict.add({codes::parameters_copied,
                     "Its parameters started with other values, so it was given the reference's " +
                         list_in_words(adopted.copied) + "."});
        trial.result = {};
        trial = run_trial(session, {trial.call, {}}).value();
    }
    if (!trial.passed() && !adopted.unmatched.empty()) {
        verdict.add(
            {codes::parameters_differ, "It has no parameter shaped like the reference's " +
                                           list_in_words(adopted.unmatched) +
                                           ", so its values may differ for that reason alone."});
    }
}

/// A few wrong elements are a fault in a kernel that draws the same numbers.
bool may_draw_other_numbers(const Session& session, const Trial& trial) {
    constexpr int64_t elements_per_stray_one = 1000;
    const Comparison& comparison = trial.comparison;
    return session.traits().random && session.rules().extends_trials && !trial.call.in_eval_mode &&
           comparison.wrong_elements * elements_per_stray_one >= comparison.elements &&
           comparison.wrong_elements > 0 && trial.wrongly_changed.empty();
}

/// KernelBench judges no gradients, and would widen a problem's 16-bit types first.
bool suits_upstream(const Session& session) {
    return !session.current().workload.with_gradients &&
           (session.settings().cast_type() || !session.traits().is_narrow);
}

void run_plain_trial(Session& session, Verdict& verdict, Call call) {
    const size_t number = verdict.correctness ? verdict.correctness->trials + 1 : 1;
    const bool is_first_extended = number == 1 && session.rules().extends_trials;
    call.in_eval_mode = session.uses_eval_mode();
    Trial trial =
        run_trial(session, {call, {}}, is_first_extended && suits_upstream(session)).value();
    if (is_first_extended && trial.comparison.has_wrong_values())
        try_with_same_parameters(session, verdict, trial);
    session.current().usual = trial.expected;
    if (may_draw_other_numbers(session, trial) && verdict.is_accepted()) {
        judge_by_distribution(session, verdict, call);
        Correctness& correctness =
            verdict.correctness ? *verdict.correctness : verdict.correctness.emplace();
        ++correctness.trials;
        correctness.trials_passed += verdict.is_accepted() ? 1 : 0;
        return;
    }

    const bool was_right = verdict.is_accepted();
    record_trial(session, verdict, trial, codes::wrong_values,
                 fmt::format("In trial {}, on ({}){}{}", number, list_inputs(session),
                             call.salt != 0 ? " with its values varied" : "",
                             call.in_eval_mode ? " in eval mode" : ""));
    if (const int64_t count = trial.comparison.wrong_upstream; count > 0) {
        verdict.add(
            {codes::beyond_upstream_tolerance,
             fmt::format("It is within the bound, but {} of {} would fail KernelBench's allclose.",
                         count, count_of(trial.comparison.elements, "element"))});
    }
    if (trial.passed() && trial.comparison.excused_elements > 0 && number == 1) {
        verdict.add({codes::checker_decided,
                     fmt::format("The problem's own checker accepts it, though {} of {} differ "
                                 "from the reference's.",
                                 trial.comparison.excused_elements,
                                 count_of(trial.comparison.elements, "element"))});
    }
    check_earlier_outputs(session, verdict, was_right && !trial.passed() ? late_work_wait_s : 0);
    session.notes.mirrors_trials = session.notes.mirrors_trials && verdict.is_accepted();
}

}  // namespace

std::optional<Expected> expect_if_sound(Session& session, const Call& call) {
    return call.family == Family::own ? session.expect(call) : try_to_expect(session, call);
}

std::optional<Trial> run_trial(Session& session, RunTrial request, bool also_as_upstream) {
    const std::optional<Expected> expected = expect_if_sound(session, request.call);
    if (!expected) return std::nullopt;
    return run_against(session, *expected, std::move(request), also_as_upstream);
}

std::optional<Trial> run_trial_if_sound(Session& session, RunTrial request) {
    const std::optional<Expected> expected = try_to_expect(session, request.call);
    if (!expected) return std::nullopt;
    return run_against(session, *expected, std::move(request), false);
}

std::optional<Trial> run_confirmed_trial(Session& session, RunTrial request) {
    const auto run = [&] {
        if (!session.traits().repeatable) renew_models(session);
        return run_trial(session, request);
    };
    const Family family = request.call.family;
    std::optional<Trial> trial = run();
    if (!trial || trial->passed() || trial->result.overrun || family == Family::own) return trial;
    trial.reset();  // and its memory with it
    // With the same seed the same places stand out, which may be what shows the fault.
    request.call.salt = session.fresh_call(family).salt;
    return run();
}

void record_trial(Session& session, Verdict& verdict, const Trial& trial, const Code& code,
                  const std::string& setting) {
    const Correctness before = verdict.correctness.value_or(Correctness());
    session.current().all_trials.merge(trial.comparison);
    verdict.correctness = correctness_of(session.current().all_trials);
    verdict.correctness->trials = before.trials + 1;
    verdict.correctness->trials_passed = before.trials_passed + (trial.passed() ? 1 : 0);
    verdict.correctness->error_map = before.error_map;
    if (const auto& pattern = trial.comparison.pattern; pattern && !before.error_map) {
        verdict.correctness->error_map = {full_path(trial.comparison.worst.value().path),
                                          pattern->rows, pattern->columns, pattern->cells};
    }
    if (!trial.passed()) verdict.add_first(finding_for(trial, session, code, setting));
    if (!trial.wrongly_changed.empty()) {
        verdict.add_first({codes::input_mutated,
                           fmt::format("{}, it changed {}, which the reference leaves alone.",
                                       setting, list_in_words(trial.wrongly_changed))});
    }
    if (!trial.passed() || !trial.wrongly_changed.empty())
        session.report_failure(trial.result.parcel);
}

Outcome run_trials(Session& session, Verdict& verdict) {
    if (session.current().workload.with_gradients)
        match_parameters(session, Role::candidate, verdict);
    const std::vector<std::string> first_inputs = describe_inputs(session.inputs());
    bool inputs_vary = false;
    // Each draw of a varying shape tries other edges, and small ones cost next to nothing.
    const auto wanted_trials = [&] {
        const bool deserves_more = inputs_vary && session.rules().extends_trials &&
                                   verdict.is_accepted() &&
                                   is_small_call(session.inputs(), session.current().output_bytes);
        return session.settings().trials * (deserves_more ? 3 : 1);
    };
    // Where only the distribution can be compared, each trial takes a hundred calls.
    const auto goes_on = [&](size_t trial) {
        const bool samples = session.current().draws_other_numbers && !session.uses_eval_mode();
        return samples ? verdict.is_accepted() && trial < 2 : trial < wanted_trials();
    };
    bool is_settled = false;
    for (size_t trial = 0; !is_settled && goes_on(trial); ++trial) {
        if (trial > 0) session.draw_inputs(session.seeds().inputs(trial));  // the first are there
        inputs_vary = inputs_vary || describe_inputs(session.inputs()) != first_inputs;
        const Stopwatch stopwatch;
        run_plain_trial(session, verdict, {.seed = session.seeds().forward(trial), .salt = 0});
        // The first may have compiled, and other judges' policies report a count of all.
        is_settled = trial > 0 && session.rules().extends_trials && !verdict.is_accepted() &&
                     stopwatch.elapsed_s() > slow_trial_s;
    }
    if (is_settled || !session.rules().extends_trials || verdict.has(codes::wrong_distribution))
        return {};
    session.current().is_right_as_drawn = verdict.is_accepted();
    // Even where shapes vary, one is seen twice, for whatever a candidate keeps for each shape.
    session.with_fresh_values([&] { run_plain_trial(session, verdict, session.fresh_call()); });
    session.renew_deadlines();
    if (!session.current().is_right_as_drawn) name_narrowing(session, verdict, codes::wrong_values);
    name_idle_inputs(session, verdict);
    return {};
}

Adopted copy_parameters(Session& session) {
    if (!session.traits().has_parameters) return {};
    // The candidate's model will be new, so one that keeps state must be new here too.
    const Parcel parameters =
        session.ask(Role::oracle, SendParameters{!session.traits().repeatable}).parcel;
    return session.ask(Role::candidate, AdoptParameters{parameters});
}

void match_parameters(Session& session, Role role, Verdict& verdict) {
    if (!session.traits().has_parameters) return;
    const Parcel parameters = session.ask(Role::oracle, SendParameters{}).parcel;
    const Adopted matched = session.ask(role, MatchParameters{parameters});
    if (matched.unmatched.empty()) return;
    verdict.add({codes::parameters_differ, "It has no parameter shaped like the reference's " +
                                               list_in_words(matched.unmatched) +
                                               ", and so no gradient to compare."});
}

void renew_models(Session& session) {
    for (const Role role : {Role::oracle, Role::candidate}) session.ask(role, RenewModel{});
    if (session.notes.copies_parameters) copy_parameters(session);
}

void check_earlier_outputs(Session& session, Verdict& verdict, double wait_s) {
    if (session.traits().reuses_output || !session.rules().watches_tensors) return;
    const Overwritten found = session.ask(Role::candidate, FindOverwritten{wait_s});
    if (!found.path) return;
    const std::string output = shorten(full_path(*found.path), 100);
    if (found.without_a_call && wait_s > 0) {
        verdict.add_first(
            {codes::work_deferred,
             "The " + output + " was still being written after forward had returned."});
    } else if (!verdict.has(codes::work_deferred)) {
        verdict.add_first({codes::output_overwritten, "A later call overwrote the " + output +
                                                          " that an earlier call had returned."});
    }
}

std::vector<std::string> describe_inputs(const Values& inputs) {
    std::vector<std::string> leaves;
    for (const Node& node : inputs) {
        if (!node.path.empty() && node.children == 0) leaves.push_back(node.describe());
    }
    return leaves;
}

std::string list_inputs(const Session& session) {
    return shorten(fmt::to_string(fmt::join(describe_inputs(session.inputs()), ", ")), 200);
}

std::string list_in_words(const std::vector<std::string>& names) {
    constexpr size_t most_bytes = 200;
    if (names.size() < 2) return names.empty() ? "" : shorten(names.front(), most_bytes);
    return shorten(
        fmt::format("{} and {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back()),
        most_bytes);
}

}  // namespace warpjudge
