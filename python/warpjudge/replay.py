"""A failing case that `check --save-failure` stored, and running it again in plain PyTorch."""

import argparse
import copy
import json
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import keystr, tree_leaves, tree_leaves_with_path

from warpjudge._worker import parameters, tensors
from warpjudge._worker.operators import Arguments, Model
from warpjudge._worker.program import Program, Source

FORMAT = 1


def save_case(
    path: str, program: Program, model: Model, arguments: Arguments, seed: int, tolerance: float
) -> None:
    case = {
        "format": FORMAT,
        "setting": program.setting,
        "perturbation": program.perturbation,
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
    """Calls the candidate once on the stored inputs. Gives 1 if its results differ, and else 0."""
    parser = argparse.ArgumentParser(description="Runs a candidate on the case in this folder.")
    parser.add_argument("candidate", nargs="?", type=Path, help="the stored one by default")
    chosen = parser.parse_args().candidate
    case = torch.load(folder / "case.pt", map_location="cpu", weights_only=True)
    if case["format"] != FORMAT:
        raise SystemExit(f"case.pt has format {case['format']}, which needs a newer warpjudge")
    verdict = json.loads((folder / "verdict.json").read_text())
    print(f"The verdict was {verdict['status']}: {verdict['findings'][0]['message']}")

    torch.set_grad_enabled(False)
    candidate = _source(chosen or folder / "candidate.py")
    program = Program(_source(folder / "problem.py"), candidate, case["setting"])
    program.perturb(*case["perturbation"])
    model = program.build_model()
    if any(finding["code"] == "parameters_copied" for finding in verdict["findings"]):
        parameters.adopt(model, case["parameters"])
    inputs = tensors.converted(case["inputs"], tensors.device_of(case["setting"]["on_gpu"]))
    program.reseed(case["seed"])
    output = model(*inputs)
    agree = [
        _report("output", output, case["expected"], case["tolerance"]),
        _report("inputs", inputs, case["inputs_after"], case["tolerance"]),
    ]
    return int(not all(agree))


def _source(path: Path) -> Source:
    return {"path": str(path), "text": path.read_text(encoding="utf-8-sig")}


def _report(root: str, actual: object, expected: object, tolerance: float) -> bool:
    leaves, wanted = tree_leaves(tensors.copied_to_cpu(actual)), tree_leaves_with_path(expected)
    if len(leaves) != len(wanted):
        print(f"{root} holds {len(leaves)} values instead of {len(wanted)}")
        return False
    agree = True
    for leaf, (path, reference) in zip(leaves, wanted, strict=True):
        try:
            torch.testing.assert_close(
                leaf, reference, equal_nan=True, **_bound(reference, tolerance)
            )
            print(f"{root}{keystr(path)} agrees")
        except (AssertionError, TypeError) as error:
            print(f"{root}{keystr(path)} differs. {error}")
            agree = False
    return agree


def _bound(reference: object, tolerance: float) -> dict[str, Any]:
    if not isinstance(reference, torch.Tensor) or not reference.is_floating_point():
        return {}
    rms = reference.double().nan_to_num(0, 0, 0).square().mean().sqrt().nan_to_num()
    return {"rtol": tolerance, "atol": tolerance * float(rms)}
