"""Times the model with the installed packages, in an environment without warpjudge."""

import copy
import importlib
import importlib.util
import json
import statistics
import sys
import time

import torch
from example import example


def count_calls(model, package, tokens):
    """How many calls of the model's modules run that package's kernel."""
    uses = []

    def note(module, arguments):
        uses.append(package.uses_kernel(module, *arguments))

    hooks = [module.register_forward_pre_hook(note) for module in model.modules()]
    model(tokens)
    for hook in hooks:
        hook.remove()
    return sum(uses)


def median_times_us(models, tokens, rounds):
    """They take turns, so that a drifting clock or a busy neighbour slows them alike."""
    times = {name: [] for name in models}
    for _ in range(3 + rounds):
        for name, model in models.items():
            start = time.perf_counter()
            model(tokens)[0, 0, 0].item()  # which waits for the device
            times[name].append(1e6 * (time.perf_counter() - start))
    return {name: statistics.median(all_rounds[3:]) for name, all_rounds in times.items()}


@torch.no_grad()
def measure(device, names, rounds, compiles):
    assert importlib.util.find_spec("warpjudge") is None
    eager, (tokens,) = example()
    eager, tokens = eager.to(device), tokens.to(device)
    ours, packages = copy.deepcopy(eager), [importlib.import_module(name) for name in names]
    for package in packages:
        package.apply(ours)
    models = {"eager": eager, "ours": ours}
    calls = [count_calls(ours, package, tokens) for package in packages]
    if compiles:
        models["torch.compile"] = torch.compile(eager)
        models["ours under torch.compile"] = torch.compile(ours, fullgraph=True)
    wider = torch.float64 if eager.head.weight.dtype == torch.float32 else torch.float32
    exact = copy.deepcopy(eager).to(wider)(tokens)
    errors = {n: ((m(tokens) - exact).norm() / exact.norm()).item() for n, m in models.items()}
    return {"calls": calls, "errors": errors, "times_us": median_times_us(models, tokens, rounds)}


if __name__ == "__main__":
    print(json.dumps(measure(**json.loads(sys.argv[1]))))
