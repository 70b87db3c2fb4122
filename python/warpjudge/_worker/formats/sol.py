"""SOL-ExecBench's and FlashInfer-Bench's definitions, as src/problem/formats has read them."""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from warpjudge._worker import failures, formats
from warpjudge._worker.formats import Given, Source, Workload, kernelbench, sol_inputs, sol_solution
from warpjudge._worker.formats.sol_outputs import Outputs

_TOLERANCES = (
    "max_atol",
    "max_rtol",
    "required_matched_ratio",
    "max_error_cap",
    "allow_negative_inf",
)
_FIRST_WITH_FLOAT4 = 10  # Blackwell's compute capability


class Files:
    model_class: Any

    def __init__(self, problem: Source) -> None:
        self._path = problem["path"]
        bundle: Any = formats.bundle_in(problem)
        self._definition = bundle["details"]
        self._outputs = Outputs(self._definition["outputs"])
        self._names = kernelbench._run_file(_reference_of(bundle), "warpjudge_problem", {})
        self._reference_text: str = bundle["files"][0]["text"]
        self._checked: set[int] = set()
        self._unchecked: int | None = None  # a workload on which the reference has not yet run
        run = self._explaining_float4(_function(self._names, "run", "run in `reference`"))
        reference = self._checking_outputs(self._outputs.returned_by(run))
        self.model_class = lambda: reference

    def load_candidate(self, candidate: Source) -> None:
        bundle = formats.bundle_in(candidate)
        if bundle and bundle["format"] == "sol_solution":
            details = bundle["details"]
            # SOL-ExecBench promises zeros in the destinations, and FlashInfer-Bench nothing.
            self._use(
                self._load_solution(bundle), details["takes_destinations"], details["is_sols"]
            )
            return
        names = kernelbench._run_file(
            _reference_of(bundle) if bundle else candidate, "warpjudge_candidate", {}
        )
        if callable(names.get("ModelNew")):
            self.model_class = lambda: self._outputs.returned_by_model(names["ModelNew"]())
            return
        run = _function(names, "run")
        self._use(run, _required_arguments(run) > len(self._definition["inputs"]))

    def workloads(self) -> list[Workload]:
        return [Workload(one["id"], one["given"]["axes"]) for one in self._definition["workloads"]]

    def model_arguments(self) -> Given:
        return Given(())

    def draw(self, workload: int) -> Given:
        one, custom = self._definition["workloads"][workload], self._definition["custom_inputs"]
        if one["unusable"]:
            raise failures.Unsupported(one["unusable"])
        # A worker that judges on the CPU sees no GPU.
        device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
        draw_custom = self._explaining_float4(_function(self._names, custom)) if custom else None
        return Given(sol_inputs.draw(self._definition, one, draw_custom, device))

    def prepare_call(self, workload: int, device: torch.device, cast: torch.dtype | None) -> None:
        self._outputs.prepare(self._definition["workloads"][workload]["sizes"], device, cast)
        self._unchecked = None if cast or workload in self._checked else workload

    def tolerances(self, workload: int, is_flashinfers: bool) -> dict[str, object]:
        if is_flashinfers:
            name, kind = self._definition["name"], self._definition["op_type"]
            is_lax = kind == "moe" or "moe_fp8_block_scale" in name
            return {"required_matched_ratio": 0.95} if is_lax else {}
        given = self._definition["workloads"][workload]["given"].get("tolerance") or {}
        return {key: given[key] for key in _TOLERANCES if given.get(key) is not None}

    def _use(
        self, run: Callable[..., object], takes_destinations: bool, zeros: bool = True
    ) -> None:
        outputs = self._outputs
        model = outputs.written_by(run, zeros) if takes_destinations else outputs.returned_by(run)
        self.model_class = lambda: model

    def _load_solution(self, bundle: dict[str, Any]) -> Callable[..., object]:
        run, inputs = sol_solution.load(bundle), len(self._definition["inputs"])
        returns = inspect.isfunction(run) and len(inspect.signature(run).parameters) == inputs
        if (
            returns
            and _required_arguments(run) == inputs
            and bundle["details"]["takes_destinations"]
        ):
            raise TypeError(
                f"{run.__name__} takes no outputs. Set `spec.destination_passing_style` to false"
            )
        return run

    def _checking_outputs(self, reference: Callable[..., object]) -> Callable[..., object]:
        def call(*inputs: object) -> object:
            outputs = reference(*inputs)
            if not torch.compiler.is_compiling() and self._unchecked is not None:
                sizes = self._definition["workloads"][self._unchecked]["sizes"]
                self._outputs.require_declared(outputs, sizes, self._path)
                self._checked.add(self._unchecked)
                self._unchecked = None
            return outputs

        return call

    def _explaining_float4(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """PyTorch's own errors do not say that it is the device that is at fault."""
        sides = ("inputs", "outputs")
        tensors = ((side, one) for side in sides for one in self._definition[side])
        fields = [
            f"{side}.{one['name']}.dtype" for side, one in tensors if "float4" in one["dtype"]
        ]
        if not fields and "torch.float4" not in self._reference_text:
            return function

        def call(*arguments: object) -> object:
            try:
                return function(*arguments)
            except (RuntimeError, ValueError) as error:
                on_gpu = torch.cuda.is_available()
                if failures.is_shortage(error) or (
                    on_gpu and torch.cuda.get_device_capability()[0] >= _FIRST_WITH_FLOAT4
                ):
                    raise
                raise failures.Unsupported(
                    f"{self._path}: `{fields[0] if fields else 'reference'}` uses NVFP4, which "
                    f"needs a GPU of compute capability {_FIRST_WITH_FLOAT4}.0 or later. Here the "
                    f"reference raised {type(error).__name__}: {str(error).strip():.200}"
                ) from None

        return call


def _reference_of(bundle: dict[str, Any]) -> Source:
    file = bundle["files"][0]
    return {"path": file["path"], "text": file["text"], "folder": None}


def _function(names: dict[str, Any], name: str, described: str = "") -> Callable[..., object]:
    function: Callable[..., object] | None = names.get(name)
    if not callable(function):
        raise failures.MissingName(described or name)
    return function


def _required_arguments(function: Callable[..., object]) -> int:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return 0  # a native function does not say
    return sum(p.kind <= p.POSITIONAL_OR_KEYWORD and p.default is p.empty for p in parameters)
