"""These tests drive the installed `warpjudge` command, as a user would."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

import warpjudge

ROOT = Path(__file__).resolve().parents[1]
SEARCH_PATH = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
COMMAND = shutil.which("warpjudge", path=SEARCH_PATH)
EXIT_CODES = {"accepted": 0, "bad_input": 2, "bad_problem": 3, "judge_error": 4}

PRELUDE = "import os, time, torch\nfrom torch import nn\nfrom warpjudge import vrank\n"


def pytest_configure(config):
    """Each of xdist's workers gets cores of its own. Judges on the same cores take turns, so one
    worker's long build would hold up every verdict of the other."""
    if worker := getattr(config, "workerinput", None):
        cores = sorted(os.sched_getaffinity(0))
        number = int(worker["workerid"].removeprefix("gw"))
        os.sched_setaffinity(0, cores[number :: worker["workercount"]] or cores)


class Verdict(dict):
    @property
    def codes(self):
        """Errors and warnings, but for those that depend on the machine's load and kernel."""
        codes = [finding["code"] for finding in self["findings"] if finding["severity"] != "note"]
        unsteady = ("timing_noisy", "timing_disturbed", "sandbox_incomplete", "low_own_share")
        return [code for code in codes if code not in unsteady]

    @property
    def accepted(self):
        return self["status"] == "accepted"

    @property
    def error(self):
        return self["findings"][0]

    def assert_is(self, status, *codes):
        assert (self["status"], self.codes) == (status, list(codes)), self["findings"]


class Judge:
    """Writes problems and candidates into a test's folder, and runs the command there."""

    command = COMMAND
    root = ROOT
    small = ROOT / "problems/rank_mean_small.py"
    fixed = ROOT / "problems/rank_mean_fixed.py"
    examples = ROOT / "examples"

    def __init__(self, folder):
        self.folder = folder
        self.warm = None

    def file(self, name, text):
        path = self.folder / name
        path.write_text(text)
        return path

    def problem(self, forward, inputs="torch.randn(4, 16, 48)", *, arguments="x", init="pass"):
        return self.file(
            "problem.py",
            _module("Model", forward, arguments, init, "")
            + f"def get_inputs():\n    return [{inputs}]\n"
            + "def get_init_inputs():\n    return []\n",
        )

    def candidate(self, forward, *, arguments="x", init="pass", top=""):
        return self.file("candidate.py", _module("ModelNew", forward, arguments, init, top))

    def run(self, *arguments, env=None):
        return subprocess.run(
            [COMMAND, *map(str, arguments)],
            cwd=self.folder,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=900,
        )

    def check(self, problem, candidate, *options, device="cpu", env=None):
        return self._verdict("check", problem, candidate, "--device", device, *options, env=env)

    def compile(self, candidate, *options):
        return self._verdict("compile", candidate, *options)

    def _verdict(self, command, *arguments, env=None):
        if self.warm and not env:
            return Verdict(self.warm._send([command, *map(str, arguments)]).result())
        done = self.run(command, "--json", *arguments, env=env)
        verdict = Verdict(json.loads(done.stdout))
        assert done.returncode == EXIT_CODES.get(verdict["status"], 1)
        assert done.stderr == ""
        return verdict

    @staticmethod
    def line_of(path, text):
        return next(n for n, line in enumerate(path.read_text().split("\n"), 1) if text in line)


def _module(name, forward, arguments, init, top):
    def body(code):
        return textwrap.indent(textwrap.dedent(code).strip(), " " * 8)

    return (
        f"{PRELUDE}{textwrap.dedent(top)}\nclass {name}(nn.Module):\n"
        f"    def __init__(self):\n        super().__init__()\n{body(init)}\n"
        f"    def forward(self, {arguments}):\n{body(forward)}\n"
    )


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """One cache for the whole run, so that tests share their builds."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture
def judge(tmp_path, cache, monkeypatch):
    assert COMMAND, "warpjudge is not installed: run `make test`"
    monkeypatch.setenv("WARPJUDGE_CACHE", str(cache))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return Judge(tmp_path)


@pytest.fixture
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    return wait


@pytest.fixture(scope="session")
def checkup(cache):
    command = [COMMAND, "doctor", "--json", "--no-build"]
    environment = os.environ | {"WARPJUDGE_CACHE": str(cache)}
    return json.loads(subprocess.run(command, env=environment, capture_output=True).stdout)


@pytest.fixture
def gpu(checkup):
    if checkup["device"] == "cpu":
        lacks = [item for item in checkup["items"] if "GPU" in item["name"] and not item["present"]]
        pytest.skip(f"needs a GPU, and {lacks[0]['detail']}")
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"


@pytest.fixture(scope="session")
def shared_judge(cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPJUDGE_CACHE", str(cache))
        warm = warpjudge.Judge(jobs=1)
    with warm:
        yield warm


@pytest.fixture
def warm(judge, shared_judge):
    """Sends the arguments of `judge.check` and `judge.compile` to a warm judge, unless they come
    with an environment. That saves seconds, in tests that need no process of their own."""
    judge.warm = shared_judge


@pytest.fixture
def hear(shared_judge):
    """Like `judge.check`, but on a warm judge, and by default untimed."""

    def check(problem, candidate, **options):
        options = {"device": "cpu", "allow_pytorch": True, "no_timing": True} | options
        return Verdict(shared_judge.check(problem, candidate, **options))

    return check
