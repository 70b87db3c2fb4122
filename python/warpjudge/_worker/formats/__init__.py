"""One adapter for each problem format. They run only in sandboxed workers."""

import importlib
import json
from typing import Any, NamedTuple, Protocol, TypedDict, runtime_checkable

import torch


class Source(TypedDict):
    path: str
    text: str
    folder: str | None


class Workload(NamedTuple):
    id: str  # empty for the only one of a problem that lists none
    axes: dict[str, object]  # as JSON can hold them
    is_timed: bool = True


class Given(NamedTuple):
    """The arguments of a call. The last of the values go by these keywords."""

    values: tuple[Any, ...]
    keywords: tuple[str, ...] = ()

    def pass_to(self, function: Any) -> Any:
        count = len(self.values) - len(self.keywords)
        named = zip(self.keywords, self.values[count:], strict=True)
        return function(*self.values[:count], **dict(named))


class Files(Protocol):
    """A problem that has been run. Seeds, devices and dtypes are the caller's business."""

    model_class: Any

    def load_candidate(self, candidate: Source) -> None:
        """From now on `model_class` is the candidate's."""

    def workloads(self) -> list[Workload]: ...

    def model_arguments(self) -> Given: ...

    def draw(self, workload: int) -> Given: ...


@runtime_checkable
class Declared(Protocol):
    """Files whose workloads also declare their outputs and tolerances."""

    def prepare_call(self, workload: int, device: torch.device, cast: torch.dtype | None) -> None:
        """Whatever the next call needs, and must not be timed for."""

    def tolerances(self, workload: int, is_flashinfers: bool) -> dict[str, object]:
        """Members of `Matching`, in src/protocol/comparison.hpp."""


def bundle_in(source: Source) -> dict[str, Any] | None:
    """What src/problem/bundle.hpp has packed, or None for a Python file."""
    text = source["text"]
    return json.loads(text) if text.startswith('{"warpjudge_bundle":') else None


def run_problem(problem: Source) -> Files:
    bundle = bundle_in(problem)
    adapter = importlib.import_module(f"{__name__}.{bundle['format'] if bundle else 'kernelbench'}")
    files: Files = adapter.Files(problem)
    return files


def id_of(axes: dict[str, object]) -> str:
    """ "rows=4 shape=3x7". It has no commas, so that --workloads can list it."""

    def word(value: object) -> str:
        return "x".join(map(word, value)) if isinstance(value, list) else str(value)

    words = (f"{name}={word(value)}" for name, value in axes.items())
    return " ".join(words).replace(",", "") or "default"
