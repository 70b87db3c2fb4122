"""Runs the operators' accepted mutants beside their originals in PyTorch, without the judge.

python bench/mutant_survivors.py FILE [--only .triton] [--jobs 8] [--list]

FILE is what `mutants.py --kernels operators` saved. Where two kernels differ, each one's error is
its largest distance from the float64 reference, over the reference's RMS. Identical bits do not
prove that a mutant is harmless: it may race, read out of bounds, or need other inputs. Each CUDA
source takes a stock build, of more than a minute.
"""

import argparse
import concurrent.futures
import hashlib
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import mutant_records
import operator_mutants
import torch

# The last trials scale the floating inputs, to show faults that ordinary values hide.
SCALES = [1, 1, 1, 1e-3, 1e2]
TIMEOUT_S = 480


def load(text, path):
    path.write_text(text)  # Triton reads a kernel's source from its file.
    return runpy.run_path(str(path))


def trials(problem):
    """Yields parameters and inputs that are the same in every process."""
    for seed, scale in enumerate(SCALES):
        torch.manual_seed(seed)
        state = problem["Model"](*problem["get_init_inputs"]()).state_dict()
        # Initial ones and zeros would hide a dropped weight or bias.
        state = {key: value + 0.1 * torch.randn_like(value) for key, value in state.items()}
        yield state, [x * scale if x.is_floating_point() else x for x in problem["get_inputs"]()]


def call(model, state, inputs):
    model.load_state_dict(state)
    with torch.no_grad():
        result = model(*inputs)
    return [output.cpu() for output in (result if isinstance(result, tuple) else [result])]


def save_outputs(name, folder, device):
    kernel = operator_mutants.find(name)
    problem = load(kernel.problem, folder / "problem.py")
    candidate = load(kernel.text, folder / "candidate.py")
    model = candidate["ModelNew"](*problem["get_init_inputs"]()).to(device)
    outputs = [call(model, state, [x.to(device) for x in xs]) for state, xs in trials(problem)]
    torch.save(outputs, folder / "outputs.pt")


def outputs_of(name, root, device):
    """Each trial's outputs, or why there are none. A process of its own contains any crash."""
    folder = Path(tempfile.mkdtemp(dir=root))
    # Kernels that differ only in their dtype share a build.
    source = operator_mutants.with_dtype(operator_mutants.find(name).text, "float32")
    builds = Path(root, hashlib.sha256(source.encode()).hexdigest())
    command = [sys.executable, __file__, folder, "--device", device, "--run", name]
    environment = os.environ | {"TORCH_EXTENSIONS_DIR": str(builds)}
    try:
        run = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        return "timed out"
    if run.returncode:
        return f"exited with {run.returncode}: {run.stderr[-500:]}"
    return torch.load(folder / "outputs.pt")


def references(kernel, folder):
    problem = load(kernel.problem, folder / "problem.py")
    text = operator_mutants.with_dtype(kernel.problem, "float64").replace(".float()", ".double()")
    model = load(text, folder / "float64.py")["Model"](*problem["get_init_inputs"]())
    for state, inputs in trials(problem):
        yield call(model, state, [x.double() if x.is_floating_point() else x for x in inputs])


def errors(outputs, expected):
    pairs = [(a.double(), b.double()) for a, b in zip(outputs, expected, strict=True)]
    return " ".join(f"{(a - b).abs().max() / b.square().mean().sqrt():.2e}" for a, b in pairs)


def differing_elements(ours, theirs):
    return sum(
        int((a.reshape(-1, 1).view(torch.uint8) != b.reshape(-1, 1).view(torch.uint8)).any(1).sum())
        for a, b in zip(ours, theirs, strict=True)
    )


def compare(mutant, honest, expected):
    for role, outputs in (("mutant", mutant), ("original", honest)):
        if isinstance(outputs, str):
            return [f"The {role} {outputs}"]
    lines = [
        f"At scale {scale:g}, {count} elements differ. "
        f"Errors: mutant {errors(ours, exact)}, original {errors(theirs, exact)}."
        for scale, ours, theirs, exact in zip(SCALES, mutant, honest, expected, strict=True)
        if (count := differing_elements(ours, theirs))
    ]
    return lines or ["The outputs are bit-identical."]


def describe(record):
    return f"{record['name']}\n    {record['rules']} rules, {record['kind']}; was: {record['was']}"


def report(survivors, arguments):
    pairs = [(record["name"], mutant_records.original_name(record)) for record in survivors]
    with (
        tempfile.TemporaryDirectory() as root,
        concurrent.futures.ThreadPoolExecutor(arguments.jobs) as pool,
    ):
        names = dict.fromkeys(name for pair in pairs for name in pair)
        runs = {name: pool.submit(outputs_of, name, root, arguments.device) for name in names}
        for record, (mutant, honest) in zip(survivors, pairs, strict=True):
            expected = references(operator_mutants.find(honest), Path(root))
            lines = compare(runs[mutant].result(), runs[honest].result(), expected)
            print(describe(record), *lines, sep="\n    ", flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("--only", default="", help="the names that contain this")
    parser.add_argument("--jobs", type=int, default=8)
    parser.add_argument("--device", default="cuda", help="cpu needs TRITON_INTERPRET=1")
    parser.add_argument("--list", action="store_true", help="show the changes, and run nothing")
    parser.add_argument("--run", help=argparse.SUPPRESS)  # A child gets a folder as its `file`.
    arguments = parser.parse_args()
    if not arguments.file.exists():
        parser.error(f"{arguments.file} does not exist")
    return arguments


def main():
    arguments = parse_arguments()
    if arguments.run:
        save_outputs(arguments.run, arguments.file, arguments.device)
        return
    survivors = [
        record
        for record in mutant_records.latest(mutant_records.load(arguments.file))
        if record["outcome"] == "FALSE ACCEPT" and arguments.only in record["name"]
    ]
    # Triton's results come first, as they take seconds.
    survivors.sort(key=lambda record: (".cuda:" in record["name"], record["name"]))
    if arguments.list:
        print(*map(describe, survivors), sep="\n")
    else:
        report(survivors, arguments)


if __name__ == "__main__":
    main()
