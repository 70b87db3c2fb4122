"""`warpjudge.Judge`: nothing carries over between verdicts, and they take turns."""

import contextlib
import itertools
import json
import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import warpjudge

RIGHT = "return x.mean(0)"
QUICK = {"device": "cpu", "allow_pytorch": True}


@pytest.fixture(scope="module", autouse=True)
def side_channels(tmp_path_factory):
    """Workers tell these tests their process ids, through files in the tests' folders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPJUDGE_SANDBOX_WRITE", str(tmp_path_factory.getbasetemp()))
        patch.setenv("WARPJUDGE_SANDBOX_WITHOUT", "pid")
        yield


@pytest.fixture(scope="module")
def warm(cache, side_channels):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPJUDGE_CACHE", str(cache))
        judge = warpjudge.Judge(jobs=3)
    with judge:
        yield judge


def children_of(parents):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int((process / "stat").read_text().rpartition(")")[2].split()[1]) in parents:
                found.append(int(process.name))
    return found


def command_line_of(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def zygote_of(warm):
    # Each process is under a keeper. The static check may be running beside this one.
    programs = children_of(children_of([warm.pid]))
    (zygote,) = (pid for pid in programs if b"_worker.zygote" in command_line_of(pid))
    return zygote


def workers_of(warm):
    return children_of(children_of([zygote_of(warm)]))


def noting_pid(log):
    return f"print(os.getpid(), file=open({str(log)!r}, 'a'), flush=True)"


def test_a_used_oracle_gives_the_one_shot_verdict(judge, warm, device):
    log = judge.folder / "oracles"
    problem = judge.problem(
        "self.calls += 1; return x.mean(0) + self.calls",
        f"({noting_pid(log)}, DRAWN.append(1), torch.randn(4, 8) * len(DRAWN))[-1]",
        init="self.calls = 0",
    )
    problem.write_text(problem.read_text() + "DRAWN = []\n")
    candidate = judge.candidate(RIGHT)
    warm.check(problem, candidate, device=device, seed=1)
    again = warm.check(problem, candidate, device=device, seed=2)
    assert len(set(log.read_text().split())) == 1
    one_shot = warpjudge.check(problem, candidate, device=device, seed=2)
    assert again.status == "wrong"
    assert (again.findings, again.correctness) == (one_shot.findings, one_shot.correctness)


@pytest.mark.parametrize(
    "trace",
    [
        "assert not hasattr(torch, 'seen'); torch.seen = True",
        "assert torch.get_default_dtype() == torch.float32; torch.set_default_dtype(torch.float64)",
        "torch.backends.cudnn.allow_tf32 = False",
        "open(__file__).read()",
    ],
    ids=["patch", "default_dtype", "tf32", "file"],
)
def test_an_oracle_is_not_used_again_if_the_problem_left_a_trace(judge, warm, trace):
    log = judge.folder / "oracles"
    problem = judge.problem(RIGHT, f"({noting_pid(log)}, torch.randn(4, 8))[-1]")
    problem.write_text(f"{problem.read_text()}{trace}\n")
    candidate = judge.candidate("return x.sum(0)")
    last_oracles = set()
    for _ in range(2):
        assert warm.check(problem, candidate, **QUICK).status == "wrong"
        last_oracles.add(log.read_text().split()[-1])
    assert len(last_oracles) == 2


def test_each_candidate_has_a_new_process(judge, warm, device):
    top = "assert not hasattr(torch, 'seen'); torch.seen = True"
    candidate = judge.candidate("return vrank.mean(x)", top=top)
    with ThreadPoolExecutor(4) as threads:
        verdicts = threads.map(
            lambda seed: warm.check(judge.fixed, candidate, device=device, seed=seed), range(4)
        )
        assert [(v.seed, v.status) for v in verdicts] == [(seed, "accepted") for seed in range(4)]


def test_dead_idle_workers_are_replaced(judge, warm, wait_until):
    wrong = judge.candidate("return x.sum(0)")
    warm.check(judge.fixed, wrong, **QUICK)
    wait_until(lambda: len(workers_of(warm)) >= 4)
    for worker in workers_of(warm):
        with contextlib.suppress(ProcessLookupError):
            os.kill(worker, signal.SIGKILL)
    assert warm.check(judge.fixed, wrong, **QUICK).status == "wrong"


def test_a_zygote_that_dies_in_mid_verdict_is_not_the_candidates_fault(judge, warm, wait_until):
    started = judge.folder / "started"
    top = f"""
    if not os.path.exists({str(started)!r}):
        open({str(started)!r}, "w")
        time.sleep(600)
    """
    future = warm.submit(judge.fixed, judge.candidate(RIGHT, top=top), **QUICK)
    wait_until(started.exists)
    os.kill(zygote_of(warm), signal.SIGKILL)
    assert future.result().accepted


def test_running_out_of_memory_is_tried_again_alone(judge, warm):
    log = judge.folder / "candidates"
    verdict = warm.check(
        judge.fixed, judge.candidate("raise MemoryError", top=noting_pid(log)), **QUICK
    )
    assert verdict.findings[0]["code"] == "out_of_memory"
    assert len(log.read_text().split()) == 2


# Under KernelBench's policy five trials come first. A GPU's timed calls have a core of their own.
IS_TIMED = """
CORES = os.sched_getaffinity(0)
def is_timed(x, calls):
    return os.sched_getaffinity(0) != CORES if x.is_cuda else calls > 5
