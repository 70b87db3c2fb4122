"""KernelBench's `eval_kernel_against_ref`, on a warm judge. See docs/kernelbench.md."""

from __future__ import annotations

import atexit
import dataclasses
import json
import os
import statistics
import sys
import tempfile
import threading
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warpjudge._check import Verdict, timer_of
from warpjudge._judge import Judge

if TYPE_CHECKING:
    import torch

__all__ = ["KernelExecResult", "eval_kernel_against_ref", "get_torch_dtype_from_string"]

_DTYPE_NAMES = {"fp32": "float32", "fp16": "float16", "bf16": "bfloat16"}
_UPSTREAM_SEED = 42
# The forks agree up to `precision`, and differ in the positional arguments after it.
_KERNELBENCH_TAIL = ("check_for_excessive_speedup", "excessive_speedup_threshold")
_POPCORNBENCH_TAIL = ("source_kernel_src", "source_backend", *_KERNELBENCH_TAIL)


@dataclass
class KernelExecResult:
    """The fields of both forks. Times are in milliseconds, and -1 where there is none."""

    compiled: bool = False
    correctness: bool = False
    metadata: dict[str, Any] = field(default_factory=dict)
    runtime: float = -1.0
    runtime_stats: dict[str, Any] = field(default_factory=dict)
    ref_runtime: float = -1.0
    ref_runtime_stats: dict[str, Any] = field(default_factory=dict)
    source_runtime: float = -1.0
    source_runtime_stats: dict[str, Any] = field(default_factory=dict)
    source_backend: str | None = None
    speedup_vs_source: float = -1.0
    numerical_precision: dict[str, Any] = field(default_factory=dict)
    memory_stats: dict[str, Any] = field(default_factory=dict)
    kernel_launch_stats: dict[str, Any] = field(default_factory=dict)
    energy_stats: dict[str, Any] = field(default_factory=dict)
    sol_stats: dict[str, Any] = field(default_factory=dict)
    roofline_stats: dict[str, Any] = field(default_factory=dict)

    def model_dump(self) -> Any:
        return dataclasses.asdict(self)

    def model_dump_json(self, *, indent: int | None = None) -> str:
        return json.dumps(self.model_dump(), indent=indent)

    def __iter__(self) -> Any:
        return iter(vars(self).items())

    dict = model_dump


def get_torch_dtype_from_string(precision: str) -> torch.dtype:
    import torch

    dtype: torch.dtype = getattr(torch, _DTYPE_NAMES[_precision_name(precision)])
    return dtype


def eval_kernel_against_ref(
    original_model_src: str,
    custom_model_src: str,
    seed_num: int | None = None,
    num_correct_trials: int = 1,
    num_perf_trials: int = 10,
    measure_performance: bool = False,
    timing_method: str = "cuda_event",
    verbose: bool = False,
    build_dir: str | os.PathLike[str] | None = None,
    device: torch.device | int | str | None = None,
    backend: str = "cuda",
    precision: torch.dtype | str = "fp32",
    *tail: Any,
    policy: str = "kernelbench",
    timeout: float | None = None,
    **named_tail: Any,
) -> KernelExecResult | None:
    """Judges a candidate's source against a problem's. None means that the judge failed: try again.

    After `precision` come `check_for_excessive_speedup` and `excessive_speedup_threshold`, and in
    PopcornBench's order `source_kernel_src` and `source_backend` before them. `num_perf_trials`,
    `timing_method`, `build_dir` and `backend` are accepted, and change nothing.
    """
    extra = _bind_tail(tail, named_tail)
    options: dict[str, Any] = {
        "device": _device_name(device),
        "precision": _precision_name(precision),
        "timeout": timeout,
        "no_timing": not measure_performance,
        "policy": policy,
        "seed": seed_num,
    }
    if policy == "kernelbench":
        seed = _UPSTREAM_SEED if seed_num is None else seed_num
        options |= {"seed": seed, "trials": num_correct_trials, "allow_pytorch": True}
    verdict = _check_sources(original_model_src, custom_model_src, options)
    if verbose:
        print(f"[warpjudge] {verdict.status}", *(f["message"] for f in verdict.findings), sep="\n")
    result = result_of(verdict)
    if result is None or result.runtime <= 0:
        return result
    threshold = extra.get("excessive_speedup_threshold", 10)
    if extra.get("check_for_excessive_speedup", True) and verdict.timing["speedup"] > threshold:
        result.metadata["excessive_speedup"] = True
    if source := extra.get("source_kernel_src"):
        result.source_backend = extra.get("source_backend")
        _compare_with_source(result, result_of(_check_sources(original_model_src, source, options)))
    return result


def result_of(verdict: Verdict) -> KernelExecResult | None:
    """A verdict in KernelBench's terms. Raises ValueError if the options were wrong."""
    error = {} if verdict.accepted else verdict.findings[0]
    if error.get("code") == "usage":
        raise ValueError(error["message"])
    if verdict.status == "judge_error":
        warnings.warn(
            f"warpjudge gave no verdict: {error['message']}", RuntimeWarning, stacklevel=3
        )
        return None
    # Upstream counts whatever goes wrong while the file is run as a failure to compile.
    stages = [stage["name"] for stage in verdict.stages]
    compiled = verdict.status != "build_failed" and "build" in stages[:-1]
    result = KernelExecResult(compiled, verdict.accepted, _metadata(verdict, compiled))
    if verdict.accepted:
        _add_figures(result, verdict)
    return result


