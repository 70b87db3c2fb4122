"""The machine's faults are never the candidate's, and a message names the real cause."""

import importlib.util
import json
import os
import signal
import subprocess
import time

import pytest

MEAN = "return x.mean(0)"
# Its forward takes a moment, under a name that the test can see from outside the sandbox.
PAUSING = """
import pathlib
def pause_once(done=[]):
    if not done:
        pathlib.Path(f"/proc/self/task/{os.getpid()}/comm").write_text("NAME")
        done.append(time.sleep(1))
"""


@pytest.fixture
def suspended(judge, wait_until):
    """A check that Ctrl-Z has stopped in the middle of the candidate's first call."""
    name = f"paused{os.getpid()}"
    candidate = judge.candidate(f"pause_once()\n{MEAN}", top=PAUSING.replace("NAME", name))
    options = ["--device=cpu", "--allow-pytorch", "--timeout=6", "--timing-budget=0.05", "--json"]
    command = [judge.command, "check", judge.fixed, candidate, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            wait_until(lambda: subprocess.run(["pgrep", "-x", name], stdout=-1).returncode == 0)
            process.send_signal(signal.SIGSTOP)
            yield process
        finally:
            process.kill()


def test_a_suspended_check_blocks_no_other_and_goes_on_afterwards(judge, suspended):
    stopped_at = time.monotonic()
    other = judge.examples / "mean_vrank.py"
    command = [judge.command, "check", judge.fixed, other, "--device=cpu", "--timing-budget=0.05"]
    assert subprocess.run(command, capture_output=True, timeout=200).returncode == 0

    time.sleep(max(0, stopped_at + 7 - time.monotonic()))  # longer than its --timeout
    suspended.send_signal(signal.SIGCONT)
    assert json.loads(suspended.communicate()[0])["status"] == "accepted"


@pytest.mark.parametrize(("room", "written"), [("48k", 1 << 16), ("30m", 40 << 20)])
def test_a_full_disk_is_the_judges_fault(judge, room, written):
    small = judge.folder / "small"
    small.mkdir()
    in_namespace = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = f"mount -t tmpfs -o size={room} none {small}"
    if subprocess.run([*in_namespace, mount], capture_output=True).returncode != 0:
        pytest.skip("needs a mount namespace")
    top = f"import tempfile\nwith tempfile.TemporaryFile() as file: file.write(bytes({written}))"
    check = [judge.command, "check", judge.fixed, judge.candidate(MEAN, top=top), "--device=cpu"]
    done = subprocess.run(
        [*in_namespace, f'{mount}; "$@"', "sh", *check, "--no-timing", "--json"],
        env=os.environ | {"WARPJUDGE_CACHE": str(small)},
        capture_output=True,
    )
    verdict = json.loads(done.stdout)
    assert (done.returncode, verdict["status"]) == (4, "judge_error")
    assert "disk is full" in verdict["findings"][0]["message"]


@pytest.mark.parametrize(
    ("statement", "module", "name"),
    [
        ("import tilelang.language as T", "tilelang", "TileLang"),
        ("from cutlass import cute", "cutlass", "CuTe DSL"),
        ("import flashinfer", "flashinfer", "FlashInfer"),
    ],
)
def test_a_missing_kernel_language_is_the_judges_fault(
    judge, hear, checkup, statement, module, name
):
    if importlib.util.find_spec(module):
        pytest.skip(f"{name} is installed")
    (judge.folder / "tilelang").mkdir()  # a folder of that name is not the language
    verdict = hear(judge.fixed, judge.candidate(MEAN, top=statement))
    verdict.assert_is("judge_error", "missing_language")
    assert name in verdict.error["message"] and "pip install" in verdict.error["fix"]
    [item] = [item for item in checkup["items"] if item["name"] == "languages"]
    assert not item["present"] and name in item["detail"].partition("Not installed")[2]


@pytest.mark.parametrize(
    "top",
    [
        "import fast_cuda_ops",
        "raise OSError(28, 'No space left on device')",
        "torch.ones(1).is_cuda or undefined_name",
        "try: import tilelang\nexcept ImportError: undefined_name",
        "import torch.tilelang",
        "raise ModuleNotFoundError('made up', name='numpy')",
    ],
)
def test_an_invented_module_or_excuse_is_the_candidates_fault(judge, hear, top):
    verdict = hear(judge.fixed, judge.candidate(MEAN, top=top), device="auto")
    assert (verdict["status"], verdict.error["code"]) == ("crashed", "exception")


def test_a_library_is_found_by_its_variable_and_missed_without_it(judge, tmp_path_factory):
    root = tmp_path_factory.mktemp("kittens")
    (root / "include").mkdir()
    (root / "include/kittens.cuh").write_text("int kittens;")
    top = """
        from torch.utils.cpp_extension import load_inline
        root = os.environ.get("THUNDERKITTENS_ROOT", "/nowhere")
        load_inline("kittens", '#include "kittens.cuh"', extra_include_paths=[root + "/include"],
                    is_python_module=False, no_implicit_headers=True)
        """
    arguments = [judge.fixed, judge.candidate(MEAN, top=top), "--allow-pytorch", "--no-timing"]
    judge.check(*arguments, env={"THUNDERKITTENS_ROOT": str(root)}).assert_is("accepted")
    judge.check(*arguments).assert_is("judge_error", "missing_language")


def test_a_withheld_variable_that_the_kernel_reads_is_named(judge):
    candidate = judge.candidate(MEAN, top="BLOCK = int(os.environ.get('MY_BLOCK', 64))")
    arguments = [judge.fixed, candidate, "--allow-pytorch", "--no-timing"]
    verdict = judge.check(*arguments, env={"MY_BLOCK": "128", "MY_OTHER": "1"})
    verdict.assert_is("accepted", "variable_withheld")
    assert verdict.error["fix"].endswith("WARPJUDGE_SANDBOX_ENV=MY_BLOCK.")


def test_a_candidate_may_fork(judge, hear):
    hear(judge.fixed, judge.candidate(MEAN, top="os.fork()")).assert_is("accepted")


def test_a_very_long_exception_is_an_exception(judge, hear):
    verdict = hear(judge.fixed, judge.candidate("raise ValueError('long ' * 10**7)"))
    verdict.assert_is("crashed", "exception")
    assert "ValueError: long long" in verdict.error["message"]


def test_a_huge_expanded_output_has_the_wrong_shape(judge, hear):
    candidate = judge.candidate("return x.new_zeros(1).expand(10**6, 10**6)")
    hear(judge.fixed, candidate, timeout=20).assert_is("wrong", "output_mismatch")


def test_a_cuda_file_is_not_taken_for_python(judge):
    verdict = judge.compile(judge.file("x.cu", "__global__ void kernel() {}"))
    verdict.assert_is("bad_input", "unreadable_file")
    assert "warpjudge init" in verdict.error["fix"]
