"""Runs a problem file, and a candidate file after it, the way KernelBench does."""

import gc
import linecache
import os
import random
import sys
import types
from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np
import torch

from warpjudge._worker import failures, tensors
from warpjudge.shims import problem_globals


class Source(TypedDict):
    path: str
    text: str


class Program:
    """The loaded files, and the models and inputs that they give."""

    def __init__(
        self, problem: Source, candidate: Source | None, precision: str, on_gpu: bool, seed: int
    ) -> None:
        self._device = tensors.device_of(on_gpu)
        self._precision = getattr(torch, precision)
        self._construction_seed = seed
        self._generators = [torch.default_generator, *torch.cuda.default_generators]

        self.reseed(seed)
        names = _run_file(problem, "warpjudge_problem", problem_globals())
        self._model_class = _require(names, "Model")
        self._get_inputs = _require(names, "get_inputs")
        self._get_init_inputs = _require(names, "get_init_inputs")
        if candidate is not None:
            inherited = {k: v for k, v in names.items() if k != "ModelNew" and k[:2] != "__"}
            self.reseed(seed)
            names = _run_file(candidate, "warpjudge_candidate", inherited)
            self._model_class = _require(names, "ModelNew")

    def reseed(self, seed: int) -> None:
        self._seed = seed
        for generator in self._generators:  # torch.manual_seed, at a small part of its cost
            generator.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)

    def has_drawn_since_reseed(self) -> bool:
        state = self._random_state()
        self.reseed(self._seed)
        return state != self._random_state()

    def build_model(self) -> Any:
        self.reseed(self._construction_seed)
        arguments = _arguments(self._get_init_inputs(), "get_init_inputs")
        self.reseed(self._construction_seed)
        model = self._model_class(*tensors.converted(arguments, self._device, self._precision))
        if isinstance(model, torch.nn.Module):
            model.to(device=self._device, dtype=self._precision)
        return model

    def build_float64_model(self) -> Callable[..., object]:
        """The same parameters, already rounded to the precision, computing in float64."""
        model = self.build_model()
        if isinstance(model, torch.nn.Module):
            model.double()
        return lambda *inputs: model(*tensors.converted(inputs, self._device, torch.float64))

    def draw_inputs(self, seed: int) -> object:
        self.reseed(seed)
        inputs = _arguments(self._get_inputs(), "get_inputs")
        return tensors.converted(inputs, self._device, self._precision)

    def _random_state(self) -> object:
        torch_states = [generator.get_state().tolist() for generator in self._generators]
        return torch_states, random.getstate(), np.random.random()


def unload(on_gpu: bool) -> None:
    """Frees what the problem file made, once the last Program is gone."""
    del sys.modules["warpjudge_problem"]
    gc.collect()
    if on_gpu:
        torch.cuda.empty_cache()


def _run_file(source: Source, module_name: str, names: dict[str, object]) -> dict[str, Any]:
    path, text = source["path"], source["text"]
    failures.report_lines_of(path)
    # Triton reads a kernel's source back. It must get the text that is judged, whatever has
    # happened to the file since.
    linecache.cache[path] = (len(text), None, [f"{line}\n" for line in text.split("\n")], path)
    module = sys.modules[module_name] = types.ModuleType(module_name)
    vars(module).update(names, __file__=os.path.abspath(path))
    exec(compile(text, path, "exec", dont_inherit=True), vars(module))
    return vars(module)


def _require(names: dict[str, Any], name: str) -> Any:
    if not callable(names.get(name)):
        raise failures.MissingName(name)
    return names[name]


def _arguments(values: object, function: str) -> tuple[object, ...]:
    if not isinstance(values, list | tuple):
        raise TypeError(f"{function}() must return a list, not {type(values).__name__}")
    return tuple(values)
