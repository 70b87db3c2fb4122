"""What a device can do at best, and what a problem needs at least, as far as PyTorch tells."""

import collections
import contextlib
import time
from typing import Any

import torch

from warpjudge._worker import parameters, tensors
from warpjudge._worker.operators import Arguments, Model, OperatorWatch, tensors_in

_PRECISIONS = {
    torch.float64: "fp64",
    torch.float32: "fp32",
    torch.float16: "fp16",
    torch.bfloat16: "bf16",
}
_COUNTED_NAMES = ("mm", "conv", "attention", "rnn")
_LONG_ENOUGH_S = 0.002
_LARGEST_SIDE = 8192


class LeastModel(torch.nn.Module):
    """Every call has to make its output, and on a GPU to launch something that writes it."""

    def __init__(self, on_gpu: bool) -> None:
        super().__init__()
        self._one = torch.ones(1, device=tensors.device_of(on_gpu))
        self._make = torch.neg if on_gpu else torch.empty_like

    def forward(self) -> torch.Tensor:
        return self._make(self._one)


def product_rates(on_gpu: bool) -> dict[str, int]:
    """The operations a second that the vendor's matrix product reaches, in each precision."""
    rates = {name: _product_rate(dtype, on_gpu) for dtype, name in _PRECISIONS.items()}
    torch.backends.cuda.matmul.allow_tf32 = True
    rates["tf32"] = _product_rate(torch.float32, on_gpu) if on_gpu else rates["fp32"]
    return rates


def _product_rate(dtype: torch.dtype, on_gpu: bool) -> int:
    """It starts small, as a type that the hardware lacks can be a thousand times slower."""
    side = _LARGEST_SIDE // 2 if on_gpu else 128
    best_rate = 0.0
    while True:
        matrix = torch.rand(side, side, dtype=dtype, device=tensors.device_of(on_gpu))
        best_s = min(_time_product_s(matrix) for _ in range(4))
        rate = 2 * side**3 / best_s
        # On a busy CPU a small product takes a few time slices, and a larger one no longer.
        may_be_stalled = not on_gpu and rate > 2 * best_rate and best_s < 10 * _LONG_ENOUGH_S
        best_rate = max(best_rate, rate)
        if (best_s >= _LONG_ENOUGH_S and not may_be_stalled) or side >= _LARGEST_SIDE:
            return int(best_rate)
        side *= 2


def _time_product_s(matrix: torch.Tensor) -> float:
    start = time.perf_counter()
    (matrix @ matrix)[0, 0].item()
    return time.perf_counter() - start


def least_work(model: Model, arguments: Arguments) -> dict[str, object]:
    """Without the inputs' bytes. Too little is still a floor, so the call may fail part way."""
    counter = _OperationCounter()
    output = None
    with contextlib.suppress(Exception), counter:
        output = model(*arguments)
    dense = {id(t): t for t in tensors_in(output) if t.layout == torch.strided and not t.is_nested}
    output_bytes = sum(min(t.nbytes, t.untyped_storage().nbytes()) for t in dense.values())
    return {"bytes": parameters.total_bytes(model) + output_bytes, "operations": counter.operations}


class _OperationCounter(OperatorWatch):  # type: ignore[no-untyped-call]
    def __init__(self) -> None:
        super().__init__()
        self.operations: dict[str, int] = collections.defaultdict(int)

    def on_operator(self, operator: Any, args: Arguments, kwargs: dict[str, Any]) -> object:
        result = operator(*args, **kwargs)
        if any(part in operator.name() for part in _COUNTED_NAMES):
            count = _operations_of(operator, args, kwargs, result)
            if count and (precision := _precision_of(operator, tensors_in(args)[0])):
                self.operations[precision] += count
        return result


def _operations_of(operator: Any, args: Arguments, kwargs: dict[str, Any], result: object) -> int:
    """By FlopCounterMode's formulas, which lack recurrent layers and ignore a causal mask."""
    packet, aten = operator.overloadpacket, torch.ops.aten
    if packet in (aten._cudnn_rnn, aten.mkldnn_rnn_layer):
        sequence, *weights = tensors_in(args[: 2 if packet is aten._cudnn_rnn else 3])
        steps = sequence.numel() // sequence.size(-1)
        return 2 * steps * sum(weight.numel() for weight in weights if weight.dim() == 2)

    from torch.utils.flop_counter import flop_registry  # no sooner: it imports Triton, in 0.3 s

    if packet is aten._scaled_dot_product_flash_attention_for_cpu:
        packet = aten._scaled_dot_product_flash_attention
    if packet not in flop_registry:
        return 0
    names = (argument.name for argument in operator._schema.arguments)
    is_causal = (dict(zip(names, args, strict=False)) | kwargs).get("is_causal")
    return int(flop_registry[packet](*args, **kwargs, out_val=result)) // (2 if is_causal else 1)


def _precision_of(operator: Any, operand: torch.Tensor) -> str | None:
    """cuDNN computes float32 in TF32 unless it is told not to."""
    backends: Any = torch.backends
    libraries = [
        getattr(backends.cudnn, kind) for kind in ("conv", "rnn") if kind in operator.name()
    ]
    in_tf32 = operand.is_cuda and [*libraries, backends.cuda.matmul][0].fp32_precision == "tf32"
    return "tf32" if in_tf32 and operand.dtype == torch.float32 else _PRECISIONS.get(operand.dtype)
