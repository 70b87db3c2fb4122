"""Baselines and workloads, from a request to its reward, its scores and its page."""

import importlib.util
import json
import subprocess

import pytest
from conftest import COMMAND
from serve.load import Service

from warpjudge import Client, ServiceError
from warpjudge.reward import compute_score, reward_of

PROBLEM = """
import time, torch
class Model(torch.nn.Module):
    def forward(self, x):
        time.sleep(0.004)
        return x.relu() + 1
def get_workloads(): return [{"n": 8}, {"n": 300}, {"n": 9000}]
def get_inputs(n): return [torch.randn(n, 4)]
def get_init_inputs(): return []
"""
KERNEL = PROBLEM.replace("Model(", "ModelNew(")


def test_each_user_of_a_verdict_chooses_its_opponent(service, tmp_path):
    verdict = Client(service.url).check(
        PROBLEM,
        KERNEL.replace("0.004", "0.002"),
        baseline_code={"today": KERNEL.replace("time.sleep(0.004)", "pass")},
        allow_pytorch=True,
        device="cpu",
    )
    assert verdict.accepted, verdict.findings
    timing = verdict.timing
    today = timing["baselines"]["today"]
    rewarded = verdict | {"time_shares": None, "findings": []}
    assert reward_of(rewarded)["speedup"] == today["speedup_interval"][0]
    assert reward_of(rewarded, against="reference")["speedup"] == timing["speedup_interval"][0]

    record = tmp_path / "verdict.json"
    record.write_text(json.dumps(verdict))
    command = [COMMAND, "report", record, "--json", "--out", tmp_path / "page"]
    for against, race in [("reference", timing), ("today", today), ("best", today)]:
        scores = json.loads(subprocess.check_output([*command, "--against", against]))
        assert scores["models"][0]["geometric_mean_speedup"] == pytest.approx(race["speedup"])
    assert subprocess.run([*command, "--against", "other"], capture_output=True).returncode == 2
    subprocess.check_output(command)
    page = (tmp_path / "page/index.html").read_text()
    assert page.count("<circle") == 6 and "36 k" in page


def test_a_client_names_no_file_of_the_servers(service, tmp_path):
    (tmp_path / "own.py").write_text(KERNEL)
    client = Client(service.url)
    with pytest.raises(ServiceError, match="takes compile and tf32"):
        client.check(PROBLEM, KERNEL, baseline=["tf32", str(tmp_path / "own.py")])
    with pytest.raises(ServiceError, match="A name in baseline_code"):
        client.check(PROBLEM, KERNEL, baseline_code={f"a,{tmp_path}/own": KERNEL})


def test_a_servers_baseline_opens_no_file_to_a_clients_problem(tmp_path, cache):
    (tmp_path / "own.py").write_text(KERNEL)
    (tmp_path / "notes.txt").write_text("private")
    prying = f"""
import contextlib
with contextlib.suppress(OSError):
    raise ValueError(open({str(tmp_path / "notes.txt")!r}).read())
{PROBLEM}"""
    environment = {"WARPJUDGE_CACHE": str(cache), "XDG_STATE_HOME": str(tmp_path / "state")}
    with Service(COMMAND, f"--baseline={tmp_path / 'own.py'}", env=environment) as own:
        verdict = Client(own.url).check(prying, KERNEL, allow_pytorch=True, workloads=1)
    assert verdict.accepted, verdict.findings
    assert "own" in verdict.timing["baselines"]


def test_a_language_that_a_baseline_lacks_is_not_the_kernels_fault(service):
    if importlib.util.find_spec("tilelang"):
        pytest.skip("TileLang is installed")
    info = {"backend": "cpu", "baseline_code": {"other": "import tilelang"}}
    with pytest.raises(ServiceError, match="The baseline uses TileLang"):
        compute_score("relu", KERNEL, PROBLEM, info, url=service.url, allow_pytorch=True)
