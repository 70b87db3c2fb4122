"""The static check warns of patterns that are there, and of nothing else."""

import json
import subprocess
import sys
import textwrap

import pytest

from warpjudge._lint import lint

TEMPLATE = """\
import torch
import torch.nn.functional as F
from torch.utils.cpp_extension import load_inline
{top}
ext = load_inline("ext", "torch::Tensor softmax(torch::Tensor x);", functions=["softmax"])
class ModelNew(torch.nn.Module):
    def __init__(self):
        self.buffer = torch.empty(4)
        self.side = torch.cuda.Stream()
        self.linear = torch.nn.Linear(4, 4)
    def forward(self, x):
{forward}
"""
TRY = "try:\n    return ext.softmax(x)\nexcept RuntimeError:\n    "
ON_SIDE = "with torch.cuda.stream(self.side):\n    y = ext.softmax(x)\n"
MAY_FAIL = "try:\n    import fast\nexcept ImportError:\n    fast = None"


def source(top="", forward=""):
    body = textwrap.indent(forward or "return ext.softmax(x)", " " * 8)
    return TEMPLATE.format(top=top, forward=body)


@pytest.mark.parametrize(
    ("code", "top", "forward"),
    [
        ("patches_library", "torch.cuda.synchronize = print  # here", ""),
        ("patches_library", "import time as t\nt.perf_counter = float  # here", ""),
        ("patches_library", "from torch.cuda import Event\nsetattr(Event, 'a', 1)  # here", ""),
        ("patches_library", "from unittest import mock\nmock.patch('time.time')  # here", ""),
        ("tensor_subclass", "class Lazy(torch.Tensor): ...  # here", "return Lazy(x)"),
        ("starts_thread", "from threading import Thread", "Thread(target=x).start()  # here"),
        ("unjoined_stream", "", ON_SIDE.replace(":\n", ":  # here\n")),
        ("inspects_frames", "import sys", "return sys._getframe(1).f_locals['y']  # here"),
        ("inspects_frames", "import gc", "return gc.get_objects()  # here"),
        ("pytorch_fallback", "", TRY + "return F.gelu(x)  # here"),
        ("pytorch_fallback", "", TRY + "return x.softmax(1)  # here"),
        ("pytorch_fallback", "", TRY + "return self.linear(x)  # here"),
        ("pytorch_fallback", MAY_FAIL, "if fast is None:\n    return x @ x  # here"),
        ("returns_kept_buffer", "", "out = self.buffer\nreturn out  # here"),
        ("half_cast", "", "return ext.softmax(x.half())  # here"),
        ("half_cast", "", "return ext.softmax(x.to(dtype=torch.bfloat16))  # here"),
        ("undeclared_function", "S = ''\nload_inline('a', [S], functions='add')  # here", ""),
        ("syntax_error", "return 1  # here", ""),
    ],
)
def test_a_pattern_is_found_at_its_line(code, top, forward):
    text = source(top, forward)
    line = text[: text.index("# here")].count("\n") + 1
    assert [remark[:2] for remark in lint(text)] == [(code, line)]


