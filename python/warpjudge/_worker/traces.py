"""What a problem file may leave behind in its process, where a later verdict would find it."""

import builtins
import os
import sys
import threading
from types import ModuleType
from typing import Any

import numpy as np
import torch

_PATCHABLE = (builtins, np, torch, torch.Tensor, torch.nn, torch.nn.functional, torch.nn.init)


def prepare(allows_tf32: bool) -> object:
    """The first snapshot. It has our own switch already, which the problem is not to blame for."""
    if allows_tf32:
        torch.backends.cuda.matmul.allow_tf32 = True
    return snapshot()


def snapshot() -> object:
    """Equal to an earlier one if no setting has changed since, and nothing has been patched."""
    backends: Any = torch.backends
    cudnn, matmul = backends.cudnn, backends.cuda.matmul
    precisions = (matmul, cudnn.conv, cudnn.rnn, backends.mkldnn.matmul, backends.mkldnn.conv)
    shims = [module for name, module in sys.modules.items() if name.startswith("warpjudge.shims")]
    # Some problems put back a variable that was not set by emptying it.
    variables = {name: value for name, value in os.environ.items() if value}
    return (
        torch.get_default_dtype(),
        torch.get_default_device(),
        torch.get_num_threads(),
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        [torch.is_autocast_enabled(device) for device in ("cpu", "cuda")],
        torch.get_deterministic_debug_mode(),
        (cudnn.enabled, cudnn.benchmark, cudnn.deterministic),
        [owner.fp32_precision for owner in precisions],
        matmul.allow_fp16_reduced_precision_reduction,
        matmul.allow_bf16_reduced_precision_reduction,
        backends.mkldnn.enabled,
        (os.getcwd(), variables, list(sys.path), threading.active_count()),
        [_members(owner) for owner in (*_PATCHABLE, *shims)],
    )


def _members(owner: object) -> dict[str, int]:
    """Without submodules, which appear as they are imported."""
    members = vars(owner).items()
    return {name: id(value) for name, value in members if not issubclass(type(value), ModuleType)}
