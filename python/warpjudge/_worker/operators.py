"""Watching PyTorch's operators as a call runs them, from Python or from an extension."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

Model = Callable[..., object]
Arguments = tuple[object, ...]

PYTORCH_NAMESPACES = {"aten", "prim", "prims", "profiler", "mkldnn", "quantized"}

_native: Any = torch._C


class OperatorWatch(TorchDispatchMode):
    """Gives `on_operator` each of PyTorch's own operators, also those within a custom one."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def on_operator(self, operator: Any, args: Arguments, kwargs: dict[str, Any]) -> object:
        raise NotImplementedError

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it imports it, which takes seconds

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Arguments = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        kwargs = kwargs or {}
        # Watching waits for the GPU, which a stream cannot do while it records a graph.
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():  # type: ignore[no-untyped-call]
            return func(*args, **kwargs)
        if func.namespace in PYTORCH_NAMESPACES:
            return self.on_operator(func, args, kwargs)
        on_gpu = any(tensor.is_cuda for tensor in tensors_in(args, kwargs))
        backend = _native.DispatchKey.CUDA if on_gpu else _native.DispatchKey.CPU
        if not _native._dispatch_has_computed_kernel_for_dispatch_key(func.name(), backend.name):
            return func(*args, **kwargs)
        with self:
            return func._op_dk(backend, *args, **kwargs)


def tensors_in(*values: object) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def is_plain(tensor: torch.Tensor, on_gpu: bool) -> bool:
    """Whether it is dense, and has memory of its own on the judged device."""
    return (
        type(tensor) in (torch.Tensor, torch.nn.Parameter)
        and tensor.layout == torch.strided
        and not (tensor.is_nested or tensor.is_quantized)
        and tensor.device.type == ("cuda" if on_gpu else "cpu")
        and tensor.untyped_storage().nbytes() > 0
    )


def storage_id(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def leaves_unfilled(operator: Any) -> bool:
    return "empty" in operator.name()
