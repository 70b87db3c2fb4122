#pragma once

// Each probe looks for one kind of fault that the problem's own inputs let through.

#include "judge/stages/trials.hpp"

namespace warpjudge {

// input_probes.cpp
void try_other_families(Session& session, Verdict& verdict);
void try_edges_of_whole_numbers(Session& session, Verdict& verdict);
void try_same_addresses(Session& session, Verdict& verdict);
void try_repeats(Session& session, Verdict& verdict);

// gradient_probes.cpp
void try_forward_between_passes(Session& session, Verdict& verdict);
void try_strided_gradients(Session& session, Verdict& verdict);

// precision_probes.cpp
void probe_low_bits(Session& session, Verdict& verdict);
void probe_rounded_parameters(Session& session, Verdict& verdict);

// parameter_probes.cpp
void try_perturbed_parameters(Session& session, Verdict& verdict);
void try_separated_parameters(Session& session, Verdict& verdict);
void check_buffer_updates(Session& session, Verdict& verdict);

// Whole numbers at the edges of their ranges:

bool tries_edges(const Session& session);

/// Leaves those inputs drawn. Empty if the problem cannot be drawn that way, or its reference
/// raises there.
std::optional<Trial> run_edge_trial(Session& session, int edges,
                                    std::optional<Guarding> guarding = std::nullopt);

/// Throws the error again unless it is the reference that could not take them.
Retry retry_without_edges(const Session& session, const WorkerError& error);

}  // namespace warpjudge