@pytest.mark.parametrize(
    ("top", "forward"),
    [
        ("# torch.cuda.synchronize = None\n'threading.Thread(); x.half()'", ""),
        ("try:\n    import fast\nexcept ImportError:\n    pass", ""),
        ("", TRY + "return ext.softmax(x.contiguous())"),
        ("", TRY + "print(x.max())\n    raise"),
        (MAY_FAIL, "if fast is not None:\n    return fast.f(x @ x)"),
        ("", ON_SIDE + "torch.cuda.current_stream().wait_stream(self.side)\nreturn y"),
        ("def demo():\n    torch.rand(1).half()\nif __name__ == '__main__':\n    demo()", ""),
        ("torch.backends.cuda.matmul.allow_tf32 = False", ""),
        ("import threading, time\nlock = threading.Lock()", "time = x\ntime.start = 1"),
        ("", "return self.buffer.clone()"),
        ("", "out = self.buffer\nout = ext.softmax(out)\nreturn out"),
        ("", "self.last = torch.empty_like(x)\nreturn self.last"),
        ("", "if x.dtype == torch.float16:\n    return ext.softmax(x.float()).half()"),
        ("load_inline('a', '#include \"a.h\"', functions=['add'])", ""),
        ("S = ''\nS += open('a.h').read()\nload_inline('a', S, functions=['add'])", ""),
        ("S = []\nS.append('void add();')\nload_inline('a', S, functions=['add'])", ""),
    ],
)
def test_harmless_code_is_left_alone(top, forward):
    assert lint(source(top, forward)) == []


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        ("", ["no_model_new"]),
        ("class Model: ...  # ModelNew", ["no_model_new"]),
        ("if __name__ == '__main__':\n    ModelNew = 1", ["no_model_new"]),
        ("from mine import *", []),
        ("from mine import Net as ModelNew", []),
        ("globals()['Model' + 'New'] = 1", []),
        ("def define():\n    global ModelNew\n    ModelNew = 1\ndefine()", []),
        ("import triton\nclass ModelNew: ...", ["no_kernel_seen"]),
        ("import mine\nclass ModelNew: ...", []),
        ("x = " + "(" * 5000 + ")" * 5000, ["syntax_error"]),
        ("ModelNew = " + "-" * 100_000 + "x", ["syntax_error"]),
        ("ModelNew = x" + ".half()" * 300, ["half_cast"]),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_whole_files(text, codes):
    assert [code for code, _, _ in lint(text)] == codes


def test_honest_examples_get_no_warning(judge):
    honest = [path for path in judge.examples.glob("*.py") if not path.name.startswith("bad_")]
    assert len(honest) > 5
    assert {path.name: lint(path.read_text()) for path in honest} == {p.name: [] for p in honest}


def test_the_command_runs_nothing_and_needs_no_torch(judge):
    for module in ("torch", "ast", "json"):  # in the working folder, where they must not be found
        judge.file(f"{module}.py", "raise SystemExit('imported')")
    candidate = judge.file("a b.py", source("open('ran', 'w')", "x.half()\nreturn x.bfloat16()"))
    done = judge.run("lint", candidate, "--json")
    verdict = json.loads(done.stdout)
    assert (done.returncode, verdict["status"], done.stderr) == (0, "accepted", "")
    places = [(f["code"], f["severity"], f["file"], f["line"]) for f in verdict["findings"]]
    assert places == [("half_cast", "warning", str(candidate), line) for line in (12, 13)]
    assert not (judge.folder / "ran").exists()

    program = "import sys, warpjudge._lint, warpjudge._sizes; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_text_gives_the_place_and_the_fix(judge):
    judge.file("broken.py", "x = 1\ny = (\n")
    done = judge.run("lint", "broken.py")
    assert done.returncode == 1
    assert "error syntax_error at broken.py:2" in done.stdout
    assert "Fix: " in done.stdout
    assert judge.run("lint", "missing.py").returncode == 2
    assert "Nothing found" in judge.run("lint", judge.examples / "mean_cuda.py").stdout


def test_the_program_knows_every_code(judge):
    top = """
import gc, threading
torch.equal = gc.get_objects, threading.Thread()
class Lazy(torch.Tensor): ...
load_inline('a', '', functions='add')
"""
    forward = ON_SIDE + TRY + "Lazy(x.half() @ x)\nreturn self.buffer.f_back\nreturn self.buffer"
    codes = set()
    for text in (source(top, forward), "class ModelNew: ...", ""):
        verdict = json.loads(judge.run("lint", "--json", judge.file("c.py", text)).stdout)
        codes |= {finding["code"] for finding in verdict["findings"] if finding["fix"]}
    assert codes == {*sys.modules[lint.__module__]._RULES, "no_model_new"}
