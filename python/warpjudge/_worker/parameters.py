"""Follows the reference's parameters into a candidate, which may have renamed them."""

import contextlib
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import torch
from torch import nn
from torch.nn.modules import module as hooks
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode

Named = dict[str, torch.Tensor]

_BUFFER = "buffer:"
_ALL = "its parameters"
_MOST_ROUNDED = 4
_FILLING = {"fill_", "zero_", "constant_"}
_NOISE = 0.5  # as a share of the constant, or in place of a zero


def named(model: object) -> Named:
    """Parameters, and then buffers under a prefix."""
    if not isinstance(model, nn.Module):
        return {}
    buffers = ((_BUFFER + name, buffer) for name, buffer in model.named_buffers())
    everything = (*model.named_parameters(), *buffers)
    return {n: t.detach() for n, t in everything if not is_lazy(t) and t.layout == torch.strided}


def total_bytes(model: object) -> int:
    return sum(tensor.nbytes for tensor in named(model).values())


def compare(model: object, theirs: Named) -> dict[str, list[str]]:
    """Which of their parameters have a match with other values, and which have none."""
    matches = _matches(named(model), theirs)
    parameters = [name for name in theirs if not name.startswith(_BUFFER)]
    return {
        "copied": [n for n in parameters if n in matches and not _equal(matches[n], theirs[n])],
        "unmatched": [name for name in parameters if name not in matches],
    }


def adopt(model: object, theirs: Named) -> None:
    for name, ours in _matches(named(model), theirs).items():
        ours.copy_(theirs[name])


def _matches(ours: Named, theirs: Named) -> Named:
    """Among tensors of one shape: by name, else by value, else by the name's end, else in order."""
    left = dict(ours)
    rules: list[Callable[[str, str], bool]] = [
        lambda our, their: our == their,
        lambda our, their: _equal(ours[our], theirs[their]),
        lambda our, their: our.endswith(their.rpartition(".")[2]),
        lambda our, their: not their.startswith(_BUFFER),
    ]
    matches: Named = {}
    for rule in rules:
        for their in [name for name in theirs if name not in matches]:
            alike = (
                our
                for our, tensor in left.items()
                if tensor.shape == theirs[their].shape
                and our.startswith(_BUFFER) == their.startswith(_BUFFER)
            )
            if (found := next((our for our in alike if rule(our, their)), None)) is not None:
                matches[their] = left.pop(found)
    return matches


def _equal(ours: torch.Tensor, theirs: torch.Tensor) -> bool:
    return torch.equal(ours.to(theirs), theirs)


def worth_rounding(model: object) -> list[str]:
    """All together, and then the names of the largest few."""
    wide = {
        n: t
        for n, t in named(model).items()
        if t.dtype == torch.float32 and not n.startswith(_BUFFER)
    }
    names = sorted(wide, key=lambda name: -wide[name].numel())[:_MOST_ROUNDED]
    return [_ALL, *names] if len(names) > 1 else names


def with_rounded(model: nn.Module, chosen: str) -> Callable[..., object]:
    """The model as it would be with that parameter kept in float16."""
    rounded = {
        name: parameter.half().float()
        for name, parameter in model.named_parameters()
        if chosen in (name, _ALL) and parameter.dtype == torch.float32
    }
    return lambda *inputs: torch.func.functional_call(model, rounded, inputs)


def constant_ones(model: object) -> list[str]:
    """ "size:value" for each parameter whose elements are all equal."""
    parameters = model.parameters() if isinstance(model, nn.Module) else ()
    return sorted(filter(None, map(_constant_kind, parameters)))


def _constant_kind(tensor: torch.Tensor) -> str | None:
    if is_lazy(tensor) or tensor.is_meta or not tensor.is_floating_point() or tensor.numel() == 0:
        return None
    least, most = tensor.detach().aminmax()
    # Rounded, to be the same before and after the model is cast to its precision.
    return f"{tensor.numel()}:{least.bfloat16().item():g}" if least == most else None


@contextlib.contextmanager
def perturbing(seed: int, kinds: Collection[str]) -> Iterator[Callable[[object], None]]:
    """Adds noise to constant parameters of these kinds as soon as they hold their constant.

    Yields a function that does the same to a finished model, which may have reset some.
    """

    def perturb(tensors: Iterable[torch.Tensor | None]) -> None:
        for tensor in tensors:
            if tensor is not None and (kind := _constant_kind(tensor)) and kind in kinds:
                generator = torch.Generator().manual_seed(zlib.crc32(kind.encode(), seed))
                noise = 2 * torch.rand(tensor.numel(), generator=generator, device="cpu") - 1
                value = float(kind.partition(":")[2])
                tensor.data.copy_((value + _NOISE * (value or 1) * noise).view(tensor.shape))

    def perturb_module(module: object) -> None:
        if kinds and isinstance(module, nn.Module):
            perturb(module.parameters())

    with contextlib.ExitStack() as stack:
        if kinds:
            on_parameter = hooks.register_module_parameter_registration_hook
            stack.enter_context(on_parameter(lambda _, __, parameter: perturb([parameter])))
            stack.enter_context(_AfterFilling(perturb))
        yield perturb_module


class _AfterFilling(TorchFunctionMode):
    """Sees each parameter that an initialiser, such as `nn.init.ones_`, has just written."""

    def __init__(self, visit: Callable[[Iterable[torch.Tensor]], None]) -> None:
        self._visit = visit

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> object:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, nn.Parameter) and getattr(func, "__name__", "") in _FILLING:
            self._visit([result])
        return result
