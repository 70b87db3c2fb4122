"""A failing case that `check --save-failure` stored, and running it again in this process."""

import argparse
import contextlib
import copy
import json
import os
import sys
from pathlib import Path
from typing import Any

import torch

from warpjudge._worker import _core, parameters, tensors
from warpjudge._worker.formats import Source
from warpjudge._worker.operators import Arguments, Model
from warpjudge._worker.program import Program

FORMAT = 1


def save_case(
    path: str, program: Program, model: Model, arguments: Arguments, seed: int, tolerance: float
) -> None:
    case = {
        "format": FORMAT,
        "setting": program.setting,
        "perturbation": program.perturbation,
        "calling": program.calling.to_text(),
        "seed": seed,
        "tolerance": tolerance,
        "parameters": copy.deepcopy(parameters.named(model)),
        "inputs": tensors.copied_to_cpu(arguments),
    }
    program.reseed(seed)
    expected = tensors.copied_to_cpu(model(*arguments))
    torch.save(
        case | {"expected": expected, "inputs_after": tensors.copied_to_cpu(arguments)}, path
    )


def save_output(path: str, output: object) -> None:
    torch.save(tensors.copied_to_cpu(output), path)


def main(folder: Path) -> int:
    """Calls the candidate once on the stored inputs. Gives 1 if `check` would reject that call."""
    parser = argparse.ArgumentParser(description="Runs a candidate on the case in this folder.")
    parser.add_argument("candidate", nargs="?", type=Path, help="the stored one by default")
    chosen = parser.parse_args().candidate
    if chosen and chosen.suffix == ".json":
        parser.error("only a Python file can replace the stored candidate")
    chosen, folder = chosen and chosen.absolute(), folder.absolute()
    case = torch.load(folder / "case.pt", map_location="cpu", weights_only=True)
    if case["format"] != FORMAT:
        raise SystemExit(f"case.pt has format {case['format']}, which needs a newer warpjudge")
    verdict = json.loads((folder / "verdict.json").read_text())
    print(f"The verdict was {verdict['status']}: {verdict['findings'][0]['message']!r}")
    trial = _trial_of(folder, case, verdict)
    with contextlib.suppress(OSError):  # the case may come from another machine
        os.chdir(trial["working_folder"])
    # PyTorch's builds need ninja, which lies beside Python in an environment that is not activated.
    os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])

    torch.set_grad_enabled(False)
    problem = _source(folder / "problem.py", verdict["problem"]["path"])
    program = Program(problem, None, {"weight_gain": 1.0} | case["setting"])
    program.perturb(*case["perturbation"])
    program.set_calling(case.get("calling", "{}"))
    reference = program.build_model()
    copies = any(finding["code"] == "parameters_copied" for finding in verdict["findings"])
    initial = copy.deepcopy(parameters.named(reference)) if copies else {}

    def load_candidate() -> object:
        stored = _source(folder / "candidate.py", verdict["candidate"]["path"])
        program.load_candidate(_source(chosen, chosen) if chosen else stored)
        model = program.build_model()
        parameters.adopt(model, initial)
        program.match_parameters(model, parameters.named(reference))
        return model

    inputs = tuple(tensors.converted(case["inputs"], tensors.device_of(trial["on_gpu"])))
    faults = _core.replay_trial(program, reference, inputs, json.dumps(trial), load_candidate)
    print("\n".join(faults) or "The output agrees.")
    return int(bool(faults))


def _trial_of(folder: Path, case: dict[str, Any], verdict: dict[str, Any]) -> dict[str, Any]:
    setting, audit = case["setting"], verdict["audit"]
    trial = {
        "on_gpu": setting["on_gpu"],
        "seed": case["seed"],
        "precision": "float16" if setting["allows_tf32"] else setting["precision"] or "float32",
        "tolerance": verdict["tolerance"],
        "as_upstream": verdict["policy"] == "kernelbench",
        # call.json holds these, and older cases lack it.
        "working_folder": ".",
        "family": 0,
        "may_run_again": not audit["keeps_state"],
        "allows_float64": not (audit["keeps_state"] or audit["random"]),
        "in_eval_mode": False,
        "leaves_unwritten": False,
        "noise_strength": 2.0,
        "by_checker": False,
        "matching": None,
    }
    with contextlib.suppress(FileNotFoundError):
        trial |= json.loads((folder / "call.json").read_text())
    return trial


def _source(stored: Path, judged: str | Path) -> Source:
    """The stored text runs under the judged file's name, so that it finds the files beside that."""
    path = judged if os.path.isfile(judged) else stored
    text = stored.read_text(encoding="utf-8-sig")
    return {"path": str(path), "text": text, "folder": os.path.dirname(os.path.abspath(path))}
