"""Watching PyTorch's operators as a call runs them, from Python or from an extension."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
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
        self._entered: object = None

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
        # Otherwise autograd has taken these apart already. Some, as `contiguous`, pass for views.
        if torch.is_inference_mode_enabled():
            with self:
                if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
                    return result
        if func.namespace in PYTORCH_NAMESPACES:
            return self.on_operator(func, args, kwargs)
        return self._run_custom(func, args, kwargs)

    def _run_custom(self, operator: Any, args: Arguments, kwargs: dict[str, Any]) -> object:
        on_gpu = any(tensor.is_cuda for tensor in tensors_in(args, kwargs))
        backend = _native.DispatchKey.CUDA if on_gpu else _native.DispatchKey.CPU
        if not _native._dispatch_has_computed_kernel_for_dispatch_key(
            operator.name(), backend.name
        ):
            return operator(*args, **kwargs)
        # A kernel that is written in Python comes back here for as long as this mode is on.
        came_back = operator is self._entered
        outer, self._entered = self._entered, operator
        try:
            with _AroundEachFunction(self) if came_back else self:
                return operator.redispatch(_native.DispatchKeySet(backend), *args, **kwargs)
        finally:
            self._entered = outer


class _AroundEachFunction(TorchFunctionMode):
    def __init__(self, watch: OperatorWatch) -> None:
        self._watch = watch

    def __torch_function__(
        self, func: Any, types: Any, args: Arguments = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        with self._watch:
            return func(*args, **(kwargs or {}))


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
