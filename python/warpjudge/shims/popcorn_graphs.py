"""Random CSR graphs for PopcornBench's sparse problems. The order of the draws is fixed."""

import torch
from torch import Tensor

from warpjudge.shims.popcorn_draws import (
    generator_dim,
    offsets_of,
    random_indices,
    random_values,
    require_at_least,
    trial_int,
)

_DEGREE_SPREAD = 8


def make_csr_graph(
    num_nodes: int,
    avg_degree: int,
    feat_dim: int,
    *,
    jitter_nodes: bool = True,
    jitter_feat: bool = True,
    mode: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """Row pointer, column indices (unsorted, with repeats) and features [nodes, width]."""
    require_at_least(1, num_nodes=num_nodes, feat_dim=feat_dim)
    nodes = _node_count(num_nodes, mode) if jitter_nodes else num_nodes
    row_ptr, edges = _row_pointer(nodes, avg_degree)
    col_idx = random_indices(edges, nodes)
    width = _feature_width(feat_dim, mode) if jitter_feat else feat_dim
    return row_ptr, col_idx, random_values(nodes, width)


def make_csr_graph_with_edge_weights(
    num_nodes: int, avg_degree: int, feat_dim: int, *, mode: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Row pointer, column indices, weights [edges] and features [nodes, width]."""
    row_ptr, col_idx, features = make_csr_graph(num_nodes, avg_degree, feat_dim, mode=mode)
    return row_ptr, col_idx, random_values(len(col_idx)), features


def make_csr_degree_normalized_graph(
    num_nodes: int, avg_degree: int, feat_dim: int, *, mode: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Row pointer, column indices, features [nodes, width] and each in-degree plus one."""
    row_ptr, col_idx, features = make_csr_graph(num_nodes, avg_degree, feat_dim, mode=mode)
    in_degrees = torch.bincount(col_idx, minlength=len(features))
    return row_ptr, col_idx, features, (in_degrees + 1).to(torch.float32)


def make_csr_fused_attention_value_graph(
    num_nodes: int, avg_degree: int, feat_dim: int, *, mode: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Row pointer, column indices, scores [edges] and values [nodes, width]."""
    # The features are drawn only to advance the generator.
    row_ptr, col_idx, features = make_csr_graph(num_nodes, avg_degree, feat_dim, mode=mode)
    scores = random_values(len(col_idx))
    values = random_values(len(features), _feature_width(feat_dim, mode))
    return row_ptr, col_idx, scores, values


def make_csr_multihead_spmm_graph(
    num_nodes: int, avg_degree: int, num_heads: int, head_dim: int, *, mode: str | None = None
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Row pointer, column indices, weights [edges, heads] and features [nodes, heads, width]."""
    nodes = _node_count(num_nodes, mode)
    heads, width = _head_shape(num_heads, head_dim)
    row_ptr, edges = _row_pointer(nodes, avg_degree)
    col_idx = random_indices(edges, nodes)
    weights = random_values(edges, heads)
    return row_ptr, col_idx, weights, random_values(nodes, heads, width)


def make_csr_scalar_edge_scores(
    num_nodes: int, avg_degree: int, *, mode: str | None = None
) -> tuple[Tensor, Tensor]:
    """Row pointer and scores [edges]."""
    row_ptr, edges = _row_pointer(_node_count(num_nodes, mode), avg_degree)
    return row_ptr, random_values(edges)


def make_csr_multihead_edge_scores(
    num_nodes: int, avg_degree: int, num_heads: int, *, mode: str | None = None
) -> tuple[Tensor, Tensor]:
    """Row pointer and scores [edges, heads]."""
    nodes = _node_count(num_nodes, mode)
    # The head width is drawn only to advance the generator.
    heads, _ = _head_shape(num_heads, head_dim=32)
    row_ptr, edges = _row_pointer(nodes, avg_degree)
    return row_ptr, random_values(edges, heads)


def _node_count(num_nodes: int, mode: str | None) -> int:
    require_at_least(1, num_nodes=num_nodes)
    return generator_dim(num_nodes, "num_nodes", mode)


def _feature_width(feat_dim: int, mode: str | None) -> int:
    return generator_dim(feat_dim, "feat_dim", mode, align=8)


def _row_pointer(nodes: int, avg_degree: int) -> tuple[Tensor, int]:
    """A row pointer with no empty row, and its number of edges."""
    require_at_least(0, avg_degree=avg_degree)
    lowest, highest = max(1, avg_degree - _DEGREE_SPREAD), avg_degree + _DEGREE_SPREAD
    row_ptr = offsets_of(random_indices(nodes, highest + 1, start=lowest))
    return row_ptr, int(row_ptr[-1])


def _head_shape(num_heads: int, head_dim: int) -> tuple[int, int]:
    require_at_least(1, num_heads=num_heads, head_dim=head_dim)
    heads = _choose_near(num_heads, (4, 8, 16), reach=8)
    return heads, _choose_near(head_dim, (16, 32, 64), reach=32)


def _choose_near(default: int, options: tuple[int, ...], reach: int) -> int:
    """One of the options within `reach` of `default`, or any option if none is."""
    nearby = tuple(option for option in options if abs(option - default) <= reach) or options
    return nearby[trial_int(0, len(nearby) - 1)]
