"""GPU MODE's format: a task with `generate_input` and `ref_kernel`, and a `custom_kernel`."""

import importlib
import linecache
import random
import sys
import weakref
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import torch

from warpjudge._worker import failures
from warpjudge._worker.checker import Check, Checker
from warpjudge._worker.formats import Given, Source, Workload, bundle_in, id_of, kernelbench
from warpjudge._worker.formats import gpu_mode_data as data
from warpjudge._worker.operators import tensors_in

_REFERENCE = "reference.py"
_INTERFACE = ("generate_input", "ref_kernel", "check_implementation")
_WIDEST_FIRST = (torch.float64, torch.float32, torch.float16, torch.bfloat16)

# A task may add its seed to float32 values, which a larger one would leave without fractions.
_SEED_BITS = 20


class Files:
    def __init__(self, problem: Source) -> None:
        bundle = bundle_in(problem)
        assert bundle is not None
        self._cases = bundle["details"]["cases"]
        modules = _Modules({file["path"]: file["text"] for file in bundle["files"]})
        weakref.finalize(self, modules.remove)
        failures.report_lines_of(_REFERENCE)
        reference = importlib.import_module("reference")
        if missing := [name for name in _INTERFACE if not callable(getattr(reference, name, None))]:
            raise failures.Unsupported(
                f"{problem['path']}: {_REFERENCE} does not define {' or '.join(missing)}, and only "
                f"tasks with {', '.join(_INTERFACE[:-1])} and {_INTERFACE[-1]} can be judged."
            )
        self._generate = reference.generate_input
        model = _Kernel(_WithoutDraws(reference.ref_kernel))
        check = _as_check(reference.check_implementation, model)
        model.own_checker = Checker(check, reference.ref_kernel)
        self.model_class: Any = lambda: model

    def load_candidate(self, candidate: Source) -> None:
        kernel = kernelbench._run_file(candidate, "warpjudge_candidate", {}).get("custom_kernel")
        if not callable(kernel):
            raise failures.MissingName("custom_kernel")
        self.model_class = lambda: _Kernel(kernel)

    def workloads(self) -> list[Workload]:
        return [Workload(id_of(one["axes"]), one["axes"], one["is_timed"]) for one in self._cases]

    def model_arguments(self) -> Given:
        return Given(())

    def draw(self, workload: int) -> Given:
        case = self._cases[workload]
        keywords = {k: tuple(v) if isinstance(v, list) else v for k, v in case["axes"].items()}
        if case["is_seeded"]:
            keywords["seed"] = random.getrandbits(_SEED_BITS)
        try:
            with data.Buffers() as buffers:
                drawn = self._generate(**keywords)
        except RuntimeError as error:
            # Without a GPU, a torch.Generator for one fails in words that suggest a faulty device.
            if "CUDA" in str(error) and not torch.cuda.is_available():
                raise RuntimeError("No CUDA GPUs are available for generate_input.") from error
            raise
        return Given((data.packed(drawn, buffers),))


class _Kernel:
    """A reference may answer in float64 for accuracy's sake, where its kernels answer in the
    inputs' dtype. So both sides' outputs are narrowed to that."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self.has_narrowed = False
        self.own_checker: Checker | None = None

    def __deepcopy__(self, memo: object) -> "_Kernel":
        return self

    def __call__(self, packed: object) -> object:
        output = self._function(data.unpacked(packed))
        if type(output) is not torch.Tensor or output.dtype != torch.float64:
            return output
        dtypes = {tensor.dtype for tensor in tensors_in(packed)}
        widest = next((dtype for dtype in _WIDEST_FIRST if dtype in dtypes), torch.float64)
        self.has_narrowed = self.has_narrowed or widest != torch.float64
        return output.to(widest)


class _WithoutDraws:
    """Many references build layers in each call, and then replace their random weights. That does
    not make them random, which a task with a checker cannot be."""

    def __init__(self, function: Callable[[Any], object]) -> None:
        self._function = function
        self._may_draw = True

    def __call__(self, given: object) -> object:
        if torch.compiler.is_compiling() or not self._may_draw:
            return self._function(given)
        with torch.utils._python_dispatch._disable_current_modes():
            before = torch.get_rng_state()
        output = self._function(given)
        with torch.utils._python_dispatch._disable_current_modes():
            self._may_draw = not torch.equal(before, torch.get_rng_state())
            torch.set_rng_state(before)
        return output


def _as_check(function: Callable[[Any, Any], Any], reference: _Kernel) -> Check:
    def check(arguments: Any, output: Any) -> str | None:
        given = output.double() if reference.has_narrowed else output
        answer = function(data.unpacked(arguments[0]), given)
        # Older tasks return only the message, which is empty if all is well.
        is_right, message = answer if isinstance(answer, tuple) else (not answer, answer)
        return None if is_right else str(message) or "it gives no reason"

    return check


class _Modules:
    """Imports a task's files, ahead of any others with their names, until it is removed."""

    def __init__(self, texts: dict[str, str]) -> None:
        self._texts = {path.removesuffix(".py"): text for path, text in texts.items()}
        self._loaded: list[ModuleType] = []
        for name in self._texts:
            sys.modules.pop(name, None)
        sys.meta_path.insert(0, self)

    def remove(self) -> None:
        sys.meta_path.remove(self)
        for module in self._loaded:
            if sys.modules.get(module.__name__) is module:
                del sys.modules[module.__name__]

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader) if name in self._texts else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        path, text = f"{module.__name__}.py", self._texts[module.__name__]
        self._loaded.append(module)
        linecache.cache[path] = (len(text), None, text.splitlines(keepends=True), path)
        module.__file__ = path
        exec(compile(text, path, "exec", dont_inherit=True), vars(module))
