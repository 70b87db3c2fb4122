"""Builds models and draws inputs, under the right seed, on the device and in the precision."""

import collections
import contextlib
import copy
import dataclasses
import functools
import gc
import random
import sys
from typing import Any, TypedDict

import numpy as np
import torch

from warpjudge._worker import (
    autotuning,
    calling,
    compiling,
    failures,
    formats,
    parameters,
    reads,
    tensors,
)
from warpjudge._worker.calling import Caller, Calling
from warpjudge._worker.dataflow import Dataflow
from warpjudge._worker.draws import Draws
from warpjudge._worker.formats import Given, Source, Workload, kernelbench
from warpjudge._worker.operators import Arguments, Model

_MOST_WORKLOADS = 512
_LISTING_SEED = 42  # so that workloads that are drawn are the same in every verdict


class Setting(TypedDict):
    precision: str | None  # None leaves every dtype as the problem gives it
    allows_tf32: bool
    on_gpu: bool
    seed: int  # for running the files and constructing the model
    draws_on_cpu: bool  # all inputs, and packs them on their way, as KernelBench does
    weight_gain: float


class Program:
    """The loaded files, and the models and inputs that they give."""

    def __init__(self, problem: Source, candidate: Source | None, setting: Setting) -> None:
        self.setting = setting
        self.perturbation: tuple[int, list[str]] = (0, [])
        self.calling = Calling()
        self._own_names: dict[str, str] = {}
        self._compiles = False
        self._declared: formats.Declared | None = None
        self._device = tensors.device_of(setting["on_gpu"])
        self._precision = getattr(torch, setting["precision"]) if setting["precision"] else None
        self._construction_seed = seed = setting["seed"]
        self._draws_on_gpu = setting["on_gpu"] and not setting["draws_on_cpu"]
        if setting["allows_tf32"]:
            torch.backends.cuda.matmul.allow_tf32 = True
        self._generators = [torch.default_generator, *torch.cuda.default_generators]

        self._earlier_modules = set(sys.modules)
        self.reseed(seed)
        self._files = formats.run_problem(problem)
        if isinstance(self._files, formats.Declared):
            self._declared = self._files
        if candidate is not None:
            self.load_candidate(candidate)
        autotuning.protect()

    def load_candidate(self, candidate: Source) -> None:
        """From now on the models that are built are the candidate's."""
        self.reseed(self._construction_seed)
        self._files.load_candidate(candidate)

    def compile_models(self, archive: str) -> None:
        """From now on models go through `torch.compile`, which starts from that archive."""
        compiling.start_from(archive)
        self._compiles = True

    def list_workloads(self) -> list[dict[str, object]]:
        seen: collections.Counter[str] = collections.Counter()
        listed: list[dict[str, object]] = []
        for index, (name, axes, is_timed) in enumerate(self._workloads):
            seen[name] += 1
            unique = f"{name} #{seen[name]}" if seen[name] > 1 else name
            fields = {"id": unique, "axes": list(axes.items()), "index": index}
            listed.append(fields | {"is_timed": is_timed, "with_gradients": False})
        return listed

    @functools.cached_property
    def _workloads(self) -> list[Workload]:
        self.reseed(_LISTING_SEED)
        workloads = self._files.workloads()
        if len(workloads) > _MOST_WORKLOADS:
            raise failures.Unsupported(
                f"The problem lists {len(workloads)} workloads, and at most {_MOST_WORKLOADS} "
                "can be judged."
            )
        return workloads

    def set_calling(self, text: str) -> None:
        self.calling = Calling.from_text(text)

    def as_called(self, model: Any) -> Any:
        """The model, or what passes it the current inputs. Most need nothing in between."""
        model = _unwrapped(model)
        return model if self.calling == Calling() else Caller(model, self.calling, self._own_names)

    def match_parameters(self, model: Any, theirs: parameters.Named) -> dict[str, list[str]]:
        self._own_names.update(parameters.own_names(model, theirs))
        return parameters.compare(model, theirs)

    def imported_files(self) -> list[str]:
        return reads.modules_of_the_user(set(sys.modules) - self._earlier_modules)

    def has_gradients(self) -> bool:
        return self.calling.has_gradients

    def reseed(self, seed: int) -> None:
        self._seed = seed
        for generator in self._generators:  # torch.manual_seed, at a small part of its cost
            generator.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        # This comes before every call, and is never timed.
        if self._declared and self.calling.workload is not None:
            self._declared.prepare_call(self.calling.workload, self._device, self._precision)

    def tolerances(self, is_flashinfers: bool) -> dict[str, object]:
        """What the current workload changes in SOL-ExecBench's or FlashInfer-Bench's rule."""
        workload = self.calling.workload
        if not self._declared or workload is None:
            return {}
        return self._declared.tolerances(workload, is_flashinfers)

    def has_drawn_since_reseed(self) -> bool:
        state = self._random_state()
        self.reseed(self._seed)
        return state != self._random_state()

    def perturb(self, seed: int, kinds: list[str]) -> None:
        """From now on models are built with noise in these kinds of constant parameter."""
        self.perturbation = seed, kinds

    def amplify_weights(self, gain: float) -> bool:
        """For the models that are built from now on. False if that is no change."""
        earlier, self.setting["weight_gain"] = self.setting["weight_gain"], gain
        return earlier != gain

    def build_model(self) -> Any:
        self.reseed(self._construction_seed)
        values, keywords = self._files.model_arguments()
        self.reseed(self._construction_seed)
        gain = self.setting["weight_gain"]
        amplifying = parameters.AmplifiedWeights(gain) if gain != 1 else contextlib.nullcontext()
        with amplifying, parameters.perturbing(*self.perturbation) as perturb:
            values = tensors.converted(values, self._device, self._precision)
            model = Given(values, keywords).pass_to(self._files.model_class)
        perturb(model)
        if isinstance(model, torch.nn.Module):
            model.to(device=self._device, dtype=self._precision)
        return self.as_called(compiling.compiled(model) if self._compiles else model)

    def in_float64(self, model: Model) -> Model:
        """With the same rounded parameters. It gives its output, and the inputs that it used."""

        def call(*inputs: object) -> object:
            wide = copy.deepcopy(model).double() if isinstance(model, torch.nn.Module) else model
            inputs = tensors.converted(inputs, self._device, torch.float64)
            return wide(*inputs), inputs

        return call

    def follow(self, model: Model, arguments: Arguments) -> Dataflow:
        return Dataflow(model, arguments, self.setting["allows_tf32"])

    def draw_inputs(
        self, seed: int, edges: int | None, workload: int, differentiated: Model | None
    ) -> tuple[object, dict[str, object], str]:
        """With what could be learned from watching the problem draw them, and how to pass them.

        If that model is to be differentiated, the last holds the gradients of its outputs.
        """
        if workload >= len(self._workloads):
            raise failures.Unsupported("The problem lists other workloads each time that it runs.")
        self.reseed(seed)
        on_gpu, draws = tensors.LargeDrawsOnGpu(), Draws(edges)
        place = on_gpu if self._draws_on_gpu else contextlib.nullcontext()
        try:
            # Without autograd, an input that is scaled or moved would lose its `requires_grad`.
            with torch.set_grad_enabled(differentiated is not None), place, draws.watching():
                inputs, keywords = self._files.draw(workload)
        except (RuntimeError, TypeError):
            if not on_gpu.moved:
                raise
            self._draws_on_gpu = False  # it mixes them with tensors on the CPU, or with numpy
            return self.draw_inputs(seed, edges, workload, differentiated)
        provenance: dict[str, object] = {
            "freedoms": draws.freedom_of(inputs),
            "structured": draws.structure.of(inputs),
            "has_whole_numbers": draws.has_whole_numbers,
        }
        packs, way = self.setting["draws_on_cpu"], Calling([*keywords])
        values = tensors.converted(inputs, self._device, self._precision, packs=packs)
        if differentiated is not None:
            values, way = calling.with_gradients(
                _unwrapped(differentiated),
                Given(values, keywords),
                calling.inputs_to_differentiate(inputs),
            )
        return values, provenance, dataclasses.replace(way, workload=workload).to_text()

    def _random_state(self) -> object:
        torch_states = [generator.get_state().tolist() for generator in self._generators]
        return torch_states, random.getstate(), np.random.random()


def _unwrapped(model: Any) -> Any:
    return vars(model)["model"] if isinstance(model, Caller) else model


def unload() -> None:
    """Frees what the problem file made, once the last Program is gone."""
    kernelbench.unload()
    gc.collect()


def switch_randomness(model: object, is_on: bool) -> None:
    """As `eval` does to dropout, unless that would also change a batch norm."""
    if not isinstance(model, torch.nn.Module):
        return
    if any(getattr(module, "track_running_stats", False) for module in model.modules()):
        return
    for module in model.modules():
        was_training = vars(module).pop("_warpjudge_was_training", module.training)
        if not is_on:
            vars(module)["_warpjudge_was_training"] = was_training
        module.training = was_training and is_on
