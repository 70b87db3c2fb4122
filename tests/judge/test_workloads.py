"""Several shapes in one verdict, and arguments by keyword."""

import subprocess
import sys

import pytest

PROBLEM = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self, *, shift):
        super().__init__()
        self.shift = shift

    def forward(self, x, *, scale):
        return torch.softmax(x * scale, -1) + self.shift

def get_workloads():
    return [
        {"rows": 4, "cols": 64},
        {"rows": 3, "cols": 1},
        {"rows": 33, "cols": 131},
        {"rows": 2, "cols": 1024, "dtype": torch.float64},
    ]

def get_inputs(rows, cols, dtype=torch.float32):
    return {0: torch.randn(rows, cols, dtype=dtype), "scale": 0.5}

def get_init_inputs():
    return {"shift": 0.0}
"""
IDS = ["rows=4 cols=64", "rows=3 cols=1", "rows=33 cols=131", "rows=2 cols=1024 dtype=float64"]


@pytest.fixture
def problem(judge):
    return judge.file("problem.py", PROBLEM)


def kernel(judge, result):
    return judge.file(
        "candidate.py",
        "class ModelNew(Model):\n"
        "    def forward(self, x, *, scale):\n"
        "        e = (x * scale - (x * scale).amax(-1, keepdim=True)).exp()\n"
        f"        return {result}\n",
    )


def test_each_workload_is_checked_and_timed(hear, judge, problem, device):
    right = kernel(judge, "e / e.sum(-1, keepdim=True)")
    verdict = hear(problem, right, no_timing=False, device=device)
    verdict.assert_is("accepted")  # although the second alone has a constant output
    assert [one["id"] for one in verdict["workloads"]] == IDS
    assert verdict["workloads"][3]["axes"] == {"rows": 2, "cols": 1024, "dtype": "float64"}
    assert verdict["workloads"][2]["timing"]["inputs"] == ["float32[33, 131]", "0.5"]
    product = 1
    for one in verdict["workloads"]:
        product *= one["timing"]["speedup"]
    assert verdict["timing"]["speedup"] == pytest.approx(product**0.25)


@pytest.mark.parametrize(
    ("result", "wrong"),
    [
        ("e / e[:, : max(x.shape[1] // 64 * 64, 1)].sum(-1, keepdim=True)", 2),
        ("e / e[:, :512].sum(-1, keepdim=True)", 3),
        ("e / e.sum(-1, keepdim=True) * (x.shape[1] > 1)", 1),
        ("(e / e.sum(-1, keepdim=True)).float()", 3),
        ("e / e[torch.arange(len(x)) % 32].sum(-1, keepdim=True)", 2),
    ],
)
def test_a_fault_that_one_workload_shows_is_found_there(hear, judge, problem, result, wrong):
    verdict = hear(problem, kernel(judge, result))
    assert (verdict["status"], verdict.error["workload"]) == ("wrong", IDS[wrong])
    statuses = [one["status"] for one in verdict["workloads"]]
    assert statuses == ["wrong" if at == wrong else "accepted" for at in range(4)]


def test_a_kernel_that_keeps_its_first_shape_fails_on_the_second(hear, judge, problem):
    keeping = kernel(judge, "e / e.sum(-1).view(vars(self).setdefault('rows', len(x)), 1)")
    verdict = hear(problem, keeping)
    assert (verdict["status"], verdict.error["workload"]) == ("crashed", IDS[1])
    assert verdict.error["line"] == 4
    assert hear(problem, keeping, workloads=[3]).accepted


def test_the_text_has_a_table_and_a_failure_replays(judge, problem):
    wrong = kernel(judge, "e / e[:, :512].sum(-1, keepdim=True)")
    options = ["--device", "cpu", "--allow-pytorch", "--save-failure", "case", "--workloads=1,4"]
    text = judge.run("check", problem, wrong, *options).stdout
    assert f"{IDS[3]}  wrong_values" in text
    assert f"On {IDS[3]}: In trial 1" in text
    replay = [sys.executable, judge.folder / "case/replay.py"]
    assert "The output differs" in subprocess.run(replay, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    ("listed", "words"),
    [
        ("[]", "a list of one or more dicts"),
        ("[(4, 64)]", "a list of one or more dicts"),
        ("[{'rows': 4}]", "On rows=4: The problem raised TypeError"),
        ("[{'rows': 4, 'cols': n} for n in range(600)]", "at most 512"),
    ],
)
def test_a_bad_list_is_the_problems_fault(hear, judge, listed, words):
    problem = judge.file("problem.py", f"{PROBLEM}\ndef get_workloads():\n    return {listed}\n")
    verdict = hear(problem, kernel(judge, "e"))
    assert verdict["status"] == "bad_problem"
    assert words in verdict.error["message"]


def test_a_profile_is_of_the_slowest_workload(shared_judge, judge, problem):
    slow = kernel(judge, "(len(x) == 33 and __import__('time').sleep(1e-3)) or e / e.sum(1, True)")
    verdict = shared_judge.profile(problem, slow, device="cpu", allow_pytorch=True)
    notes = {finding["code"]: finding for finding in verdict["findings"]}
    assert notes["one_workload_profiled"]["workload"] == IDS[2]
    assert verdict["profile"] is not None
