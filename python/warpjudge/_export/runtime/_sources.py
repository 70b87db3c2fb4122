"""Runs the problem and the candidate as the judge did, with their own modules kept private."""

import builtins
import contextlib
import importlib.machinery
import os
import random
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import torch


class Sources:
    def __init__(self, folder: Path, prefix: str, judged: dict[str, Any]) -> None:
        """The modules get names that start with `prefix`, so that they hide none of the user's."""
        self._folder, self._prefix, self._judged = folder, prefix, judged
        self._builtins = vars(builtins) | {"__import__": self._import}
        sys.modules[prefix] = parent = ModuleType(prefix)
        parent.__path__ = []
        sys.meta_path.insert(0, self)
        with self._as_when_judged(judged["seed"]):
            self.problem = self._run("problem", {})
        names = {k: v for k, v in vars(self.problem).items() if k != "ModelNew" and k[:2] != "__"}
        with self._as_when_judged(judged["seed"]):
            self.candidate = self._run("candidate", names)

    def build_candidate(self, device: torch.device) -> Any:
        dtype = getattr(torch, self._judged["precision"] or "", None)

        def moved(value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            return value.to(device, dtype if value.is_floating_point() else None)

        with self._as_when_judged(self._judged["seed"]):
            given = self.problem.get_init_inputs()
        named = given if isinstance(given, dict) else dict(enumerate(given))
        values = [moved(named[place]) for place in sorted(k for k in named if isinstance(k, int))]
        keywords = {key: moved(value) for key, value in named.items() if isinstance(key, str)}
        # Under another seed, whatever it computes from its first parameters is sure to be noticed.
        with self._as_when_judged(self._judged["seed"] + 1):
            model = self.candidate.ModelNew(*values, **keywords)
            return model.to(device, dtype) if isinstance(model, torch.nn.Module) else model

    def find_spec(
        self, name: str, path: Any, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        parent, _, last = name.rpartition(".")
        if not name.startswith(f"{self._prefix}."):
            return None
        if parent == self._prefix and last in self._judged["modules"]:
            path = [str(self._folder / self._judged["modules"][last])]
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self._builtins)
        return spec

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top = name.partition(".")[0]
        if level != 0 or top not in self._judged["modules"]:
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self._prefix}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self._prefix}.{top}"]

    def _run(self, role: str, names: dict[str, Any]) -> ModuleType:
        path = self._folder / self._judged[role]
        module = ModuleType(f"{self._prefix}._{role}")
        sys.modules[module.__name__] = module
        vars(module).update(names, __file__=str(path), __builtins__=self._builtins)
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        return module

    @contextlib.contextmanager
    def _as_when_judged(self, seed: int) -> Iterator[None]:
        """Leaves the caller's generators, default dtype and search paths as they were."""
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.inference_mode(False))
            stack.enter_context(torch.no_grad())
            gpus = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else ()  # type: ignore[no-untyped-call]
            stack.enter_context(torch.random.fork_rng(gpus))
            stack.callback(random.setstate, random.getstate())
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            stack.callback(sys.path.__setitem__, slice(None), sys.path[:])
            # PyTorch looks for ninja only on PATH, and this environment may not be activated.
            programs = os.environ.get("PATH", os.defpath)
            stack.callback(os.environ.update, PATH=programs)
            os.environ["PATH"] = programs + os.pathsep + sysconfig.get_path("scripts")
            if self._judged["working_folder"] is not None:
                stack.callback(os.chdir, os.getcwd())
                os.chdir(self._folder / self._judged["working_folder"])
            torch.set_default_dtype(torch.float32)
            torch.default_generator.manual_seed(seed)
            random.seed(seed)
            yield


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, own_builtins: dict[str, Any]) -> None:
        super().__init__(name, path)
        self._builtins = own_builtins

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)
