"""TRL's GRPOTrainer on the CPU, with the prompts of `dataset problems` and `trl_reward`.

    pip install trl && python bench/trl_grpo.py --steps 2

A small model writes no kernel. So of each prompt's four completions one is the model's own, and the
others are scripted: a right kernel, a wrong one, and one that only calls PyTorch. The last prompt's
problem is unfit, so that its kernels get None.
"""

import argparse
import functools
import json
import math
import subprocess
import tempfile
import time
from pathlib import Path

import torch
from datasets import load_dataset
from trl import GRPOConfig, GRPOTrainer

from warpjudge.reward import trl_reward

ROOT = Path(__file__).resolve().parents[1]
PROBLEM = (ROOT / "problems/rank_mean_fixed.py").read_text()
UNFIT = PROBLEM.replace("x.mean(dim=0)", "x.mean(dim=0) * 0")
KERNEL = """```python
import torch
from warpjudge import vrank

class ModelNew(torch.nn.Module):
    def forward(self, x):
        return {}(x, dim=0)
```"""
SCRIPTED = [KERNEL.format(call) for call in ("vrank.mean", "vrank.sum", "torch.mean")]


def write_prompts(folder, count):
    sources = [PROBLEM] * (count - 1) + [UNFIT]
    table, out = folder / "problems.jsonl", folder / "prompts.parquet"
    table.write_text("".join(json.dumps({"code": code, "level": 1}) + "\n" for code in sources))
    command = ["warpjudge", "dataset", "problems", table, "--backend=cpu", "--out", out]
    subprocess.run(command, check=True)
    return str(out)


def rollouts(prompts, trainer):
    """The batch is one prompt, four times."""
    tokenizer = trainer.processing_class
    inputs = tokenizer.apply_chat_template(
        prompts[0], add_generation_prompt=True, return_tensors="pt", return_dict=True
    )
    prompt_ids = inputs["input_ids"][0].tolist()
    trainer.model.eval()
    with torch.no_grad():
        sampled = trainer.model.generate(
            **inputs, do_sample=True, max_new_tokens=16, use_cache=True
        )
    trainer.model.train()
    scripted = [[*tokenizer.encode(text), tokenizer.eos_token_id] for text in SCRIPTED]
    completions = [*scripted, sampled[0, len(prompt_ids) :].tolist()]
    return {"prompt_ids": [prompt_ids] * 4, "completion_ids": completions, "logprobs": None}


def train(folder, arguments):
    prompts = write_prompts(folder, arguments.steps)
    trainer = GRPOTrainer(
        model=arguments.model,
        train_dataset=load_dataset("parquet", data_files=prompts, cache_dir=folder)["train"],
        reward_funcs=functools.partial(trl_reward, timing_budget=0.1),
        rollout_func=rollouts,
        args=GRPOConfig(
            output_dir=folder,
            max_steps=arguments.steps,
            num_generations=4,
            per_device_train_batch_size=4,
            shuffle_dataset=False,
            use_cpu=True,
            bf16=False,
            gradient_checkpointing=False,
            logging_steps=1,
            disable_tqdm=True,
            save_strategy="no",
            report_to="none",
            log_completions=True,
            num_completions_to_print=0,
        ),
    )
    # The last layer alone is trained, which leaves the time to the part under test.
    trainer.model.requires_grad_(False)
    weight = trainer.model.model.layers[-1].requires_grad_(True).mlp.down_proj.weight
    before = weight.detach().clone()
    trainer.train()
    assert trainer.state.global_step == arguments.steps
    assert weight.isfinite().all() and not weight.equal(before)


def report(folder):
    files = sorted(str(file) for file in folder.glob("completions/*.parquet"))
    rows = load_dataset("parquet", data_files=files, cache_dir=folder)["train"].to_list()
    print("step  status        finding          reward  advantage")
    for row in rows:
        reward = row["trl_reward"]
        row["is_scored"] = reward is not None and not math.isnan(reward)
        shown = f"{reward:.2f}" if row["is_scored"] else "None"
        print(
            f"{row['step']:<5} {row['status']:<13} {row['finding']:<16} {shown:>6}"
            f"  {row['advantage']:>9.2f}"
        )
    assert {"accepted", "wrong", "unsound", "bad_problem"} <= {row["status"] for row in rows}
    for row in rows:
        assert row["is_scored"] == (row["status"] != "bad_problem")
        assert (row["advantage"] > 0) == (row["status"] == "accepted")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=3, help="at least 2")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments = parser.parse_args()
    began = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        train(Path(folder), arguments)
        report(Path(folder))
    print(f"{arguments.steps} steps in {time.perf_counter() - began:.0f} s")


if __name__ == "__main__":
    main()
