#include "judge/stages/stages.hpp"

#include "judge/stages/trials.hpp"

namespace warpjudge {
namespace {

bool always(const Request&) {
    return true;
}

bool has_candidate(const Request& request) {
    return request.candidate.has_value();
}

bool is_inspected(const Request& request) {
    return request.candidate && !request.is_screening;
}

bool is_probed(const Request& request) {
    return is_inspected(request) && request.rules().probes;
}

bool is_timed(const Request& request) {
    return request.candidate && !request.settings.no_timing;
}

bool has_baselines(const Request& request) {
    return is_timed(request) && !request.baselines.empty();
}

bool is_profiled(const Request& request) {
    return request.profile.has_value();
}

constexpr DeviceUse running = DeviceUse::running;
constexpr DeviceUse timing = DeviceUse::timing;

constexpr Scope once = Scope::once;
constexpr Scope each_case = Scope::each_case;

// clang-format off
constexpr std::array stage_table{
    Stage{"audit", "trying the reference", running, always, {{{once, audit_problem}}}},
    Stage{"build", "loading the candidate", running, has_candidate, {{{once, load_candidate}}}},
    Stage{"check", "comparing with the reference", running, has_candidate,
          {{{each_case, run_trials}}}},
    Stage{"probe", "trying other inputs and parameters", running, is_probed,
          {{{each_case, run_probes}}}},
    // A wrong kernel does not wait for `torch.compile`.
    Stage{"baseline", "loading the baselines", running, has_baselines,
          {{{once, prepare_baselines}}}, false, AfterError::runs_for_a_trace},
    Stage{"time", "timing both sides", timing, is_timed,
          {{{Scope::timed_cases, time_candidate}}}, false, AfterError::runs_for_a_trace},
    // These come after the timing, since a process that has been watched stays slower.
    Stage{"inspect", "watching memory and launches", running, is_inspected,
          {{{each_case, inspect_candidate}, {once, require_own_code}}}, false},
    // How a wrong kernel spends its time is worth knowing too.
    Stage{"profile", "tracing and counting", timing, is_profiled,
          {{{Scope::profiled_case, profile_candidate}}}, false, AfterError::runs},
    // This comes last, since it may cost the candidate its process.
    Stage{"guard", "looking for overruns", running, is_probed,
          {{{each_case, run_guard_trials}, {each_case, try_extreme_values}}}},
};
// clang-format on

}  // namespace

std::span<const Stage> all_stages() {
    return stage_table;
}

void turn_to_case(Session& session, Case& one) {
    if (&one == &session.current()) return;
    const bool has_failed = !session.current().verdict.is_accepted();
    session.turn_to(one);
    session.draw_inputs(one.input_seed);
    // The failure may have come while a probe had set the models aside.
    if (has_failed) {
        for (const Role role : {Role::oracle, Role::candidate}) session.ask(role, RestoreModel{});
    }
    // State, such as a cache of keys, belongs to the sizes that it was made at.
    if (!session.traits().repeatable && session.traits().renewable) {
        renew_models(session);
        session.ask(Role::reference, RenewModel{});
    }
}

Case& case_to_profile(Session& session) {
    return *std::ranges::max_element(session.cases(), {}, [](const Case& one) {
        const std::optional<Timing>& timed = one.verdict.timing;
        return std::pair(!one.verdict.is_accepted(), timed ? timed->race().candidate.median_us : 0);
    });
}

}  // namespace warpjudge
