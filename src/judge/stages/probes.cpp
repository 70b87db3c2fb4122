#include "judge/stages/probes.hpp"

namespace warpjudge {

Outcome run_probes(Session& session, Verdict& verdict) {
    for (const auto probe : {try_other_families, try_edges_of_whole_numbers, try_same_addresses,
                             try_repeats, try_forward_between_passes, try_strided_gradients,
                             probe_low_bits, probe_rounded_parameters, try_perturbed_parameters,
                             try_separated_parameters, check_buffer_updates}) {
        if (!verdict.is_accepted()) break;
        session.renew_deadlines();
        try {
            session.with_fresh_values([&] { probe(session, verdict); });
        } catch (const WorkerError& error) {
            if (probe != try_edges_of_whole_numbers) throw;
            return retry_without_edges(session, error);
        }
    }
    check_earlier_outputs(session, verdict);
    return {};
}

}  // namespace warpjudge
