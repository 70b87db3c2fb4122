"""From a model to a faster model: capture, tune, export, pip and apply, on a Llama-style decoder.

It prints the whole model's speedup beside that of torch.compile, the gain that was predicted
beside the one that was measured, and how long `assert_kernel` takes once its judge is warm.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

import torch
import triton
import triton.language as tl

from warpjudge.testing import with_options

MODULES = ("RMSNorm", "Rotary", "SwiGLU")
# On a GPU, the layers of Llama 3.2 1B.
SIZES = {
    "cuda": {"width": 2048, "layers": 16, "vocabulary": 32000, "batch": 4, "length": 2048},
    "cpu": {"width": 256, "layers": 4, "vocabulary": 512, "batch": 8, "length": 128},
}


def run(folder: Path, *command: object) -> str:
    done = subprocess.run([*map(str, command)], cwd=folder, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{done.stdout}")
    return done.stdout


def warpjudge(folder: Path, *arguments: str) -> dict:
    start = time.perf_counter()
    answer = json.loads(run(folder, "warpjudge", *arguments, "--json"))
    print(f"  {' '.join(arguments[:2])}: {time.perf_counter() - start:.0f} s")
    return answer


def clean_python(folder: Path) -> Path:
    """Of a new environment that has every package of this one but warpjudge."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for packages in (Path(entry) for entry in sys.path if entry.endswith("-packages")):
        for item in packages.glob("*"):
            is_wanted = "warpjudge" not in item.name and item.suffix != ".pth"
            if is_wanted and not (site / item.name).exists():
                (site / item.name).symlink_to(item)
    return folder / "bin/python"


def predicted_saving_us(module: dict, verdict: dict) -> float:
    """From the module's time within the model, and the kernel's speedup on each of its shapes."""
    speedups = {one["axes"]["shape"]: one["timing"]["speedup"] for one in verdict["workloads"]}
    return sum(one["time_us"] * (1 - 1 / speedups[one["shape"]]) for one in module["workloads"])


def whole_path(folder: Path, device: str, sizes: dict, rounds: int, compiles: bool) -> None:
    shutil.copytree(Path(__file__).parent / "llama", folder, dirs_exist_ok=True)
    example = f"from model import build\n\ndef example():\n    return build(**{sizes})\n"
    (folder / "example.py").write_text(example)
    on_device = f"--device={device}"
    choice = ("--out=.", "--depth=0", "--top=5")
    capture = warpjudge(folder, "capture", "example.py:example", *choice, on_device)
    modules = {module["name"]: module for module in capture["modules"]}
    python, names, savings_us = clean_python(folder / "clean"), [], []
    for module in (modules[name] for name in MODULES):
        stem, problem = module["name"].lower(), module["problem"]
        if problem is None:
            raise SystemExit(f"{module['name']} got no problem: {module['notes']}")
        kernel = f"{stem}_{'cpu' if device == 'cpu' else 'triton'}.py"
        names.append(name := f"fast_{stem}")
        best = warpjudge(folder, "tune", problem, kernel, f"--out={kernel}", on_device)["best"]
        naming = (f"--name={name}", f"--out=packages/{name}")
        verdict = warpjudge(folder, "export", problem, kernel, *naming, on_device)
        savings_us.append(predicted_saving_us(module, verdict))
        print(
            f"{module['name']}: {module['time_us'] / capture['model_us']:.1%} of the model, "
            f"{verdict['timing']['speedup']:.2f}x with {best}"
        )
    pip = (sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps")
    run(folder, *pip, *(f"./packages/{name}" for name in names))
    options = {"device": device, "names": names, "rounds": rounds, "compiles": compiles}
    measured = json.loads(run(folder, python, "-E", "measure.py", json.dumps(options)))
    if measured["calls"] != [modules[name]["calls"] for name in MODULES]:
        raise SystemExit(f"only {measured['calls']} calls ran the kernels")

    print(f"\n{capture['hardware']['gpu'] or 'CPU'}, {sizes}")
    times_us = measured["times_us"]
    for name, time_us in times_us.items():
        print(
            f"{name:<25}{time_us / 1000:8.2f} ms  {times_us['eager'] / time_us:.3f}x  "
            f"logits off by {measured['errors'][name]:.2e} of those in a wider dtype"
        )
    predicted, gain = (
        sum(savings_us) / capture["model_us"],
        1 - times_us["ours"] / times_us["eager"],
    )
    print(
        f"time saved: predicted {predicted:.1%}, measured {gain:.1%} ({predicted / gain - 1:+.0%})"
    )


def time_assertions(device: str, count: int) -> None:
    """Each has a constant of its own, so that Triton compiles anew. The CPU interprets it."""
    os.environ["TRITON_INTERPRET"] = str(int(device == "cpu"))

    @triton.jit
    def kernel(x, y, count, FACTOR: tl.constexpr):
        at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
        tl.store(y + at, FACTOR * tl.load(x + at, at < count), at < count)

    def assertion_s(factor: int) -> float:
        def scaled(x):
            y = torch.empty_like(x)
            kernel[(triton.cdiv(x.numel(), 1024),)](x, y, x.numel(), factor)
            return y

        x, start = torch.randn(4000, device=device), time.perf_counter()
        with_options(allow_pytorch=device == "cpu")(lambda x: factor * x, scaled, x)
        return time.perf_counter() - start

    first, *later = (f"{assertion_s(random.randrange(2, 2**20)):.2f} s" for _ in range(count))
    print(f"assert_kernel: {first} for the first, and then {', '.join(later)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=SIZES, default="cuda")
    parser.add_argument("--parts", nargs="+", choices=["model", "assert"])
    for name in SIZES["cpu"]:
        parser.add_argument(f"--{name}", type=int)
    parser.add_argument("--rounds", type=int, default=30, help="of timing the whole model")
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave all that is made")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    device, parts = arguments.device, arguments.parts or ["model", "assert"]
    sizes = {name: getattr(arguments, name) or size for name, size in SIZES[device].items()}
    sizes["dtype"] = "float32" if device == "cpu" else "bfloat16"
    if "model" in parts:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (arguments.keep or Path(scratch)).resolve()
            whole_path(folder, device, sizes, arguments.rounds, not arguments.no_compile)
    if "assert" in parts:
        time_assertions(device, 4)


if __name__ == "__main__":
    main()
