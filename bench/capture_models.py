"""Does `capture` work on real architectures? It needs `transformers` 5.

For each model: do the modules' times add up to the model's, and does every problem pass `audit`?
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

MOST_GAP = 0.15

EXAMPLES = """
import torch
import transformers as hf


def build(kind, name, config):
    return (kind.from_pretrained(name) if PRETRAINED else kind(config)).to(getattr(torch, DTYPE))


def text(model):
    ids = torch.randint(model.config.vocab_size, (2, TOKENS))
    mask = torch.ones_like(ids)
    mask[1, TOKENS * 3 // 4 :] = 0
    return {"input_ids": ids, "attention_mask": mask}


def llama():
    config = hf.LlamaConfig(
        vocab_size=8192, hidden_size=576, intermediate_size=1536, num_hidden_layers=LAYERS,
        num_attention_heads=9, num_key_value_heads=3,
    )
    model = build(hf.LlamaForCausalLM, "HuggingFaceTB/SmolLM2-135M-Instruct", config)
    return model, (), text(model) | {"use_cache": False}


def bert():
    config = hf.BertConfig(
        hidden_size=384, intermediate_size=1536, num_hidden_layers=LAYERS, num_attention_heads=12
    )
    model = build(hf.BertModel, "sentence-transformers/all-MiniLM-L6-v2", config)
    return model, (), text(model)


def dinov2():
    config = hf.Dinov2Config(hidden_size=384, num_hidden_layers=LAYERS, num_attention_heads=6)
    model = build(hf.Dinov2Model, "facebook/dinov2-small", config)
    return model, torch.randn(1, 3, 224, 224, dtype=model.dtype)


def resnet():
    config = hf.ResNetConfig(depths=[LAYERS] * 4, num_labels=1000)
    model = build(hf.ResNetForImageClassification, "microsoft/resnet-50", config)
    return model, torch.randn(1, 3, 224, 224, dtype=model.dtype)
"""


def warpjudge(folder: Path, *arguments: object) -> Any:
    command = ["warpjudge", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, cwd=folder, stdout=subprocess.PIPE).stdout)


def measure(name: str, folder: Path, options: argparse.Namespace) -> bool:
    device, start = ("--device", options.device), time.perf_counter()
    sizes = ("--top", options.top, "--timing-budget", options.timing_budget)
    capture = warpjudge(folder, "capture", f"examples.py:{name}", "--out", name, *device, *sizes)
    elapsed_s = time.perf_counter() - start
    if "modules" not in capture:
        print(f"{name}: {capture['findings'][0]['message']}")
        return False
    audits = warpjudge(folder, "audit", f"{name}/problems", *device)["problems"]
    passed = sum(audit["status"] == "accepted" for audit in audits)
    notes = [(module["name"], note) for module in capture["modules"] for note in module["notes"]]
    # `capture` removes a problem that fails its own audit, which must not hide it from the count.
    written = len(audits) + sum("failed the audit" in note for _, note in notes)
    gap = capture["parts_us"] / capture["model_us"] - 1
    print(
        f"{capture['model']}: {capture['model_us'] / 1e3:.2f} ms, its modules "
        f"{capture['parts_us'] / 1e3:.2f} ms ({gap:+.1%}); {passed} of {written} problems pass "
        f"the audit; captured in {elapsed_s:.0f} s"
    )
    for module in capture["modules"][:3]:
        print(f"  {module['name']} saves at most {module['saving_us'] / capture['parts_us']:.0%}")
    for remark in [*map(": ".join, notes), *capture["warnings"]]:
        print(f"  {remark}")
    sys.stdout.flush()
    return passed == written and abs(gap) <= MOST_GAP


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="llama,bert,dinov2,resnet")
    parser.add_argument("--pretrained", action="store_true", help="download whole, trained models")
    parser.add_argument("--layers", type=int, default=4, help="of a model with random weights")
    parser.add_argument("--tokens", type=int, default=128)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--top", type=int, default=10)
    parser.add_argument("--timing-budget", type=float, default=5)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the problems")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        names = ("pretrained", "layers", "tokens", "dtype")
        constants = "".join(f"{name.upper()} = {vars(options)[name]!r}\n" for name in names)
        (folder / "examples.py").write_text(constants + EXAMPLES)
        met = [measure(name, folder, options) for name in options.models.split(",")]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
