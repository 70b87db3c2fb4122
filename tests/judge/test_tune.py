"""`warpjudge tune`. tests/unit/judge has the search itself."""

import json

import pytest

from warpjudge import _tuning

PROBLEM = """
import time, torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(32))

    def forward(self, x):
        time.sleep(0.001)
        return x.abs() * self.weight

def get_workloads():
    return [{"rows": 2}, {"rows": 3}]

def get_inputs(rows):
    return [torch.rand(rows, 32)]

def get_init_inputs():
    return []
"""

# Each of 2 and 3 suits one workload. 0 raises, and 1 is the fastest, but forgets the signs.
KERNEL = """
NAME, ROWS = "größe", 2
TUNE = {"ROWS": [0, 1, 2, 3]}

class ModelNew(Model):
    def __init__(self):
        super(ModelNew, self).__init__()
        self.rows = ROWS

    def forward(self, x):
        assert ROWS > 0
        if ROWS == 1:
            return x * self.weight
        time.sleep(0.0002 if len(x) == self.rows else 0.001 * ROWS)
        return x.abs() * self.weight
"""


def test_the_fastest_right_values_win_on_each_workload(judge):
    problem, kernel = judge.file("problem.py", PROBLEM), judge.file("kernel.py", KERNEL)
    options = ["--device=cpu", "--allow-pytorch", "--timing-budget=0.02", "--per-workload"]
    done = judge.run("tune", problem, kernel, "--out", "best.py", "--json", *options)
    tuning = json.loads(done.stdout)
    assert (done.returncode, tuning["best"]) == (0, {"ROWS": "2"})
    assert tuning["exceptions"] == {"rows=3": "ROWS=3"}
    dropped = {c["constants"]["ROWS"]: c["error"] for c in tuning["configurations"] if c["error"]}
    assert {rows: error["code"] for rows, error in dropped.items()} == {
        "0": "exception",
        "1": "wrong_on_other_inputs",
    }
    assert (judge.folder / "best.py").read_text().startswith(KERNEL)
    assert tuning["verdict"]["status"] == "accepted"


def test_another_file_is_not_overwritten(judge):
    problem, kernel = judge.file("problem.py", PROBLEM), judge.file("kernel.py", KERNEL)
    done = judge.run("tune", problem, kernel, "--out", problem)
    assert (done.returncode, problem.read_text()) == (2, PROBLEM)


def test_a_constexpr_keeps_its_wrapper():
    text = "é = 1; B: int = tl.constexpr(2 * 32)\nTUNE = {'B': (64, tl.float16, 64)}"
    [found] = _tuning.parameters(text)
    assert text.encode()[found["begin"] : found["end"]] == b"2 * 32"
    assert (found["values"], found["wrapper"]) == (["64", "tl.float16"], "tl.constexpr")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("B = 1", "no TUNE"),
        ("B = 1\nTUNE = dict(B=[1])", "written out"),
        ("TUNE = {'B': [1]}", "not assigned"),
        ("B = 1\nB = 2\nTUNE = {'B': [1]}", "assigned 2 times"),
        ("A = B = 1\nTUNE = {'B': [1]}", "shares its assignment"),
        ("B = 1\nTUNE = {'B': []}", "one or more values"),
        ("B = (\n", "syntax error"),
    ],
)
def test_a_table_that_is_of_no_use_says_why(text, words):
    with pytest.raises(ValueError, match=words):
        _tuning.parameters(text)
