"""Runs the candidate on the tensors of a call, and on the calling module's own parameters."""

import functools
import json
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from ._forms import Form, copied_as, filled, form_of, frozen, tensor_forms, tensors_at
from ._settings import attribute_at
from ._sources import Sources

# No load of a CPU or a GPU needs more.
_ALIGNMENT_BYTES = 64


class Case(NamedTuple):
    """A call that was judged. Its tensors are those of the arguments, and then the module's."""

    place: int
    form: Form  # of the arguments by their names, and of the module's tensors
    positional: tuple[str, ...]
    keywords: tuple[str, ...]
    output: Form
    written: tuple[int, ...]  # the places of the tensors that it changes
    differentiated: tuple[int, ...]  # and of those whose gradients were judged
    output_has_gradient: tuple[bool, ...]
    # Each output that is one of its tensors, or an earlier output, with its place in both in a row.
    repeated: tuple[tuple[int, int], ...]
    tensors: tuple[Form, ...]
    outputs: tuple[Form, ...]


class Kernel:
    def __init__(self, folder: Path, package: str) -> None:
        self.judged: dict[str, Any] = json.loads((folder / "judged.json").read_bytes())
        self.cases = [_case(place, stored) for place, stored in enumerate(self.judged["cases"])]
        self._folder, self._package = folder, package
        self._lock = threading.RLock()
        self._sources: Sources | None = None
        self._candidates: dict[torch.device, tuple[Any, list[tuple[Any, str, int]]]] = {}

    def load(self) -> Sources:
        """The first call runs the candidate's file, and so its builds."""
        with self._lock:
            if self._sources is None:
                places = json.loads((self._folder / "sources.json").read_bytes())
                prefix = f"{self._package}._private"
                self._sources = Sources(self._folder / "sources", prefix, self.judged | places)
            return self._sources

    @functools.cached_property
    def devices(self) -> list[torch.device]:
        """Those here that are of the judged kind."""
        capability = self.judged["capability"]
        if capability is None:
            return [torch.device("cpu")]
        return [
            torch.device("cuda", index)
            for index in range(torch.cuda.device_count())
            if "{}.{}".format(*torch.cuda.get_device_capability(index)) == capability
        ]

    def prepare(self, device: torch.device) -> tuple[Any, list[tuple[Any, str, int]]]:
        """The candidate, with the dict, the key and the place in a call of each of its tensors."""
        with self._lock:
            if device not in self._candidates:
                if device not in self.devices:
                    raise ValueError(f"{self.judged['name']} was not judged on such a {device}")
                model, slots = self.load().build_candidate(device), []
                for own_name, place in self.judged["slots"].items():
                    *path, name = own_name.split(".")
                    owner = attribute_at(model, tuple(path))
                    holders = (owner._parameters, owner._buffers, vars(owner))
                    holder = next(one for one in holders if name in one)
                    holder[name] = None
                    # Counted from the end, since a call's arguments come first.
                    slots.append((holder, name, place - len(self.judged["state"])))
                self._candidates[device] = model, slots
            return self._candidates[device]

    def run(self, case: Case, given: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """The outputs are new tensors, with the reference's strides."""
        device = given[0].device
        if device.type == "cpu":
            return self._run(case, given, device)
        with torch.cuda.device(device):
            if self.follows_stream(with_gradients=False) or is_on_default_stream():
                return self._run(case, given, device)
            if torch.cuda.is_current_stream_capturing():
                raise RuntimeError(f"{self.judged['name']} cannot be captured in a CUDA graph")
            stream = torch.cuda.current_stream()
            stream.synchronize()
            with torch.cuda.stream(torch.cuda.default_stream()):
                outputs = self._run(case, given, device)
            torch.cuda.default_stream().synchronize()
            for output in outputs:
                output.record_stream(stream)
            return outputs

    def follows_stream(self, with_gradients: bool) -> bool:
        """Whether it was seen to work in a CUDA graph, and so on any stream."""
        return ("backward" if with_gradients else "forward") in self.judged["graph_safe"]

    def run_with_gradients(
        self, case: Case, given: Sequence[torch.Tensor]
    ) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        """The outputs and what they came from. It asks for every gradient, as the judge did."""
        tensors = list(given)
        for place in case.differentiated:
            if not tensors[place].requires_grad:
                tensors[place] = tensors[place].detach().requires_grad_()
        return self.run(case, tensors), [tensors[place] for place in case.differentiated]

    def _run(
        self, case: Case, given: Sequence[torch.Tensor], device: torch.device
    ) -> list[torch.Tensor]:
        tensors = [
            self._as_judged(tensor, form, device)
            for tensor, form in zip(given, case.tensors, strict=True)
        ]
        arguments = filled(case.form[0], iter(tensors))
        with self._lock:
            model, slots = self._candidates.get(device) or self.prepare(device)
            try:
                for holder, name, place in slots:
                    holder[name] = tensors[place]
                result = model(
                    *[arguments[name] for name in case.positional],
                    **{name: arguments[name] for name in case.keywords},
                )
                for holder, name, place in slots:
                    if place + len(tensors) in case.written:  # it may assign a new buffer
                        tensors[place] = holder[name]
            finally:
                for holder, name, _ in slots:
                    holder[name] = None
        for place in case.written:
            if tensors[place] is not given[place]:
                given[place].copy_(tensors[place])
        outputs: list[torch.Tensor] = []
        for output, form in zip(tensors_at(case.output, result), case.outputs, strict=True):
            is_shared = any(torch._C._is_alias_of(output, other) for other in (*given, *outputs))  # type: ignore[attr-defined]
            if is_shared or output.storage_offset() or form_of(output, []) != form:
                output = self._copied(output, form)
            outputs.append(output)
        return outputs

    def _as_judged(self, tensor: torch.Tensor, form: Form, device: torch.device) -> torch.Tensor:
        if tensor.device != device:
            raise ValueError(f"{self.judged['name']} got tensors on {device} and {tensor.device}")
        is_lazy = tensor.is_conj() or tensor.is_neg()  # so its memory holds other values
        if not is_lazy and form_of(tensor, []) == form and not tensor.data_ptr() % _ALIGNMENT_BYTES:
            return tensor
        return self._copied(tensor, form)

    def _copied(self, tensor: torch.Tensor, form: Form) -> torch.Tensor:
        if (str(tensor.dtype), tensor.shape) != form[1:3]:
            raise ValueError(
                f"{self.judged['name']} has a {tensor.dtype} tensor of shape {list(tensor.shape)} "
                f"where it was judged with {form[1]} and {list(form[2])}"
            )
        return copied_as(form, tensor)


def is_on_default_stream() -> bool:
    return bool(torch.cuda.current_stream() == torch.cuda.default_stream())


def _case(place: int, stored: dict[str, Any]) -> Case:
    fields = {key: frozen(value) for key, value in stored.items()}
    tensors = tuple(tensor_forms(("tuple", fields["form"])))
    return Case(place, **fields, tensors=tensors, outputs=tuple(tensor_forms(fields["output"])))