def _metadata(verdict: Verdict, compiled: bool) -> dict[str, Any]:
    metadata = {**_place(verdict), "warpjudge": dict(verdict)}
    if checked := verdict.correctness:
        metadata["correctness_trials"] = f"({checked['trials_passed']} / {checked['trials']})"
        if verdict.status == "wrong" and checked["max_abs_error"] is not None:
            metadata["max_difference"] = [f"{checked['max_abs_error']:.6f}"]
            metadata["avg_difference"] = [f"{checked['mean_abs_error']:.6f}"]
    if not verdict.accepted:
        kinds = {"wrong": "correctness_issue", "unsound": "correctness_issue"}
        kinds["bad_problem"] = "problem_error"
        key = kinds.get(verdict.status, "runtime_error" if compiled else "compilation_error")
        metadata[key] = verdict.findings[0]["message"]
        metadata[f"{key}_name"] = verdict.findings[0]["code"]
    return metadata


def _place(verdict: Verdict) -> dict[str, Any]:
    hardware = verdict.hardware
    return (
        {"hardware": hardware["gpu"] or hardware["cpu"], "device": hardware["device"]}
        if hardware
        else {}
    )


def _add_figures(result: KernelExecResult, verdict: Verdict) -> None:
    errors = ("max_abs_error", "mean_abs_error", "max_rel_error", "mean_rel_error")
    result.numerical_precision = {name: verdict.correctness[name] for name in errors}
    if verdict.timing:
        result.runtime_stats = _times_ms(verdict.timing, "candidate") | _place(verdict)
        result.ref_runtime_stats = _times_ms(verdict.timing, "reference") | _place(verdict)
        result.runtime = result.runtime_stats["mean"]
        result.ref_runtime = result.ref_runtime_stats["mean"]
    if verdict.memory:
        own, reference = (verdict.memory[side]["peak_bytes"] for side in ("candidate", "reference"))
        result.memory_stats = {
            "peak_memory_bytes": own,
            "peak_memory_mb": own / 2**20,
            "ref_peak_memory_bytes": reference,
            "ref_peak_memory_mb": reference / 2**20,
            "memory_ratio": own / reference if reference else -1.0,
        }


def _times_ms(timing: dict[str, Any], side: str) -> dict[str, Any]:
    timer = timer_of(timing)
    blocks_ms = [time_us / 1000 for time_us in timing[side][f"{timer}_blocks_us"]]
    return {
        "mean": statistics.fmean(blocks_ms),
        "std": statistics.pstdev(blocks_ms),
        "min": min(blocks_ms),
        "max": max(blocks_ms),
        "num_trials": timing[side]["calls"],
    }


def _compare_with_source(result: KernelExecResult, source: KernelExecResult | None) -> None:
    if source is None or source.runtime <= 0:
        return
    result.source_runtime, result.source_runtime_stats = source.runtime, source.runtime_stats
    if len({timer_of(one.metadata["warpjudge"]["timing"]) for one in (source, result)}) == 1:
        result.speedup_vs_source = source.runtime / result.runtime


def _bind_tail(tail: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    names = _KERNELBENCH_TAIL if tail and isinstance(tail[0], int) else _POPCORNBENCH_TAIL
    if len(tail) > len(names):
        raise TypeError("eval_kernel_against_ref() got too many positional arguments")
    bound = dict(zip(names, tail, strict=False))
    for name in named:
        if name in bound or name not in _POPCORNBENCH_TAIL:
            raise TypeError(
                f"eval_kernel_against_ref() got a repeated or unknown argument {name!r}"
            )
    return bound | named


def _precision_name(precision: object) -> str:
    for name, dtype in _DTYPE_NAMES.items():
        if str(precision) in (name, f"torch.{dtype}"):
            return name
    raise ValueError(f"the precision must be fp32, fp16 or bf16, not {precision!r}")


def _device_name(device: object) -> str:
    torch = sys.modules.get("torch")
    if str(device) in ("None", "cuda") and torch and torch.cuda.is_initialized():
        device = torch.cuda.current_device()
    if isinstance(device, int):
        return f"cuda:{device}"
    return "auto" if device is None else str(device)


def _check_sources(problem: str, candidate: str, options: dict[str, Any]) -> Verdict:
    with tempfile.TemporaryDirectory(prefix="warpjudge-") as folder:
        paths = Path(folder, "problem.py"), Path(folder, "candidate.py")
        for path, text in zip(paths, (problem, candidate), strict=True):
            path.write_bytes(text.encode(errors="replace"))
        return _shared.check(*paths, options)


class _SharedJudge:
    """Starts at the first call in each process, and again if it has died."""

    _judge: Judge | None

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        atexit.register(self.close)

    def check(self, problem: Path, candidate: Path, options: dict[str, Any]) -> Verdict:
        with self._lock:
            judge = self._judge = self._judge or Judge()
        try:
            return judge.check(problem, candidate, **options)
        except RuntimeError as error:
            with self._lock:
                if self._judge is judge:
                    self._judge = None
            finding = {"code": "judge_failed", "message": str(error)}
            return Verdict(status="judge_error", findings=[finding])

    def close(self) -> None:
        judge, self._judge = self._judge, None
        if judge:
            judge.close(wait=False)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._judge = None


_shared = _SharedJudge()
