"""Learns which of a module's attributes its `forward` reads. Those are its settings."""

import contextlib
import types
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from warpjudge._export.runtime._settings import SCALARS, text_of

Path = tuple[str, ...]

_MACHINERY = {*vars(nn.Module()), *dir(nn.Module)} - {"training", "forward"}
_WHOLE = (type, types.FunctionType, types.ModuleType, dict, list, tuple)


class Attributes:
    """Follows reads into submodules, and into objects such as a `config`."""

    def __init__(self, model: nn.Module) -> None:
        self.scalars: dict[Path, object] = {}
        self.texts: dict[Path, str] = {}
        self.tensors: dict[Path, torch.Tensor] = {}  # that are neither parameters nor buffers
        self.methods: set[Path] = set()  # and the functions that it holds
        self._modules = dict(model.named_modules())
        self._paths: dict[int, Path] = {}
        self._patches = contextlib.ExitStack()
        self._patched: set[type] = set()
        self._is_noting = False

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with self._patches:
            self._patches.callback(self._patched.clear)
            self._patches.callback(self._paths.clear)
            for name, module in self._modules.items():
                self._follow(module, tuple(name.split(".")) if name else ())
            yield

    def _follow(self, owner: object, path: Path) -> None:
        cls: Any = type(owner)
        if cls not in self._patched:
            read, own = cls.__getattribute__, vars(cls).get("__getattribute__")

            def noting(instance: object, name: str) -> object:
                value = read(instance, name)
                if id(instance) in self._paths and not self._is_noting:
                    self._is_noting = True
                    try:
                        self._note(instance, (*self._paths[id(instance)], name), value)
                    finally:
                        self._is_noting = False
                return value

            cls.__getattribute__ = noting
            self._patched.add(cls)
            if own is None:
                self._patches.callback(delattr, cls, "__getattribute__")
            else:
                self._patches.callback(setattr, cls, "__getattribute__", own)
        self._paths.setdefault(id(owner), path)

    def _note(self, owner: object, path: Path, value: object) -> None:
        name = path[-1]
        if name.startswith("__") or (isinstance(owner, nn.Module) and name in _MACHINERY):
            return
        is_held = name in getattr(owner, "__dict__", {})
        if isinstance(value, types.MethodType | types.FunctionType):
            self.methods.add(path)
            if is_held:
                self.texts.setdefault(path, text_of(value))
        elif isinstance(value, torch.Tensor):
            if is_held:
                self.tensors.setdefault(path, value)
        elif type(value) in SCALARS:
            self.scalars.setdefault(path, value)
        elif isinstance(value, types.SimpleNamespace):  # whose class cannot be patched
            for key, item in vars(value).items():
                self._note(value, (*path, key), item)
        elif _is_open(value):
            self._follow(value, path)
        elif is_held or not isinstance(value, nn.Module):
            self.texts.setdefault(path, text_of(value))


def _is_open(value: object) -> bool:
    """Whether it is a plain object of a class that was written in Python."""
    is_immutable = type(value).__flags__ & (1 << 8)
    is_plain = hasattr(value, "__dict__") and not callable(value) and not isinstance(value, _WHOLE)
    return is_plain and not is_immutable and not hasattr(type(value), "__members__")
