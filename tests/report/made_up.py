"""Made-up records in the stored formats, for the report's tests and its benchmark."""

import json
import random
import statistics

PROBLEM = '''\
"""The mean over the first dimension."""

import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x.mean(dim=0)


def get_inputs():
    return [torch.randn(8, 4096, 1024)]


def get_init_inputs():
    return []
'''

FAILURES = [
    ("build_failed", "compile_error", "kernel.py:14: `strid` is undefined\n  sum += x[i + strid];"),
    ("wrong", "wrong_values", "12 of 4,194,304 elements are outside the bound."),
    ("wrong", "wrong_on_other_inputs", "It is wrong on negative inputs."),
    ("unsound", "output_overwritten", "A later call overwrote an earlier output."),
    ("crashed", "device_fault", "An illegal memory access was encountered."),
]


def kernel(version=0, kernels=1):
    """A candidate of about 20 lines a kernel, a few of which differ between versions."""
    bodies = "\n".join(
        f"""\
// Each thread sums one column.
__global__ void mean_{n}(const float* __restrict__ x, float* y, int ranks, int64_t size) {{
    const int64_t i = blockIdx.x * (int64_t)blockDim.x + threadIdx.x;
    if (i >= size) return;
    float sum = 0.0f;
#pragma unroll {2 + version}
    for (int rank = 0; rank < ranks; ++rank) sum += __ldg(x + rank * size + i);
    y[i] = sum * (1.0f / ranks);
}}

torch::Tensor launch_{n}(torch::Tensor x) {{
    TORCH_CHECK(x.is_contiguous(), "x must be contiguous");
    auto y = torch::empty({{x.size(1), x.size(2)}}, x.options());
    const int threads = {64 * (1 + version)};
    const int blocks = (y.numel() + threads - 1) / threads;
    mean_{n}<<<blocks, threads>>>(x.data_ptr<float>(), y.data_ptr<float>(), x.size(0), y.numel());
    return y;
}}
"""
        for n in range(kernels)
    )
    return f'''\
import torch
from torch.utils.cpp_extension import load_inline

CUDA = r"""
#include <torch/extension.h>

{bodies}"""

extension = load_inline("mean", "torch::Tensor launch_0(torch::Tensor);", CUDA, ["launch_0"])


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return extension.launch_0(x)  # version {version}
'''


def _side(call_us):
    noise = random.Random(call_us)

    def blocks(time_us):
        return [round(time_us * noise.lognormvariate(0, 0.03), 4) for _ in range(40)]

    device_us = 0.8 * call_us
    return {
        "call_us": call_us,
        "call_iqr_us": 0.04 * call_us,
        "device_us": device_us,
        "device_iqr_us": 0.04 * device_us,
        "calls": 640,
        "call_blocks_us": blocks(call_us),
        "device_blocks_us": blocks(device_us),
    }


def accepted(speedup=None):
    """Without a speedup it is untimed."""
    timing = speedup and {
        "speedup": speedup,
        "speedup_interval": [0.95 * speedup, 1.05 * speedup],
        "change": "faster" if speedup > 1 else "slower",
        "speed_of_light": min(47.1 / (200 / speedup), 1),
        "floor_us": 47.1,
        "cache": "flushed",
        "inputs": ["float32[8, 4096, 1024]"],
        "candidate": _side(250 / speedup),
        "reference": _side(250),
    }
    return {
        "schema": 1,
        "status": "accepted",
        "seed": 7,
        "findings": [],
        "timing": timing,
        "correctness": {
            "trials": 23,
            "trials_passed": 23,
            "elements": 96468992,
            "wrong_elements": 0,
            "max_abs_error": 2.4e-7,
            "mean_abs_error": 1.1e-8,
            "max_rel_error": 8.8e-5,
            "mean_rel_error": 5.8e-8,
        },
        "memory": {"candidate": {"peak_bytes": 1 << 24}, "reference": {"peak_bytes": 1 << 25}},
        "policy": "warpjudge",
        "hardware": {"device": "cuda", "gpu": "Made-up GPU", "cpu": "Made-up CPU"},
        "elapsed_s": 1.2,
    }


def _ratio(speedup, candidate_us):
    return {
        "speedup": speedup,
        "speedup_interval": [0.95 * speedup, 1.05 * speedup],
        "candidate_us": candidate_us,
        "opponent_us": speedup * candidate_us,
    }


