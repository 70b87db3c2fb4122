#include "judge/stages/probes.hpp"

namespace warpjudge {
namespace {

/// Each of these probes needs more memory than a plain call.
bool probes_gradients(const Session& session) {
    return session.current().workload.with_gradients && session.compares_any_call() &&
           !session.is_large();
}

}  // namespace

void try_forward_between_passes(Session& session, Verdict& verdict) {
    if (!probes_gradients(session) || !session.traits().takes_salt ||
        session.traits().reuses_output)
        return;
    const std::vector<Call> calls = session.fresh_calls(2);
    const RunTrial request{.call = calls[0], .reported_inputs = {}, .call_between = calls[1]};
    record_trial(session, verdict, run_trial(session, request).value(), codes::saved_state_shared,
                 "With another forward pass before its backward pass");
}

void try_strided_gradients(Session& session, Verdict& verdict) {
    if (!probes_gradients(session)) return;
    const RunTrial request{
        .call = session.fresh_call(), .reported_inputs = {}, .strides_gradients = true};
    record_trial(session, verdict, run_trial(session, request).value(),
                 codes::gradient_strides_ignored,
                 "With an output's gradient that is not contiguous");
}

}  // namespace warpjudge
