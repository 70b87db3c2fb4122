"""`warpjudge audit`, the audit within `check`, and saving a failure."""

import json
import subprocess
import sys

import pytest
import torch

GROUP_NORM_MEAN = "return nn.functional.group_norm(x, 2).mean((1, 2))"


@pytest.mark.parametrize(
    ("forward", "inputs", "status", "codes"),
    [
        ("return x.mean(0)", "torch.randn(4, 8)", "accepted", []),
        ("return x * 0", "torch.randn(4, 8)", "bad_problem", ["constant_reference"]),
        ("return x[:, :1].softmax(1)", "torch.randn(4, 8)", "bad_problem", ["constant_reference"]),
        (GROUP_NORM_MEAN, "torch.rand(8, 6, 50)", "bad_problem", ["constant_reference"]),
        ("return x.sum(1).tanh()", "torch.rand(8, 200)", "accepted", []),
        ("return x.sum(0)", "torch.randint(9, (4, 8))", "accepted", []),
        ("return x.sum().item()", "torch.rand(4, 8)", "accepted", []),
        ("return x + torch.rand_like(x)", "torch.randn(4, 8)", "accepted", ["problem_is_random"]),
        ("return x + 1e5 - 1e5", "torch.randn(64, 64)", "accepted", ["problem_is_ill_conditioned"]),
        ("return x.softmax(1)", "torch.rand(2, 65536)", "accepted", ["zeros_pass_upstream"]),
        (
            "return x @ x",
            "torch.randn(9, 8 + (torch.rand(()) < 0.8))",
            "bad_problem",
            ["reference_failed"],
        ),
    ],
    ids=[
        *("fit", "zero", "one", "zero_but_for_rounding", "saturated_on_its_own_inputs", "integers"),
        *("number", "random", "ill_conditioned", "tiny", "sometimes_raises"),
    ],
)
def test_what_the_audit_finds(judge, shared_judge, device, forward, inputs, status, codes):
    verdict = shared_judge.audit(judge.problem(forward, inputs), device=device)
    found = [finding["code"] for finding in verdict.findings]
    assert (verdict.status, found[: len(codes) or None]) == (status, codes), verdict.findings
    assert (verdict.timing, verdict.candidate) == (None, None)


def test_a_folder_gives_a_list(judge):
    for name, forward in [("10_zero.py", "return x * 0"), ("2_mean.py", "return x.mean(0)")]:
        judge.problem(forward).rename(judge.folder / name)
    done = judge.run("audit", ".", "--device=cpu", "--json")
    problems = json.loads(done.stdout)["problems"]
    assert done.returncode == 3
    assert [(p["problem"]["path"], p["audit"]["constant"]) for p in problems] == [
        ("./2_mean.py", False),
        ("./10_zero.py", True),
    ]
    assert judge.run("audit", "2_mean.py", "--device=cpu").stdout == "FIT    2_mean.py\n"


def test_a_cached_audit_gives_the_same_verdict(judge, hear):
    # It is slow only under the audit's own seed.
    problem = judge.problem(
        "return x.mean(0)", "time.sleep(torch.initial_seed() == 734796314) or torch.rand(4, 8)"
    )
    candidate = judge.candidate("return x.sum(0)")
    first, second = (hear(problem, candidate, seed=5) for _ in range(2))
    assert first["stages"][1]["elapsed_s"] >= 1 > second["stages"][1]["elapsed_s"]
    for part in ("findings", "correctness", "audit"):
        assert first[part] == second[part]


def test_a_problem_that_can_run_only_once_in_a_process(judge, hear):
    problem = judge.problem("return x.mean(0)")
    problem.write_text(problem.read_text() + "torch.library.define('once::op', '() -> ()')\n")
    hear(problem, judge.candidate("return x.sum(0) / 4")).assert_is("accepted")


def test_a_reference_that_dies_on_other_values_is_judged_without_them(judge, hear):
    problem = judge.problem("x.min() < 0 and os.abort(); return x.sqrt()", "torch.rand(4, 8)")
    verdict = hear(problem, judge.candidate("return x**0.5"))
    verdict.assert_is("accepted")
    assert verdict["audit"]["families"] == [
        "rows",
        "small",
        "zero_rows",
        "coarse",
        "large",
        "spikes",
        "extreme",
        "one_row",
    ]


@pytest.mark.parametrize(
    ("wrong", "printed"),
    [("return self.norm(x.abs())", "output differs"), ("return x[9]", "IndexError")],
)
def test_a_saved_failure_replays(judge, hear, device, wrong, printed):
    init = "self.norm = nn.LayerNorm(8)"
    problem = judge.problem("return self.norm(x)", "torch.rand(4, 8)", init=init)
    folder = judge.folder / "the case"
    verdict = hear(problem, judge.candidate(wrong, init=init), device=device, save_failure=folder)
    assert verdict["saved_failure"] == str(folder)
    assert json.loads((folder / "verdict.json").read_text())["findings"] == verdict["findings"]
    assert torch.load(folder / "case.pt")["inputs"][0].shape == (4, 8)

    def replay(*arguments):
        command = [sys.executable, folder / "replay.py", *arguments]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    failed = replay()
    assert (failed.returncode, printed in failed.stdout) == (1, True), failed.stdout
    if printed == "output differs":
        assert (torch.load(folder / "output.pt").shape) == (4, 8)
        assert replay(judge.candidate("return self.norm(x)", init=init)).returncode == 0


def test_saving_a_failure_overwrites_no_other_files(judge, hear):
    candidate = judge.candidate("return x.sum(0)")
    hear(judge.fixed, candidate, save_failure=judge.folder).assert_is("bad_input", "usage")
    assert sorted(judge.folder.iterdir()) == [candidate]


def test_rounding_that_varies_only_now_and_then_is_no_state(judge, shared_judge):
    problem = judge.problem("CALLS.append(1); return x.mean(0) * (1 + 2e-7 * (len(CALLS) == 2))")
    problem.write_text(problem.read_text() + "CALLS = []\n")
    assert not shared_judge.audit(problem, device="cpu").audit["keeps_state"]