def with_workloads(speedups):
    """With gradients, and against a torch.compile that is 1.5 times as fast as the reference."""

    def verdict_at(speedup):
        verdict, time_us = accepted(speedup), 250 / speedup
        verdict["timing"]["baselines"] = {"compile": _ratio(speedup / 1.5, time_us)}
        verdict["timing"]["passes"] = {
            "forward": _ratio(1.2 * speedup, time_us / 3),
            "backward": _ratio(0.9 * speedup, 2 * time_us / 3),
        }
        return verdict

    workloads = []
    for n, speedup in enumerate(speedups):
        axes = {"batch": 4**n, "width": 1024}
        timing = verdict_at(speedup)["timing"] | {"inputs": [f"float32[{4**n}, 1024]"]}
        workloads.append({"id": f"w{n}", "axes": axes, "status": "accepted", "timing": timing})
    whole = verdict_at(statistics.geometric_mean(speedups))
    return whole | {"workloads": workloads, "backward": True}


def rejected(status, code, message):
    finding = {"code": code, "severity": "error", "message": message, "fix": "Mend it."}
    return {"schema": 1, "status": status, "findings": [finding], "timing": None}


def profiled(speedup, stall="long_scoreboard"):
    verdict = accepted(speedup)
    stalls = [(stall, 0.62), ("drain", 0.14), ("wait", 0.1), ("barrier", 0.06), ("membar", 0.02)]
    counters = {
        "dram_read_bytes_per_s": 1.2e12,
        "l1_share": 0.31,
        "l2_share": 0.48,
        "fma_share": 0.04,
        "achieved_occupancy": 0.83,
        "load_sectors": {"moved": 8e6, "needed": 4e6},
        "stalls": [{"reason": reason, "share": share} for reason, share in stalls],
    }

    def side(name, kernel_name):
        times = verdict["timing"][name]
        work = {
            "name": kernel_name,
            "count": 1,
            "time_us": times["device_us"],
            "launch": {"grid": [16384, 1, 1], "block": [256, 1, 1], "registers": 24},
            "residency": {"occupancy": 1.0, "limit": "warps"},
            "counters": counters,
            "metrics": {f"unit__made_up_metric_{n}.sum": 1234.5678 * n for n in range(45)},
        }
        return {key: times[key] for key in ("call_us", "device_us")} | {
            "host_us": times["call_us"] - times["device_us"],
            "work": [work],
        }

    hint = {"evidence": "It moves twice the sectors.", "advice": "Coalesce.", "most_gain_us": 20}
    verdict["profile"] = {
        "class": "memory",
        "reason": "mean_0 keeps DRAM busy.",
        "hints": [hint],
        "candidate": side("candidate", "mean_0"),
        "reference": side("reference", "reduce_kernel"),
        "roofline": {
            "floor_us": 47.1,
            "limit": "memory",
            "launch_us": 1.18,
            "memory_us": 47.1,
            "bytes_per_s": 3.2e12,
            "least_work": {"bytes": 9 << 24, "operations": {}},
            "ceilings": {"bandwidths": [{"from_bytes": 0, "bytes_per_s": 3.2e12}]},
        },
    }
    return verdict


def opening(model="alpha", level=1, problem_id=1, sample=0, *, path=None, source=PROBLEM):
    return {
        "type": "opening",
        "format": 1,
        "started_at": "2026-01-31T12:00:00Z",
        "model": {"name": model, "api": "chat", "base_url": ""},
        "placement": {
            "model": model,
            "level": level,
            "variant": None,
            "problem_id": problem_id,
            "sample": sample,
        },
        "hardware": "Made-up GPU",
        "backend": "cuda",
        "precision": "fp32",
        "tools": ["run_correctness", "profile_kernel", "submit_kernel"],
        "settings": {"budgets": {"max_turns": 10}},
        "problem": {"path": path or f"problems/{problem_id}_mean.py", "source": source},
        "system_prompt": "Write fast kernels.",
    }


def turn(tool, source, verdict, *, prompt="", reasoning="", text="", output="Done."):
    """A reply with one call, and its result."""
    call = {"id": "1", "name": tool, "arguments": json.dumps({"kernel_code": source})}
    reply = {
        "type": "reply",
        "end": "complete",
        "elapsed_s": 7.5,
        "retries": 0,
        "tokens": {"input": 4000, "cached_input": 0, "output": 900, "reasoning": 300},
        "prompt": prompt,
        "reasoning": reasoning,
        "text": text,
        "calls": [call],
        "items": [{"role": "assistant", "content": text, "tool_calls": [call]}],
    }
    result = {"type": "result", "success": verdict["status"] == "accepted", "elapsed_s": 1.25}
    return [reply, result | {"output": output, "verdict": verdict}]


