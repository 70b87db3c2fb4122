"""What ncu runs: each built candidate once, with L2 flushed as the judge flushes it."""

import importlib.machinery
import importlib.util
import json
import runpy
import sys

import torch
from torch.utils import cpp_extension

EVICTION_BYTES = 128 << 20


def load_model(candidate: str, name: str, library: str) -> torch.nn.Module:
    loader = importlib.machinery.ExtensionFileLoader(name, library)
    module = importlib.util.module_from_spec(
        importlib.machinery.ModuleSpec(name, loader, origin=library)
    )
    loader.exec_module(module)
    cpp_extension.load_inline = lambda *_, **__: module
    return runpy.run_path(candidate)["ModelNew"]()


def main() -> None:
    zeros = torch.zeros(EVICTION_BYTES // 4, device="cuda")
    for problem, candidate, name, library in json.loads(sys.argv[1]):
        model = load_model(candidate, name, library)
        inputs = [tensor.cuda() for tensor in runpy.run_path(problem)["get_inputs"]()]
        model(*inputs)
        zeros.sum()
        torch.cuda.synchronize()
        with torch.cuda.profiler.profile():
            model(*inputs)
            torch.cuda.synchronize()


if __name__ == "__main__":
    main()
