"""Learns what a package must know of an accepted kernel. It runs in a sandboxed worker."""

import copy
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn

from warpjudge._export import calls, imports
from warpjudge._export.attributes import Attributes
from warpjudge._export.calls import CannotExport
from warpjudge._export.runtime._code import Code, code_of, value_at
from warpjudge._export.runtime._forms import form_of, tensor_forms
from warpjudge._export.runtime._settings import (
    SCALARS,
    attribute_at,
    digest_of,
    layout_of,
    state_of,
    text_of,
)
from warpjudge._worker import parameters
from warpjudge._worker.calling import Calling
from warpjudge._worker.formats import Given
from warpjudge._worker.program import Program


def main(folder: str) -> None:
    """Answers the request in that folder. src/export/survey.hpp describes both."""
    request = json.loads(Path(folder, "request.json").read_bytes())
    try:
        for answer in _Survey(request).answers():
            Path(folder, "answer.json").write_text(json.dumps(answer))
    except CannotExport as refusal:
        Path(folder, "answer.json").write_text(json.dumps({"refusal": str(refusal)}))


class _Survey:
    def __init__(self, request: dict[str, Any]) -> None:
        self._request, setting = request, request["setting"]
        other_seed = setting | {"seed": setting["seed"] ^ 1}
        self._earlier_modules = set(sys.modules)
        self._other = Program(request["problem"], None, other_seed).build_model()
        self._program = Program(request["problem"], None, setting)
        self._reference = self._program.build_model()
        if not isinstance(self._reference, nn.Module):
            raise CannotExport("the problem's Model is no torch.nn.Module")
        problem_names = vars(sys.modules["warpjudge_problem"])
        self._class_name = _name_in_models(type(self._reference), problem_names.get("TARGET"))
        self._input_files: set[str] = set()
        listed: list[Any] = self._program.list_workloads()
        self._workloads = [w["index"] for w in listed if w["id"] in request["workloads"]] or [0]

    def answers(self) -> Iterator[dict[str, Any]]:
        """One comes before CUDA graphs are tried, since a failed capture may end the process."""
        reference, request = self._reference, self._request
        attributes, modes_differ = self._read_attributes()
        state = [*(tuple(name.split(".")) for name in state_of(reference)), *attributes.tensors]
        signature = calls.Signature(reference)
        cases = self._cases(signature, state)
        problem_files = self._files_read()

        self._program.load_candidate(request["candidate"])
        candidate = self._program.build_model()
        slots = self._slots(candidate, state)
        for workload in self._workloads:  # which may read files, import modules and build
            values, way = self._draw(workload, request["seeds"][0], request["backward"])
            self._as_called(candidate, way)(*values)

        # Counted from the end, since a call's arguments come first.
        written = {p - len(tensor_forms(("tuple", c["form"]))) for c in cases for p in c["written"]}
        saved = reference.state_dict(keep_vars=True)
        varied, texts = [], dict(attributes.texts)
        for place, path in enumerate(state):
            name, tensor = ".".join(path), attribute_at(reference, path)
            is_written = place - len(state) in written
            if is_written and path in attributes.tensors:
                raise CannotExport(f"its forward changes self.{name}, which is not a buffer")
            if name in saved and place in slots.values():
                varied.append(name)
            elif not is_written and text_of(tensor) == text_of(attribute_at(self._other, path)):
                texts[path] = text_of(tensor)  # the candidate may have its own table of these
            elif place not in slots.values():
                raise CannotExport(f"ModelNew has no tensor that stands for self.{name}")
        scalars = {
            p: v for p, v in attributes.scalars.items() if modes_differ or p[-1] != "training"
        }
        layout = layout_of(reference)
        methods = sorted(attributes.methods)
        code = {path: code_of(attribute_at(reference, path[:-1]), path[-1]) for path in methods}
        digests = {path: _digests_of(one) for path, one in code.items()}
        settings = {path: repr(value) for path, value in scalars.items()} | attributes.texts
        modules, installed = imports.sort_modules(set(sys.modules) - self._earlier_modules)
        judged = {
            "format": 1,
            "name": request["name"],
            "class": self._class_name,
            "code": [(path, one.texts, digests[path]) for path, one in code.items()],
            "reads_globals": any(one.variables & {*digests[path]} for path, one in code.items()),
            "seed": request["setting"]["seed"],
            "precision": request["setting"]["precision"],
            "capability": request["capability"],
            "backward": request["backward"],
            "random": request["random"],
            "positions": signature.positions,
            "defaults": signature.defaults,
            "layout": layout,
            "submodules": [[n.split("."), layout[n]] for n, _ in reference.named_modules() if n],
            "scalars": list(scalars.items()),
            "texts": list(texts.items()),
            "state": state,
            "slots": slots,
            "cases": cases,
            "graph_safe": [],
        }
        answer = {
            "class_name": self._class_name,
            "calls": len(cases),
            "settings": [f"{'.'.join(path)}={text:.80}" for path, text in settings.items()],
            "varied": varied,
            "modules": modules,
            "installed": installed,
            "problem_files": sorted(problem_files),
            "input_files": sorted(self._input_files),
            "requirements": imports.requirements(
                [request[side]["text"] for side in ("problem", "candidate")], modules
            ),
        }
        yield answer | {"graph_safe": [], "judged": json.dumps(judged)}
        if request["capability"]:
            judged["graph_safe"] = safe = self._passes_safe_in_graphs(candidate)
            yield answer | {"graph_safe": safe, "judged": json.dumps(judged)}

    def _draw(self, workload: int, seed: int, backward: bool = False) -> tuple[Any, Calling]:
        earlier = self._files_read()
        model = self._reference if backward else None
        values, _, way = self._program.draw_inputs(seed, None, workload, model)
        self._input_files |= self._files_read() - earlier
        return values, Calling.from_text(way)

    def _files_read(self) -> set[str]:
        log = Path(self._request["read_log"])
        return set(os.fsdecode(log.read_bytes()).split("\0")[:-1]) if log.exists() else set()

    def _as_called(self, candidate: Any, way: Calling) -> Any:
        self._program.match_parameters(candidate, parameters.named(self._reference))
        self._program.set_calling(way.to_text())
        return self._program.as_called(candidate)

    def _read_attributes(self) -> tuple[Attributes, bool]:
        """And whether `train` and `eval` give different results."""
        model = copy.deepcopy(self._reference)
        attributes, modes_differ = Attributes(model), False
        modes = {module: module.training for module in model.modules()}
        start = calls.cloned(model.state_dict())
        for workload in self._workloads:
            values, way = self._draw(workload, self._request["seeds"][0])
            results = []
            for is_flipped in (False, True):
                given = Given(tuple(calls.cloned(values)), tuple(way.keywords))
                model.load_state_dict(start)
                for module, training in modes.items():
                    module.training = training != is_flipped
                self._program.reseed(0)
                with attributes.watching():
                    output = given.pass_to(model)
                results.append(calls.cloned((output, given.values, list(model.buffers()))))
            modes_differ = modes_differ or not calls.same_values(*results)
        for path in (*attributes.scalars, *attributes.texts, *attributes.tensors):
            was, now = (attribute_at(one, path) for one in (self._reference, model))
            if path[-1] == "training":
                attributes.scalars[path] = was
            elif text_of(was) != text_of(now):
                raise CannotExport(
                    f"its forward changes self.{'.'.join(path)}, which is not a buffer"
                )
        return attributes, modes_differ

    def _cases(self, signature: calls.Signature, state: list[Any]) -> list[dict[str, Any]]:
        cases: dict[object, dict[str, Any]] = {}
        for workload in self._workloads:
            for seed in self._request["seeds"]:  # a problem may draw its shapes and scalars
                values, way = self._draw(workload, seed, self._request["backward"])
                case = calls.describe_call(self._reference, signature, state, values, way)
                known = cases.setdefault(case["form"], case)
                if known["output"] != case["output"]:
                    raise CannotExport("the shape of its output depends on its inputs' values")
                if known is not case:
                    break
        return list(cases.values())

    def _slots(self, candidate: Any, state: list[tuple[str, ...]]) -> dict[str, int]:
        """For each of the candidate's tensors, the place in `state` of the one it stands for."""
        ours = state_of(candidate) if isinstance(candidate, nn.Module) else {}
        matches = parameters.own_names(candidate, parameters.named(self._reference))
        own_names = {
            k.removeprefix("buffer:"): v.removeprefix("buffer:") for k, v in matches.items()
        }
        slots: dict[str, int] = {}
        for place, path in enumerate(state):
            name, theirs = ".".join(path), attribute_at(self._reference, path)
            own_name = own_names.get(name) or name
            own = attribute_at(candidate, tuple(own_name.split(".")))
            if not isinstance(own, torch.Tensor):
                if isinstance(theirs, nn.Parameter):
                    raise CannotExport(f"ModelNew has no parameter of the shape of self.{name}")
                continue
            if form_of(own, []) != form_of(theirs, []):
                raise CannotExport(
                    f"ModelNew keeps self.{own_name} with another dtype, shape or strides than "
                    f"Model's self.{name}, so it cannot use a model's own. Convert it in forward"
                )
            slots |= {alias: place for alias, t in ours.items() if t is own and alias not in slots}
            slots[own_name] = place
        return slots

    def _passes_safe_in_graphs(self, candidate: Any) -> list[str]:
        safe: list[str] = []
        for name in ["forward", "backward"][: 1 + self._request["backward"]]:
            for workload in self._workloads:
                seed = self._request["seeds"][0]
                first, way = self._draw(workload, seed, name == "backward")
                second, _ = self._draw(workload, seed + 1, name == "backward")
                if form_of(first, []) != form_of(second, []):
                    return safe
                if not calls.survives_graph(self._as_called(candidate, way), first, second):
                    return safe
            safe.append(name)
        return safe


def _digests_of(code: Code) -> dict[str, str]:
    """Without an installed library's containers and objects, such as caches and registries."""
    return {
        label: digest_of(value)
        for label, (function, steps) in code.reads.items()
        for value in [value_at(function, steps)]
        if type(value) in SCALARS or "-packages/" not in function.__code__.co_filename
    }


def _name_in_models(model_class: type[nn.Module], target: object) -> str:
    """Of the class that a model's modules have: the problem's TARGET, or else its Model."""
    if not isinstance(target, str):
        return model_class.__name__
    name = target.rpartition(".")[2]
    original = next((c for c in reversed(model_class.__mro__) if c.__name__ == name), None)
    if original is None:
        raise CannotExport(f"the problem's TARGET is {target}, and its Model is no such class")
    if getattr(original, "forward", None) is not model_class.forward:
        raise CannotExport(f"the problem's Model has another forward than its TARGET, {target}")
    return name
