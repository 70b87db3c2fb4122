"""verl's own dataset class and reward loader, on our file and our function.

    pip install verl && python bench/verl_load.py

The configuration is verl's default with the YAML of docs/guide-train.md over it. Only the service's
address and the files' names are replaced. No model is trained.
"""

import argparse
import asyncio
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import hydra
import torch
import verl
from omegaconf import OmegaConf
from transformers import AutoTokenizer
from verl.trainer.ppo.reward import load_reward_manager
from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from serve.load import RIGHT, WRONG, Service  # noqa: E402

REPLIES = {
    f"<think>A mean.</think>\n```python\n{RIGHT}```": "accepted",
    f"<think>A sum.</think>\n```python\n{WRONG}```": "wrong",
    f"```python\n{RIGHT}```": "build_failed",  # It never ended its thinking.
}


def documented_config():
    with hydra.initialize_config_module("verl.trainer.config", version_base=None):
        config = hydra.compose("ppo_trainer")
    text = re.search(r"```yaml\n(.*?)```", (ROOT / "docs/guide-train.md").read_text(), re.DOTALL)
    # Every other key must be one that verl has.
    OmegaConf.set_struct(config.reward.custom_reward_function, False)
    config.merge_with(OmegaConf.create(text[1]))
    return config


def rollout(row, reply, tokenizer):
    ids = torch.tensor(tokenizer.encode(reply))
    sample = row | {"responses": ids, "attention_mask": torch.ones_like(ids)}
    return verl.DataProto.from_single_dict(collate_fn([sample]))


async def check(config, tokenizer):
    dataset = RLHFDataset(config.data.train_files, tokenizer, config.data)
    assert len(dataset) == 12
    rows = [dataset[index] for index in range(len(dataset))]
    longest = max(len(tokenizer.apply_chat_template(r["raw_prompt"])["input_ids"]) for r in rows)
    print(f"{Path(config.data.train_files).name}: 12 rows, of at most {longest} tokens")
    manager = load_reward_manager(config, tokenizer)
    results = await asyncio.gather(
        *(manager.run_single(rollout(rows[0], reply, tokenizer)) for reply in REPLIES)
    )
    for result, status in zip(results, REPLIES.values(), strict=True):
        said = result["reward_extra_info"]
        print(f"  {said['status']:<13} {said['finding']:<20} {result['reward_score']:.2f}")
        assert (said["status"], result["reward_score"] > 0) == (status, status == "accepted")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer = AutoTokenizer.from_pretrained(parser.parse_args().model)
    config = documented_config()
    print(f"verl {verl.__version__}")
    with (
        tempfile.TemporaryDirectory() as folder,
        Service("warpjudge", env={"XDG_STATE_HOME": folder}) as service,
    ):
        config.reward.custom_reward_function.reward_kwargs.url = service.url
        for name in ("prompts.parquet", "prompts.jsonl"):
            out = config.data.train_files = f"{folder}/{name}"
            command = ["warpjudge", "dataset", "problems", "suite", "--backend=cpu", "--out", out]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            asyncio.run(check(config, tokenizer))


if __name__ == "__main__":
    main()
