"""Builds models and draws inputs, under the right seed, on the device and in the precision."""

import contextlib
import copy
import gc
import random
import sys
from typing import Any, TypedDict

import numpy as np
import torch

from warpjudge._worker import autotuning, parameters, reads, tensors
from warpjudge._worker.dataflow import Dataflow
from warpjudge._worker.draws import Draws
from warpjudge._worker.formats import Source, kernelbench
from warpjudge._worker.operators import Arguments, Model


class Setting(TypedDict):
    precision: str | None  # None leaves every dtype as the problem gives it
    allows_tf32: bool
    on_gpu: bool
    seed: int  # for running the files and constructing the model
    draws_on_cpu: bool  # all inputs, as KernelBench does
    weight_gain: float


class Program:
    """The loaded files, and the models and inputs that they give."""

    def __init__(self, problem: Source, candidate: Source | None, setting: Setting) -> None:
        self.setting = setting
        self.perturbation: tuple[int, list[str]] = (0, [])
        self._device = tensors.device_of(setting["on_gpu"])
        self._precision = getattr(torch, setting["precision"]) if setting["precision"] else None
        self._construction_seed = seed = setting["seed"]
        self._draws_on_gpu = setting["on_gpu"] and not setting["draws_on_cpu"]
        if setting["allows_tf32"]:
            torch.backends.cuda.matmul.allow_tf32 = True
        self._generators = [torch.default_generator, *torch.cuda.default_generators]

        self._earlier_modules = set(sys.modules)
        self.reseed(seed)
        self._files = kernelbench.Files(problem)
        if candidate is not None:
            self.load_candidate(candidate)
        autotuning.protect()

    def load_candidate(self, candidate: Source) -> None:
        """From now on the models that are built are the candidate's."""
        self.reseed(self._construction_seed)
        self._files.load_candidate(candidate)

    def imported_files(self) -> list[str]:
        return reads.modules_of_the_user(set(sys.modules) - self._earlier_modules)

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

    def perturb(self, seed: int, kinds: list[str]) -> None:
        """From now on models are built with noise in these kinds of constant parameter."""
        self.perturbation = seed, kinds

    def amplify_weights(self, gain: float) -> bool:
        """For the models that are built from now on. False if that is no change."""
        earlier, self.setting["weight_gain"] = self.setting["weight_gain"], gain
        return earlier != gain

    def build_model(self) -> Any:
        self.reseed(self._construction_seed)
        arguments = self._files.model_arguments()
        self.reseed(self._construction_seed)
        gain = self.setting["weight_gain"]
        amplifying = parameters.AmplifiedWeights(gain) if gain != 1 else contextlib.nullcontext()
        with amplifying, parameters.perturbing(*self.perturbation) as perturb:
            model = self._files.model_class(
                *tensors.converted(arguments, self._device, self._precision)
            )
        perturb(model)
        if isinstance(model, torch.nn.Module):
            model.to(device=self._device, dtype=self._precision)
        return model

    def in_float64(self, model: Model) -> Model:
        """With the same rounded parameters. It gives its output, and the inputs that it used."""

        def call(*inputs: object) -> object:
            wide = copy.deepcopy(model).double() if isinstance(model, torch.nn.Module) else model
            inputs = tensors.converted(inputs, self._device, torch.float64)
            return wide(*inputs), inputs

        return call

    def follow(self, model: Model, arguments: Arguments) -> Dataflow:
        return Dataflow(model, arguments, self.setting["allows_tf32"])

    def draw_inputs(self, seed: int, edges: int | None) -> tuple[object, dict[str, object]]:
        """With what could be learned from watching the problem draw them."""
        self.reseed(seed)
        on_gpu, draws = tensors.LargeDrawsOnGpu(), Draws(edges)
        try:
            with on_gpu if self._draws_on_gpu else contextlib.nullcontext(), draws.watching():
                inputs = self._files.draw()
        except (RuntimeError, TypeError):
            if not on_gpu.moved:
                raise
            self._draws_on_gpu = False  # it mixes them with tensors on the CPU, or with numpy
            return self.draw_inputs(seed, edges)
        converted = tensors.converted(inputs, self._device, self._precision)
        return converted, {
            "freedoms": draws.freedom_of(inputs),
            "structured": draws.structure.of(inputs),
            "has_whole_numbers": draws.has_whole_numbers,
        }

    def _random_state(self) -> object:
        torch_states = [generator.get_state().tolist() for generator in self._generators]
        return torch_states, random.getstate(), np.random.random()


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
