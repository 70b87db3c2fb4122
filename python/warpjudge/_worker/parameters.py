"""Follows the reference's parameters into a candidate, which may have renamed them."""

import collections
import contextlib
import sys
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import torch
from torch import nn
from torch.nn.modules import module as hooks
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode

from warpjudge._worker.operators import tensors_in

Named = dict[str, torch.Tensor]

_BUFFER = "buffer:"
_ALL = "its parameters"
_MOST_ROUNDED = 4
_FILLING = {"fill_", "zero_", "constant_"}
_DRAWING = {"uniform_", "normal_", "kaiming_uniform_", "rand", "randn", "erfinv_"}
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
    """Which of theirs have a match with other values, which have none, and which go by no name."""
    ours = named(model)
    matches = _matches(ours, theirs)
    parameters = [name for name in theirs if not name.startswith(_BUFFER)]
    return {
        "copied": [n for n in theirs if n in matches and not _equal(matches[n], theirs[n])],
        "unmatched": [name for name in parameters if name not in matches],
        "renamed": [n for n in theirs if n not in ours or ours[n] is not matches.get(n)],
    }


def own_names(model: object, theirs: Named) -> dict[str, str]:
    """The name of the match for each of theirs, or "" if there is none."""
    ours = named(model)
    names = {id(tensor): name for name, tensor in ours.items()}
    matches = _matches(ours, theirs)
    return {their: names.get(id(matches.get(their)), "") for their in theirs}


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


def survey(model: object) -> dict[str, object]:
    """Gives "size:value" for each parameter or saved buffer whose elements are all equal."""
    saved = [tensor for tensor in _saved(model).values() if not is_lazy(tensor)]
    modules = model.modules() if isinstance(model, nn.Module) else [model]
    held = tensors_in([getattr(module, "__dict__", {}) for module in modules])
    loose = {id(t) for t in held if t.is_floating_point()} - {id(tensor) for tensor in saved}
    return {
        "constants": sorted(filter(None, map(_constant_kind, saved))),
        "saved_elements": sum(tensor.numel() for tensor in saved),
        "has_loose_tensors": bool(loose),
    }


def _saved(model: object) -> Named:
    """What a checkpoint would hold, and so what may come with any value."""
    state = model.state_dict(keep_vars=True) if isinstance(model, nn.Module) else {}
    distinct = {id(t): (name, t) for name, t in state.items() if isinstance(t, torch.Tensor)}
    return dict(distinct.values())


def related_ones(model: object) -> list[torch.Tensor]:
    """Saved tensors that start with another's magnitudes, as its copy or its transpose does."""
    groups = collections.defaultdict(list)
    for tensor in _saved(model).values():
        is_learned = tensor.requires_grad or _constant_kind(tensor) is not None
        is_real = tensor.is_floating_point() and tensor.dtype.itemsize > 1
        if is_learned and is_real and not is_lazy(tensor) and tensor.layout == torch.strided:
            size = torch.linalg.vector_norm(tensor.detach(), 1, dtype=torch.float64).item()
            groups[tensor.numel(), f"{size:.9g}"].append(tensor)
    return [tensor for group in groups.values() if len(group) > 1 for tensor in group]


def separate(model: object, seed: int, alike: bool) -> None:
    """Gives those other values. If `alike`, equal elements stay equal to each other."""
    generator = torch.Generator().manual_seed(seed)
    for tensor in related_ones(model):
        noise = 0.5 if alike else 2 * torch.rand(tensor.shape, generator=generator).to(tensor) - 1
        tensor.data += _NOISE * noise * (tensor if tensor.any() else 1)


def buffer_sums(model: object) -> dict[str, float]:
    return {
        name.removeprefix(_BUFFER): tensor.abs().sum(dtype=torch.float64).nan_to_num().item()
        for name, tensor in named(model).items()
        if name.startswith(_BUFFER) and tensor.is_floating_point() and tensor.itemsize > 1
    }


def _constant_kind(tensor: torch.Tensor) -> str | None:
    if is_lazy(tensor) or tensor.is_meta or tensor.layout != torch.strided:
        return None
    if not tensor.is_floating_point() or tensor.itemsize == 1 or tensor.numel() == 0:
        return None
    least, most = tensor.detach().aminmax()
    # Rounded, to be the same before and after the model is cast to its precision.
    return f"{tensor.numel()}:{least.bfloat16().item():g}" if least == most else None


@contextlib.contextmanager
def perturbing(seed: int, kinds: Collection[str]) -> Iterator[Callable[[object], None]]:
    """Adds noise to constant parameters and buffers of these kinds, once they hold their constant.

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
        if kinds:
            perturb(_saved(module).values())

    def perturb_buffer(module: nn.Module, name: str, buffer: torch.Tensor | None) -> None:
        # The hook runs before the module notes whether it will save the buffer.
        if buffer is not None and sys._getframe(1).f_locals.get("persistent", True):
            buffers[id(buffer)] = buffer
            perturb([buffer])

    def perturb_filled(tensor: torch.Tensor) -> None:
        if isinstance(tensor, nn.Parameter) or id(tensor) in buffers:
            perturb([tensor])

    buffers: dict[int, torch.Tensor] = {}

    with contextlib.ExitStack() as stack:
        if kinds:
            on_parameter = hooks.register_module_parameter_registration_hook
            stack.enter_context(on_parameter(lambda _, __, parameter: perturb([parameter])))
            stack.enter_context(hooks.register_module_buffer_registration_hook(perturb_buffer))
            stack.enter_context(_AfterFilling(perturb_filled))
        yield perturb_module


class _AfterFilling(TorchFunctionMode):
    """Sees each tensor that an initialiser, such as `nn.init.ones_`, has just written."""

    def __init__(self, visit: Callable[[torch.Tensor], None]) -> None:
        self._visit = visit

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> object:
        result = func(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor) and getattr(func, "__name__", "") in _FILLING:
            self._visit(result)
        return result


class AmplifiedWeights(TorchFunctionMode):
    """Multiplies each matrix that a constructor draws, so that what it derives from one follows."""

    def __init__(self, gain: float) -> None:
        self._gain = gain

    def __torch_function__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> object:
        name = getattr(func, "__name__", "")
        if name == "erfinv_" and args[0].dim() > 1:  # trunc_normal_ draws, and then transforms
            args[0].data /= self._gain
        result = func(*args, **(kwargs or {}))
        if name in _DRAWING and result.dim() > 1:
            result.data *= self._gain
        return result
