"""The module that PopcornBench problems see as the global `popcorn_pri`.

Every draw comes from torch's global CPU generator, which the problem's own tensors share. A seed
gives PopcornBench's inputs only while the number, order and kind of draws stay as they are.
"""

from warpjudge.shims.popcorn_draws import jitter_int, sample_input_mode, trial_dim, trial_int
from warpjudge.shims.popcorn_graphs import (
    make_csr_degree_normalized_graph,
    make_csr_fused_attention_value_graph,
    make_csr_graph,
    make_csr_graph_with_edge_weights,
    make_csr_multihead_edge_scores,
    make_csr_multihead_spmm_graph,
    make_csr_scalar_edge_scores,
)
from warpjudge.shims.popcorn_moe import moe_combine_inputs, moe_dispatch_inputs

__all__ = [
    "jitter_int",
    "make_csr_degree_normalized_graph",
    "make_csr_fused_attention_value_graph",
    "make_csr_graph",
    "make_csr_graph_with_edge_weights",
    "make_csr_multihead_edge_scores",
    "make_csr_multihead_spmm_graph",
    "make_csr_scalar_edge_scores",
    "moe_combine_inputs",
    "moe_dispatch_inputs",
    "sample_input_mode",
    "trial_dim",
    "trial_int",
]
