"""Watching PyTorch's operators as a call runs them, from Python or from an extension."""

import contextlib
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, Generic, TypeVar

import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

Model = Callable[..., object]
Arguments = tuple[object, ...]
_Note = TypeVar("_Note")

PYTORCH_NAMESPACES = {"aten", "prim", "prims", "profiler", "mkldnn", "quantized"}
_OVERWRITING = {"aten::copy_", "aten::fill_", "aten::zero_"}
_DRAWING = {"aten::bernoulli_", "aten::uniform_", "aten::normal_", "aten::exponential_"}

_native: Any = torch._C


class OperatorWatch(TorchDispatchMode):
    """Gives `on_operator` each of PyTorch's own operators, also those within a custom one."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._entered: object = None
        self._is_over = False

    def on_operator(self, operator: Any, args: Arguments, kwargs: dict[str, Any]) -> object:
        raise NotImplementedError

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # skipping it imports it, which takes seconds

    @contextlib.contextmanager
    def on_every_thread(self) -> Iterator[None]:
        """Watches this thread, and those that start meanwhile. A mode holds for only one."""
        start = vars(threading.Thread)["_bootstrap_inner"]

        def start_watched(thread: threading.Thread) -> None:
            _native._push_on_torch_dispatch_stack(self)
            try:
                start(thread)
            finally:
                _native._pop_torch_dispatch_stack(None)

        setattr(threading.Thread, start.__name__, start_watched)
        try:
            with self, _without_compiler():
                yield
        finally:
            setattr(threading.Thread, start.__name__, start)
            self._is_over = True  # for a thread that lives on

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Arguments = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        kwargs = kwargs or {}
        if self._is_over:
            return func(*args, **kwargs)
        # Watching waits for the GPU, which a stream cannot do while it records a graph.
        if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():  # type: ignore[no-untyped-call]
            return func(*args, **kwargs)
        if (parts := taken_apart(self, func, args, kwargs)) is not NotImplemented:
            return parts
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


def _without_compiler() -> AbstractContextManager[object]:
    """What `torch.compile` generates is PyTorch's, and so must show as its operators."""
    if "torch._dynamo" not in sys.modules:
        return contextlib.nullcontext()
    stance: AbstractContextManager[object] = torch.compiler.set_stance("force_eager")
    return stance


def taken_apart(
    mode: TorchDispatchMode, operator: Any, args: Arguments, kwargs: dict[str, Any]
) -> object:
    """Runs a composite operator's parts under the mode, or gives NotImplemented.

    Outside inference mode, autograd has done so already. Some, as `contiguous`, pass for views.
    """
    if operator is torch.ops.aten._efficientzerotensor.default:
        with mode:  # It has no memory, and within a mode the operators that follow would read it.
            return torch.zeros(*args, **kwargs)  # type: ignore[call-overload]
    if not torch.is_inference_mode_enabled():
        return NotImplemented
    with mode:
        return operator.decompose(*args, **kwargs)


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


class StorageNotes(Generic[_Note]):
    """One note for each dense tensor's memory, which its views share. It keeps no memory alive."""

    def __init__(self) -> None:
        self._notes: dict[int, tuple[StorageWeakRef, _Note]] = {}

    def put(self, tensor: torch.Tensor, note: _Note) -> None:
        if tensor.layout == torch.strided:
            # The weak reference keeps the storage's id from being used again.
            weak = StorageWeakRef(tensor.untyped_storage())  # type: ignore[no-untyped-call]
            self._notes[storage_id(tensor)] = weak, note

    def get(self, tensor: torch.Tensor) -> _Note | None:
        entry = self._notes.get(storage_id(tensor)) if tensor.layout == torch.strided else None
        return entry[1] if entry else None


def leaves_unfilled(operator: Any) -> bool:
    return "empty" in operator.name()


def read_and_written(
    operator: Any, args: Arguments, kwargs: dict[str, Any]
) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
    schema = operator._schema
    if schema.name.endswith("_like") or "::new_" in schema.name:
        return [], []  # it takes only a shape
    given = dict(zip((parameter.name for parameter in schema.arguments), args, strict=False))
    read, written = [], []
    for parameter in schema.arguments:
        is_written = parameter.alias_info is not None and parameter.alias_info.is_write
        is_target = is_written and (parameter.kwarg_only or schema.name in _OVERWRITING | _DRAWING)
        for tensor in tensors_in((given | kwargs).get(parameter.name)):
            if is_written:
                written.append(tensor)
            if not (is_target and _fills_its_storage(tensor)):
                read.append(tensor)
    return read, written


def _fills_its_storage(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and tensor.nbytes == tensor.untyped_storage().nbytes()
