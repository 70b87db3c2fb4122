"""Random routing for PopcornBench's mixture-of-experts problems. The order of draws is fixed."""

import torch
from torch import Tensor

from warpjudge.shims.popcorn_draws import (
    generator_dim,
    offsets_of,
    random_indices,
    random_values,
    require_at_least,
    trial_dim,
)


def moe_dispatch_inputs(
    num_tokens: int, hidden_dim: int, num_experts: int, *, mode: str | None = None
) -> list[Tensor]:
    """Hidden states, each token's expert, its slot in that expert, and the experts' offsets."""
    require_at_least(1, num_experts=num_experts)
    tokens, width = _hidden_shape(num_tokens, hidden_dim, mode)
    # Unlike the sizes above, this one samples a mode of its own when there is none.
    experts = trial_dim(num_experts, "num_experts", mode=mode, minimum=2)
    experts = max(2, min(experts, tokens))
    hidden = random_values(tokens, width)
    expert_idx = random_indices(tokens, experts)
    offsets = offsets_of(torch.bincount(expert_idx, minlength=experts))
    return [hidden, expert_idx, _arrival_ranks(expert_idx, offsets), offsets]


def moe_combine_inputs(
    num_tokens: int, hidden_dim: int, fanout: int, *, mode: str | None = None
) -> list[Tensor | int]:
    """Expert outputs [tokens * fanout, width], each row's token and gate, and the token count."""
    require_at_least(1, fanout=fanout)
    tokens, width = _hidden_shape(num_tokens, hidden_dim, mode)
    rows_per_token = trial_dim(fanout, "fanout", mode=mode)
    hidden = random_values(tokens * rows_per_token, width)
    token_idx = random_indices(len(hidden), tokens)
    gates = random_values(tokens, rows_per_token).softmax(dim=-1)
    return [hidden, token_idx, gates.flatten(), tokens]


def _hidden_shape(num_tokens: int, hidden_dim: int, mode: str | None) -> tuple[int, int]:
    require_at_least(1, num_tokens=num_tokens, hidden_dim=hidden_dim)
    tokens = generator_dim(num_tokens, "num_tokens", mode, align=64)
    return tokens, generator_dim(hidden_dim, "hidden_dim", mode, align=16)


def _arrival_ranks(expert_idx: Tensor, offsets: Tensor) -> Tensor:
    """For each token, the number of earlier tokens routed to the same expert."""
    position_when_grouped = expert_idx.argsort(stable=True).argsort()
    return (position_when_grouped - offsets[expert_idx]).to(torch.int32)
