"""KernelBench's and PopcornBench's format: a file with `Model`, and one with `ModelNew`."""

import functools
import linecache
import math
import numbers
import os
import sys
import types
from typing import Any

from warpjudge._worker import failures, neighbours
from warpjudge._worker.formats import Given, Source, Workload, id_of
from warpjudge.shims import problem_globals

_LONGEST_AXIS = 80


class Files:
    """Runs the problem's file. Seeds, devices and dtypes are the caller's business."""

    def __init__(self, problem: Source) -> None:
        self._names = _run_file(problem, "warpjudge_problem", problem_globals())
        self.model_class = _require(self._names, "Model")
        self._get_inputs = _require(self._names, "get_inputs")
        self._get_init_inputs = _require(self._names, "get_init_inputs")

    def load_candidate(self, candidate: Source) -> None:
        """It may use the problem's names without declaring them."""
        inherited = {k: v for k, v in self._names.items() if k != "ModelNew" and k[:2] != "__"}
        self.model_class = _require(
            _run_file(candidate, "warpjudge_candidate", inherited), "ModelNew"
        )

    def workloads(self) -> list[Workload]:
        if self._listed is None:
            return [Workload("", {})]
        all_axes = [{name: _plain(value) for name, value in one.items()} for one in self._listed]
        return [Workload(id_of(axes), axes) for axes in all_axes]

    def model_arguments(self) -> Given:
        return _given(self._get_init_inputs(), "get_init_inputs")

    def draw(self, workload: int) -> Given:
        keywords = {} if self._listed is None else self._listed[workload]
        return _given(self._get_inputs(**keywords), "get_inputs")

    @functools.cached_property
    def _listed(self) -> list[dict[str, object]] | None:
        if "get_workloads" not in self._names:
            return None
        listed = _require(self._names, "get_workloads")()
        is_list = isinstance(listed, list | tuple) and len(listed) > 0
        if not is_list or not all(isinstance(one, dict) for one in listed):
            raise TypeError(
                f"get_workloads() must return a list of one or more dicts, not {listed!r:.80}"
            )
        return list(listed)


def unload() -> None:
    sys.modules.pop("warpjudge_problem", None)
    neighbours.forget_folders()


def _run_file(source: Source, module_name: str, names: dict[str, object]) -> dict[str, Any]:
    path, text = source["path"], source["text"]
    failures.report_lines_of(path)
    if source["folder"] is not None:
        neighbours.allow_imports_from(source["folder"])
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


def _given(values: object, function: str) -> Given:
    if isinstance(values, list | tuple):
        return Given(tuple(values))
    if not isinstance(values, dict):
        raise TypeError(f"{function}() must return a list or a dict, not {type(values).__name__}")
    keywords = tuple(key for key in values if isinstance(key, str))
    places = range(len(values) - len(keywords))
    if any(place not in values for place in places):
        raise TypeError(f"the keys of {function}() must be names, or the places 0, 1 and so on")
    return Given(tuple(values[key] for key in (*places, *keywords)), keywords)


def _plain(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return value
    return str(getattr(value, "__name__", value)).removeprefix("torch.")[:_LONGEST_AXIS]
