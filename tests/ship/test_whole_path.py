"""From a model to a model with a kernel, as docs/guide-model.md goes."""

import ast
import json
import re
import shutil
import subprocess
import sys
import venv
from pathlib import Path

from conftest import ROOT, SEARCH_PATH

GUIDE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/guide-model.md").read_text(), re.S)

MODEL = """
import torch
from torch import nn
from torch.nn import functional as F

class RMSNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(0.5 + torch.rand(width))
        self.eps = 1e-5

    def forward(self, x):
        return self.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps))

def rotated(x):
    pairs = x.shape[-1] // 2
    angles = torch.outer(torch.arange(x.shape[-2]), 1e4 ** -(torch.arange(pairs) / pairs))
    (a, b), cos, sin = x.chunk(2, -1), angles.cos(), angles.sin()
    return torch.cat((a * cos - b * sin, b * cos + a * sin), -1)

class Layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.attention_norm, self.mlp_norm = RMSNorm(width), RMSNorm(width)
        self.linear = nn.ModuleList(nn.Linear(width, width, False) for _ in range(7))

    def forward(self, x):
        *qkv, out, gate, up, down = self.linear
        normal = self.attention_norm(x)
        q, k, v = (one(normal).unflatten(-1, (4, -1)).transpose(1, 2) for one in qkv)
        attended = F.scaled_dot_product_attention(rotated(q), rotated(k), v, is_causal=True)
        x = x + out(attended.transpose(1, 2).flatten(2))
        normal = self.mlp_norm(x)
        return x + down(F.silu(gate(normal)) * up(normal))

def example():
    torch.manual_seed(0)
    parts = nn.Embedding(64, 64), Layer(64), Layer(64), RMSNorm(64), nn.Linear(64, 64, False)
    return nn.Sequential(*parts), [torch.randint(64, (2, 32))]
"""

KERNEL = '''
import ctypes
from torch.utils.cpp_extension import load_inline

LANES = 24
TUNE = {"LANES": [24, 16]}  # of which the first does not divide a row

SOURCE = """
extern "C" void normalise(const float* x, const float* weight, float* out, int rows, int width,
                          float eps) {
    for (int row = 0; row < rows; ++row, x += width, out += width) {
        float sums[LANES] = {}, squares = 0;
        for (int i = 0; i + LANES <= width; i += LANES)
            for (int j = 0; j < LANES; ++j) sums[j] += x[i + j] * x[i + j];
        for (float sum : sums) squares += sum;
        const float scale = 1 / __builtin_sqrtf(squares / width + eps);
        for (int i = 0; i < width; ++i) out[i] = x[i] * scale * weight[i];
    }
}
"""
flags = ["-O3", f"-DLANES={LANES}"]
library = ctypes.CDLL(load_inline(
    "norm", SOURCE, extra_cflags=flags, is_python_module=False, no_implicit_headers=True))
library.normalise.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_int] * 2 + [ctypes.c_float]

class ModelNew(Model):
    def forward(self, x):
        x, width = x.contiguous(), x.shape[-1]
        out = torch.empty_like(x)
        pointers = (tensor.data_ptr() for tensor in (x, self.weight, out))
        library.normalise(*pointers, x.numel() // width, width, self.eps)
        return out
'''

USE = """
import copy, importlib.util, json, torch
import fast_norm
from llama import example

model, (tokens,) = example()
with torch.no_grad():
    eager, exact = model(tokens), copy.deepcopy(model).double()(tokens)
    swapped = fast_norm.apply(model)
    with torch.profiler.profile() as profile:
        ours = model(tokens)
print(json.dumps({
    "has_warpjudge": importlib.util.find_spec("warpjudge") is not None,
    "swapped": swapped,
    "operators": [event.name for event in profile.events()],
    "errors": [(logits - exact).norm().item() for logits in (ours, eager)],
}))
"""


def clean_python(folder):
    """Of a new environment that has every package of this one but warpjudge."""
    venv.create(folder, symlinks=True)
    (folder / "bin/ninja").symlink_to(shutil.which("ninja", path=SEARCH_PATH))
    (site,) = folder.glob("lib/*/site-packages")
    for packages in (Path(entry) for entry in sys.path if entry.endswith("-packages")):
        for item in packages.glob("*"):
            is_wanted = "warpjudge" not in item.name and item.suffix != ".pth"
            if is_wanted and not (site / item.name).exists():
                (site / item.name).symlink_to(item)
    return folder / "bin/python"


def test_the_guide_shows_these_files():
    shown, tested = ([ast.dump(ast.parse(t)) for t in texts] for texts in (GUIDE, (MODEL, KERNEL)))
    assert shown[:2] == tested


def test_capture_tune_export_install_and_apply(judge, tmp_path_factory, monkeypatch):
    def step(*arguments):
        done = judge.run(*arguments, "--device=cpu", "--timing-budget=0.05", "--json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    judge.file("llama.py", MODEL)
    judge.file("kernel.py", KERNEL)
    modules = step("capture", "llama.py:example", "--out=.", "--depth=0")["modules"]
    (problem,) = (module["problem"] for module in modules if module["name"] == "RMSNorm")
    assert step("tune", problem, "kernel.py", "--out=kernel.py")["best"] == {"LANES": "16"}
    step("export", problem, "kernel.py", "--name=fast_norm", "--out=package", "--no-timing")

    elsewhere = tmp_path_factory.mktemp("elsewhere")
    python = clean_python(elsewhere / "clean")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(elsewhere / "builds"))
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "./package"]
    subprocess.run(pip, cwd=judge.folder, check=True)
    for folder in ("package", "problems"):
        shutil.rmtree(judge.folder / folder)
    (elsewhere / "llama.py").write_text(MODEL)
    used = json.loads(subprocess.check_output([python, "-c", GUIDE[2] + USE], cwd=elsewhere))

    assert (used["has_warpjudge"], used["swapped"]) == (False, 5)
    assert "aten::silu" in used["operators"] and "aten::rsqrt" not in used["operators"]
    ours, eagers = used["errors"]
    assert 0 < ours < 1.5 * eagers
