"""Calls models for device_time.py: to fill Triton's cache, under ncu, or under do_bench."""

import importlib.machinery
import importlib.util
import json
import sys
import time
from pathlib import Path

import torch
import triton.testing
from torch.utils import cpp_extension


def load(loader, names=()):
    spec = importlib.util.spec_from_loader(loader.name, loader, origin=loader.path)
    module = sys.modules[loader.name] = importlib.util.module_from_spec(spec)
    vars(module).update({name: value for name, value in names if not name.startswith("__")})
    loader.exec_module(module)
    return module


def load_library(name, path):
    """pybind11 gives the first module of a name again, so each gets a package of its own."""
    return load(importlib.machinery.ExtensionFileLoader(f"_{len(sys.modules)}.{name}", path))


def calls_of(case):
    """The candidate's call and the reference's. An extension is the library of the verdict."""

    def load_built(name, *_, **__):
        return load_library(name, case["libraries"][name])

    def load_file(key, names=()):
        return load(importlib.machinery.SourceFileLoader(f"{case['name']}_{key}", case[key]), names)

    def call_of(model_class):
        torch.manual_seed(0)
        model = model_class(*problem.get_init_inputs()).cuda()
        return lambda: model(*inputs)

    cpp_extension.load_inline = load_built
    problem = load_file("problem")
    candidate = load_file("candidate", vars(problem).items())
    torch.manual_seed(0)
    with torch.device("cuda"):  # Drawing large inputs on the CPU takes seconds.
        inputs = [x.cuda() if torch.is_tensor(x) else x for x in problem.get_inputs()]
    return call_of(candidate.ModelNew), call_of(problem.Model)


def measure(mode, case, calls, record):
    candidate, reference = calls_of(case)
    candidate()
    torch.cuda.synchronize()
    if mode == "do_bench":
        sides = (candidate, reference)
        record([round(1000 * triton.testing.do_bench(f, return_mode="median"), 3) for f in sides])
    elif mode == "ncu":
        with torch.cuda.profiler.profile():
            torch.cuda._sleep(1)  # Its kernel marks the case's start in ncu's list.
            record(None)
            for _ in range(calls):
                candidate()
            torch.cuda.synchronize()


def main():
    mode, folder = sys.argv[1], Path(sys.argv[2])
    request = json.loads((folder / "request").read_text())
    sys.dont_write_bytecode = True
    torch.set_grad_enabled(False)
    torch.zeros(1).cuda()
    while folder.exists() and not (folder / "go").exists():
        time.sleep(0.02)
    with (folder / "results").open("a", buffering=1) as results:
        for case in request["cases"]:

            def record(result, name=case["name"]):
                results.write(json.dumps([name, result]) + "\n")

            try:
                measure(mode, case, request["calls"], record)
            except Exception as error:
                print(f"{case['name']} failed in {mode}: {error!r:.300}", file=sys.stderr)


if __name__ == "__main__":
    main()