"""


def test_no_two_candidates_are_timed_at_once_even_by_two_judges(judge, warm, device):
    log = judge.folder / "calls"
    candidate = judge.candidate(
        f"""
        self.calls += 1
        os.write(LOG, b'%d %d\\n' % (os.getpid(), is_timed(x, self.calls)))
        {RIGHT}
        """,
        init="self.calls = 0",
        top=f"{IS_TIMED}LOG = os.open({str(log)!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT)",
    )
    options = {"device": device, "policy": "kernelbench"}
    with warpjudge.Judge() as other:
        other.check(judge.fixed, judge.fixed, device=device)  # waits for PyTorch
        futures = [each.submit(judge.fixed, candidate, **options) for each in (warm, other) * 2]
    assert all(future.result().accepted for future in futures)
    calls = [tuple(map(int, line.split())) for line in log.read_text().splitlines()]
    if device == "cuda":
        # There another's long call may go on, and a timer that waits for it gives up its turn.
        turns = [pid for pid, _ in itertools.groupby(pid for pid, is_timed in calls if is_timed)]
        assert len(set(turns)) == 4 and len(turns) <= 8
        return
    for pid in dict(calls):
        places = [place for place, call in enumerate(calls) if call == (pid, True)]
        # One inspected call comes after the timed ones.
        assert {caller for caller, _ in calls[places[0] : places[-2]]} == {pid}


def test_waiting_for_a_turn_is_not_charged_to_the_deadline(judge, warm, device, wait_until):
    holding = judge.folder / "holding"
    holder = judge.candidate(
        f"""
        self.calls += 1
        if is_timed(x, self.calls) and not os.path.exists({str(holding)!r}):
            open({str(holding)!r}, "w")
            time.sleep(3)
        {RIGHT}
        """,
        init="self.calls = 0",
        top=IS_TIMED,
    )
    options = {"device": device, "policy": "kernelbench"}
    held = warm.submit(judge.fixed, holder, **options)
    wait_until(holding.exists)
    verdict = warm.check(judge.fixed, judge.fixed, timeout=2, allow_pytorch=True, **options)
    assert verdict.accepted
    assert verdict.elapsed_s > 2
    assert held.result().accepted


def test_verdicts_leave_no_files_open(judge, warm, wait_until):
    def open_files():
        return len(os.listdir(f"/proc/{warm.pid}/fd"))

    candidates = [judge.examples / "mean_cuda.py", judge.candidate("os._exit(1)")]
    warm.check(judge.fixed, candidates[0], device="cpu")
    time.sleep(0.5)  # for the next workers to start
    before = open_files()
    for candidate in candidates * 6:
        warm.check(judge.fixed, candidate, device="cpu")
    wait_until(lambda: open_files() <= before)


def test_mistakes_are_verdicts_or_exceptions_as_with_check(judge, warm, monkeypatch):
    assert warm.check(judge.fixed, judge.fixed, precision="fp8").findings[0]["code"] == "usage"
    assert warm.check(judge.fixed, "--absent.py").findings[0]["code"] == "unreadable_file"
    with pytest.raises(TypeError, match="sead"):
        warm.submit(judge.fixed, judge.fixed, sead=1)
    with pytest.raises(ValueError, match="jobs"):
        warpjudge.Judge(jobs=0)
    monkeypatch.chdir(judge.folder)
    assert warm.check(judge.fixed, judge.candidate("return x").name, **QUICK).status == "wrong"


def test_an_exception_in_the_block_abandons_the_queue(judge, wait_until):
    log = judge.folder / "candidates"
    endless = judge.candidate("while True: pass", top=noting_pid(log))
    with pytest.raises(KeyboardInterrupt), warpjudge.Judge(jobs=1) as warm:
        futures = [warm.submit(judge.fixed, endless, device="cpu") for _ in range(2)]
        wait_until(lambda: log.exists() and log.read_text())
        raise KeyboardInterrupt
    assert all("without a verdict" in str(future.exception()) for future in futures)
    assert not Path("/proc", log.read_text().strip()).exists()
    with pytest.raises(RuntimeError, match="closed"):
        warm.check(judge.fixed, endless)
    warm.close()


def test_watch_follows_saves_of_files_that_the_candidate_reads(judge):
    scale = judge.folder / "scale.txt"
    top = "SCALE = float(open('scale.txt').read())"
    candidate = judge.candidate("return x.mean(0) * SCALE", top=top)
    command = [judge.command, "check", judge.fixed, candidate, "--watch", "--json"]
    command += ["--device=cpu", "--allow-pytorch"]
    with subprocess.Popen(command, cwd=judge.folder, stdout=subprocess.PIPE) as process:
        statuses = (json.loads(line)["status"] for line in process.stdout)
        try:
            assert next(statuses) == "crashed"
            scale.write_text("2")
            assert next(statuses) == "wrong"
            judge.file("scale.tmp", "1").rename(scale)
            assert next(statuses) == "accepted"
            judge.candidate("return (")
            assert next(statuses) == "build_failed"
        finally:
            process.send_signal(signal.SIGINT)
        assert list(statuses) == []
    assert process.returncode == -signal.SIGINT


def test_watch_leaves_out_the_library_that_it_built(judge):
    files = [
        judge.file(name, source.read_text())
        for name, source in [("p.py", judge.fixed), ("c.py", judge.examples / "mean_cpu.py")]
    ]
    command = [judge.command, "check", *files, "--watch", "--device=cpu", "--no-timing"]
    with subprocess.Popen(command, cwd=judge.folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            said = next(line for line in process.stdout if line.startswith("Watching"))
        finally:
            process.send_signal(signal.SIGINT)
    assert said.startswith("Watching 2 files")


def test_a_small_timing_budget_ends_after_the_fewest_checked_blocks(judge, warm):
    timing = warm.check(judge.fixed, judge.fixed, timing_budget=1e-6, **QUICK).timing
    assert 3 <= len(timing["candidate"]["call_blocks_us"]) <= 30  # fewer on a stalling machine
    assert timing["checked_calls"] >= 1


def test_the_oracle_is_kept_under_tf32_too(judge, monkeypatch):
    monkeypatch.setenv("WARPJUDGE_LOG", str(judge.folder / "log"))
    problem = judge.problem("return x @ x.mT")
    options = {"device": "cpu", "precision": "tf32", "allow_pytorch": True, "no_timing": True}
    with warpjudge.Judge(jobs=1) as warm:
        verdicts = [warm.check(problem, problem, **options) for _ in range(2)]
    assert [verdict.status for verdict in verdicts] == ["accepted"] * 2
    log = (judge.folder / "log").read_text()
    assert log.count("stage start took") == 2
    assert log.count("ask the oracle: seal") == verdicts[0].sandbox["enabled"]


def test_verdicts_of_one_seed_share_the_references_outputs(judge, device, tmp_path, monkeypatch):
    monkeypatch.setenv("WARPJUDGE_TIMELINE", str(timeline := tmp_path / "timeline.json"))
    init = "self.scale = nn.Parameter(torch.ones(48))"
    problem = judge.problem("time.sleep(0.005); return {'y': x.relu() * self.scale}, 2", init=init)
    kernels = ["x.clamp(min=0) * self.scale", "x.clamp(0, 9) * self.scale", "x.clamp(min=0)"]
    files = [
        judge.candidate(f"return {{'y': {kernel}}}, 2", init=init).rename(tmp_path / f"{at}.py")
        for at, kernel in enumerate([kernels[0], *kernels])
    ]
    options = QUICK | {"device": device, "no_timing": True, "seed": 5}
    with warpjudge.Judge(jobs=1) as one:
        together = [one.submit(problem, file, **options) for file in files]
        together = [verdict.result() for verdict in together]
        assert "take_expected" in timeline.read_text()
        alone = [one.check(problem, file, **options) for file in files[1:]]
    assert [verdict.status for verdict in together] == ["accepted"] * 2 + ["wrong"] * 2
    for shared, own in zip(together[1:], alone, strict=True):
        assert (shared.findings, shared.correctness) == (own.findings, own.correctness)


def test_a_reference_that_remembers_its_inputs_makes_every_call_itself(judge, warm):
    forward = "self.most = max(self.most, float(x.abs().max())); return x / self.most"
    problem = judge.problem(f"time.sleep(0.003); {forward}", init="self.most = 0")
    candidate = judge.candidate(forward, init="self.most = 0")
    options = QUICK | {"no_timing": True, "seed": 1}
    verdicts = [warm.submit(problem, candidate, **options) for _ in range(5)]
    assert [verdict.result().status for verdict in verdicts] == ["accepted"] * 5
