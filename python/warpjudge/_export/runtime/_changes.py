"""Notices when a setting that is no scalar, or a global, is no longer as it was judged.

Describing those takes too long for every call. So a module remembers the values that were last
described, and a call only compares with them.
"""

import enum
import types
import weakref
from typing import Any, NamedTuple

import torch
from torch import nn

from ._code import Steps, code_of, same_code, value_at
from ._forms import frozen
from ._settings import SCALARS, attribute_at, digest_of, text_of, unlike

_BY_VALUE = (*SCALARS, torch.dtype, torch.device)

# The function that reads it, or None for the module, the way from there, and what was found.
Place = tuple[Any, Steps, Any]


class _Seen(NamedTuple):
    is_alike: bool
    trusts_code: bool
    traceable: list[Place]  # which `torch.compile` can turn into guards
    others: list[Place]


class _Table(NamedTuple):
    tensor: Any  # a weak reference
    version: int


_TRACEABLE = (*_BY_VALUE, enum.Enum, types.FunctionType, types.BuiltinFunctionType, _Table)


class Changes:
    def __init__(self, judged: dict[str, Any]) -> None:
        self._key = f"_{judged['name']}_seen"
        self._texts = dict(frozen(judged["texts"]))
        self._code = [(tuple(path), texts, values) for path, texts, values in judged["code"]]
        self.can_occur = bool(self._texts) or judged["reads_globals"]

    def difference(self, module: nn.Module, trusts_code: bool) -> str | None:
        for path, text in self._texts.items():
            if (found := text_of(attribute_at(module, path))) != text:
                return unlike(".".join(path), found, text)
        for path, texts, values in self._code:
            if trusts_code and path not in self._texts:  # a function that it holds is a setting
                continue
            code = code_of(attribute_at(module, path[:-1]), path[-1])
            if not same_code(code.texts, texts):
                return f"its {'.'.join(path)} is not the code that was judged"
            for label, digest in () if trusts_code else values.items():
                if label not in code.reads or digest_of(value_at(*code.reads[label])) != digest:
                    name = label.partition(" ")[2]
                    return f"its {'.'.join(path)} reads {name}, which was judged with another value"
        return None

    def remember(self, module: nn.Module, trusts_code: bool) -> bool:
        """Says whether the module is like the judged one."""
        reads: list[tuple[Any, Steps]] = [
            (None, tuple((".", name) for name in path)) for path in self._texts
        ]
        for path, _, values in self._code:
            code = code_of(attribute_at(module, path[:-1]), path[-1])
            reads += [code.reads[label] for label in values if label in code.variables]
        seen = _Seen(self.difference(module, trusts_code) is None, trusts_code, [], [])
        for root, steps in reads:
            kept = _kept(value_at(root or module, steps))
            (seen.traceable if _is_traceable(kept) else seen.others).append((root, steps, kept))
        vars(module)[self._key] = seen
        return seen.is_alike

    def forget(self, module: nn.Module) -> None:
        vars(module).pop(self._key, None)

    def is_alike(self, module: nn.Module, is_traced: bool) -> bool:
        """A tracer's tensors have no values, so it goes by what the last plain call saw of them."""
        seen = getattr(module, self._key, None)
        if seen is None:
            return False
        places = seen.traceable if is_traced else seen.traceable + seen.others
        if _are_same(module, places, is_traced):
            return bool(seen.is_alike)
        # Describing a tensor waits for its GPU, which would end the capture of a graph.
        if is_traced or (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing()):  # type: ignore[no-untyped-call]
            return False
        return self.remember(module, seen.trusts_code)

    def for_pickle(self, state: Any) -> Any:
        """A copy holds other objects, so it takes along only whether its code is trusted."""
        if isinstance(state, dict) and self._key in state:
            return state | {self._key: state[self._key].trusts_code}
        return state

    def after_pickle(self, module: nn.Module) -> None:
        if self.can_occur:
            self.remember(module, vars(module).get(self._key) is True)


def _kept(value: Any) -> Any:
    """Containers are copied, since they may be changed in place."""
    if isinstance(value, torch.Tensor):
        return _Table(weakref.ref(value), _version_of(value))
    if isinstance(value, tuple | list):
        return [_kept(item) for item in value]
    if isinstance(value, dict):
        return {key: _kept(item) for key, item in value.items()}
    return value


def _version_of(tensor: torch.Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def _is_traceable(kept: Any) -> bool:
    if isinstance(kept, list | dict):
        return all(map(_is_traceable, [*kept, *kept.values()] if isinstance(kept, dict) else kept))
    return isinstance(kept, _TRACEABLE)


def _are_same(module: nn.Module, places: list[Place], is_traced: bool) -> bool:
    for root, steps, kept in places:
        if not _is_same(value_at(module if root is None else root, steps), kept, is_traced):
            return False
    return True


def _is_same(found: Any, kept: Any, is_traced: bool) -> bool:
    if isinstance(kept, _BY_VALUE):
        return isinstance(found, _BY_VALUE) and found == kept
    if isinstance(kept, list):
        if not isinstance(found, (tuple, list)) or len(found) != len(kept):
            return False
        return all([_is_same(found[at], item, is_traced) for at, item in enumerate(kept)])
    if isinstance(kept, dict):
        if not isinstance(found, dict) or len(found) != len(kept):
            return False
        return all(
            [key in found and _is_same(found[key], item, is_traced) for key, item in kept.items()]
        )
    if isinstance(kept, _Table):
        if is_traced:  # Dynamo has no guard for a version, and other tracers put in stand-ins.
            return not torch.compiler.is_dynamo_compiling() or found is kept.tensor()
        return found is not None and found is kept.tensor() and _version_of(found) == kept.version
    return found is kept