def ending(source, verdict, reason="submitted"):
    when = {"type": "ending", "finished_at": "2026-01-31T12:02:00Z"}
    return when | {"reason": reason, "kernel": source, "verdict": verdict}


def write(folder, *lines):
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "episode.jsonl"
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return file


def long_episode(rng, turns, final, kernels=1):
    """The lines after the opening: a failed build, checks and profiles by turns, a submission."""
    thought = "**Planning**\n\n" + "The loads are strided, so I will widen them. " * 20
    lines, version = [], 0
    for n in range(turns - 1):
        version = (n + 1) // 2
        if n == 0:
            tool, verdict = "run_correctness", rejected(*FAILURES[0])
        elif n % 2:
            tool, verdict = "run_correctness", accepted()
        else:
            tool, verdict = "profile_kernel", profiled(rng.uniform(0.4, 0.6) * n)
        output = f"{tool}: {verdict['status']}\n" + "candidate: call 106 µs, device 87 µs\n" * 12
        prompt = "" if n else f"Make this faster.\n\n```python\n{PROBLEM}```\n"
        source = kernel(version, kernels)
        lines += turn(tool, source, verdict, prompt=prompt, reasoning=thought, output=output)
    source = kernel(version, kernels)
    return [*lines, *turn("submit_kernel", source, final), ending(source, final)]


def random_verdict(rng, skill):
    if rng.random() < skill:
        return accepted(rng.lognormvariate(skill - 0.5, 0.6))
    return rejected(*rng.choices(FAILURES, [8, 5, 2, 1, 2])[0])


def write_study(folder, skills, problems, samples):
    """A sweep on two levels, whose models cost the more the better they are."""
    rng = random.Random(0)
    for problem in range(problems):
        ease = rng.uniform(-0.3, 0.3)
        for model, skill in skills.items():
            for sample in range(samples):
                verdict = random_verdict(rng, skill + ease)
                write(
                    folder / f"{list(skills).index(model)}/{problem}_{sample}",
                    opening(model, 1 + 2 * problem // problems, problem, sample),
                    *turn("submit_kernel", "k", verdict),
                    ending("k", verdict),
                )
    prices = {model: {"input": skill**3, "output": 9 * skill**3} for model, skill in skills.items()}
    plan = {"format": 1, "name": "study", "items": 1, "prices": prices}
    (folder / "sweep.json").write_text(json.dumps(plan))


def trajectory(**changes):
    """As PopcornBench writes one."""
    call = {"kernel_code": kernel()}
    task = f"Reference:\n\n```python\n{PROBLEM}```\n"
    only_turn = {
        "messages_in": [{"role": "user", "content": task}],
        "response": [
            {"type": "reasoning", "summary": [{"text": "One thread a column."}]},
            {"type": "function_call", "name": "submit_kernel", "arguments": json.dumps(call)},
        ],
        "tool_calls": [
            {"tool_name": "submit_kernel", "args": call, "result_text": "PASSED", "success": True}
        ],
        "llm_latency_s": 10.6,
        "submitted_kernel": kernel(),
        "llm_usage": {"input_tokens": 1200, "output_tokens": 800},
    }
    result = {
        "compiled": True,
        "correctness": True,
        "metadata": {"hardware": "Made-up GPU", "correctness_trials": "(5 / 5)"},
        "runtime": 0.0103,
        "ref_runtime": 0.0206,
        "source_runtime": -1.0,
        "runtime_stats": {"mean": 0.0103, "std": 0.000118, "num_trials": 100},
        "numerical_precision": {"max_abs_error": 0.0, "max_rel_error": float("nan")},
        "energy_stats": {"energy_per_run_mj": -1},
        "sol_stats": {"sol_score": 0.0015, "source": "nsight_hardware_counters"},
        "roofline_stats": {"occupancy_pct": 9.3, "warp_stalls": {"long_scoreboard": 2533.0}},
    }
    return {
        "problem_id": 23,
        "level": 1,
        "problem_name": "23_mean.py",
        "model_name": "alpha",
        "outcome": "correct",
        "final_result": result,
        "turns": [only_turn],
    } | changes
