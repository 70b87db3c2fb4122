"""How much memory a call takes."""

import itertools
from typing import Any

import torch

from warpjudge._worker.operators import Arguments, Model


def peak_bytes(model: Model, arguments: Arguments, on_gpu: bool) -> int:
    """The most that PyTorch's allocator lends during one call, beyond what it had lent before."""
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        model(*arguments)
        return torch.cuda.max_memory_allocated() - before
    profile: Any = torch.autograd.profiler.profile
    with profile(profile_memory=True) as recording:
        model(*arguments)
    events = [event for event in recording.kineto_results.events() if event.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return int(max(itertools.accumulate(changes, initial=0)))


def take_shortage() -> bool:
    """Whether the GPU has refused PyTorch memory since the last call."""
    refusals = torch.cuda.memory_stats_as_nested_dict()["num_ooms"]
    torch.cuda.reset_accumulated_memory_stats()
    return bool(refusals)
