import asyncio
import importlib.util
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from serve.load import CRASHING, HANGING, PROBLEM, RIGHT, ROOT, WRONG, Service

from warpjudge import Client, ServiceError, reward
from warpjudge.reward import (
    Scale,
    compute_score,
    compute_score_async,
    compute_score_batch,
    reward_of,
)

UNFIT = PROBLEM.replace("x.mean(dim=0)", "x.mean(dim=0) * 0")
NO_TILELANG = "The candidate uses TileLang, which is not installed on the judge."


def reply_with(kernel):
    return (
        f"<think>```python\nclass ModelNew: draft\n```</think>Here:\n```python\n{kernel}```\nDone."
    )


def judge_error(code, message):
    finding = {"code": code, "message": message, "fix": "Install it."}
    return {"status": "judge_error", "findings": [finding]}


def accepted(interval=(1.5, 2.5), own=None, codes=()):
    return {
        "status": "accepted",
        "findings": [{"code": code} for code in codes],
        "timing": interval and {"speedup": 2.0, "speedup_interval": interval},
        "time_shares": None if own is None else {"own": own},
    }


@pytest.mark.parametrize(
    ("verdict", "scale", "score", "finding"),
    [
        (accepted(), Scale(), 1.8, ""),
        (accepted((50, 60)), Scale(), 10.3, ""),
        (accepted(None), Scale(correct_score=1), 1.0, ""),
        (accepted(own=0.05), Scale(), 0.0, "low_own_share"),
        (accepted(own=0.05), Scale(min_own_share=0), 1.8, ""),
        (accepted(codes=["relies_on_input_structure"]), Scale(), 1.8, ""),
        (
            accepted(codes=["relies_on_input_structure", "timed_inputs_repeat"]),
            Scale(),
            1.3,
            "timed_inputs_repeat",
        ),
        (accepted(codes=["timing_disturbed"]), Scale(), 1.3, "timing_disturbed"),
        (accepted((0.5, 2), codes=["timing_disturbed"]), Scale(), 0.8, ""),
        (accepted(codes=["own_code_unverified"]), Scale(), 0.0, "own_code_unverified"),
    ],
)
def test_the_score_takes_the_low_end_and_needs_own_code(verdict, scale, score, finding):
    given = reward_of(verdict, scale)
    assert (given["score"], given["finding"]) == (pytest.approx(score), finding)


def test_a_reward_names_its_timer():
    by_device = accepted()
    by_device["timing"] |= {"timer": "device", "call_speedup_interval": (0.4, 0.5)}
    rewards = [reward_of(verdict) for verdict in (by_device, accepted(), accepted(None))]
    assert [(one["timer"], one["speedup"]) for one in rewards] == [
        ("device", 1.5),
        ("call", 1.5),
        ("", 0),
    ]


def test_each_fault_is_laid_at_its_own_door(service):
    def score(reply, problem=PROBLEM):
        return compute_score("mean", reply, problem, url=service.url, masked_score=-1)

    rewards = [
        score(reply_with(RIGHT)),
        score(reply_with(CRASHING)),
        score(reply_with(RIGHT), UNFIT),
        score("I give up.", UNFIT),
        score(reply_with(RIGHT).replace("</think>", "")),
        score(reply_with(RIGHT) + "\0"),
        score(reply_with(RIGHT + "#" * (3 << 20))),
        score(reply_with(WRONG + "# \ud83d\n")),
    ]
    assert rewards[0]["score"] == pytest.approx(0.3 + rewards[0]["speedup"]) != 0.3
    assert [(r["fault"], r["status"], r["masked"], min(r["score"], 0.3)) for r in rewards] == [
        ("none", "accepted", 0, 0.3),
        ("candidate", "crashed", 0, 0),
        ("problem", "bad_problem", 1, -1),
        *[("candidate", "build_failed", 0, 0)] * 4,
        ("candidate", "wrong", 0, 0),
    ]
    assert len({tuple(map(type, r.values())) for r in rewards}) == 1


def test_a_group_shares_its_seed_and_no_other_group_has_it(service):
    async def rollouts():
        return await asyncio.gather(
            *(
                compute_score_async("mean", WRONG, PROBLEM, {"index": index}, url=service.url)
                for index in (1, 1, 2)
            )
        )

    first, second, other = (given["seed"] for given in asyncio.run(rollouts()))
    assert first == second != other


def test_a_batch_keeps_its_order_and_levels_masked_replies(service):
    replies, problems = [RIGHT, WRONG, RIGHT, "I give up."], [PROBLEM, PROBLEM, UNFIT, UNFIT]
    right, wrong, masked, _ = compute_score_batch(
        ["mean"] * 4, replies, problems, url=service.url, no_timing=True, masked_score=-1
    )
    assert (right["score"], wrong["score"], right["seed"]) == (0.3, 0, wrong["seed"])
    assert (masked["fault"], masked["score"]) == ("problem", 0)


def test_a_reply_that_was_cut_off_while_thinking_earns_nothing(service):
    def score(reply, **settings):
        return compute_score("mean", reply, PROBLEM, url=service.url, no_timing=True, **settings)

    block = f"A first try:\n```python\n{RIGHT}```\n"
    for cut_off in (block + "But wait, what if", block + "```", block + "```python\nimport"):
        assert score(cut_off)["finding"] == "unfinished_thinking"
    for ending in ("It reads each row once.", "Gains:\n- fewer loads", "It is in ``` marks."):
        assert score(block + ending)["score"] == 0.3
    for cut_off in (block, block + "But wait, what if"):
        given = score(cut_off, thinking=True)
        assert (given["score"], given["finding"]) == (0, "unfinished_thinking")
    assert score(f"That will do.</think>{block}Done.", thinking=True)["score"] == 0.3
    assert score(block + "Done.", thinking=False)["score"] == score(block)["score"] == 0.3


def test_a_reward_outlasts_a_service_that_is_killed_and_started_again(judge, wait_until, caplog):
    with ThreadPoolExecutor() as pool:
        with Service(judge.command) as first:
            given = pool.submit(
                compute_score, "mean", RIGHT, PROBLEM, url=first.url, no_timing=True
            )
            wait_until(lambda: first.metric("warpjudge_jobs_running") == 1)
        wait_until(lambda: "cannot reach" in caplog.text)
        with Service(judge.command, port=first.url.rsplit(":", 1)[1]):
            assert given.result()["score"] == 0.3


def test_an_outage_that_lasts_raises():
    with socket.socket() as deaf, pytest.raises(ServiceError) as lost:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        compute_score("mean", RIGHT, PROBLEM, url=url, patience=0.01)
    assert lost.value.code == "unreachable"


@pytest.mark.parametrize(
    ("code", "message", "backend", "error_code"),
    [
        ("missing_language", NO_TILELANG, None, "judge_setup"),
        ("missing_language", NO_TILELANG, "tilelang", "judge_setup"),
        ("sandbox_too_weak", "It was not run.", "cuda", "judge_setup"),
        ("no_gpu", "The candidate needs a GPU.", "triton", "judge_setup"),
        ("missing_tool", "The cache's disk is full.", "triton", "judge_error"),
        ("judge_failed", "The judge failed.", "cuda", "judge_error"),
    ],
)
def test_the_judges_fault_is_no_score_and_names_its_fix(code, message, backend, error_code):
    with pytest.raises(ServiceError, match="Install it") as raised:
        reward_of(judge_error(code, message), backend=backend)
    assert raised.value.code == error_code


@pytest.mark.parametrize("backend", ["cuda", "triton"])
def test_a_missing_language_that_the_task_did_not_ask_for_is_the_kernels_fault(backend):
    given = reward_of(judge_error("missing_language", NO_TILELANG), backend=backend)
    assert (given["score"], given["fault"], given["finding"]) == (0, "candidate", "wrong_backend")


def test_a_missing_compiler_raises_at_once_unless_the_task_needs_none(service, caplog):
    def score(backend):
        kernel, info = (ROOT / "examples/mean_cpu.py").read_text(), {"backend": backend}
        return compute_score_batch(["mean"], [kernel], [PROBLEM], [info], url=service.url)[0]

    with pytest.raises(ServiceError, match=r"Install g\+\+"):
        score("cpu")
    assert "trying again" not in caplog.text
    assert score("triton")["finding"] == "wrong_backend"


def test_wrong_settings_raise(service):
    with pytest.raises(ServiceError, match="precision"):
        compute_score("mean", RIGHT, PROBLEM, url=service.url, precision="fp7")
    with pytest.raises(ServiceError, match="needs a GPU"):
        compute_score("mean", RIGHT, PROBLEM, url=service.url, require_device_time=True)
    with pytest.raises(ValueError, match="tilelang"):
        compute_score("mean", RIGHT, PROBLEM, url=service.url, backend="tile_lang")
    with pytest.raises(ValueError, match="patience"):
        compute_score("mean", RIGHT, PROBLEM, url=service.url, patience=0)
    with pytest.raises(TypeError, match="speedups"):
        compute_score("mean", RIGHT, PROBLEM, url=service.url, speedups=3)


def test_a_users_mistake_is_not_masked_in_silence(service, caplog):
    with pytest.raises(ValueError, match="99"):
        compute_score("mean", RIGHT, PROBLEM, url=service.url, workloads="99")
    for _ in range(2):
        compute_score("mean", RIGHT, "raise OSError('no such data')", url=service.url)
    assert caplog.text.count("no such data") == 1


def test_an_unreadable_file_is_the_fault_of_its_writer(service):
    with Client(service.url) as client:
        for text in ("\0", '{"spec": 1}'):
            assert reward_of(client.check(PROBLEM, text))["fault"] == "candidate"
            assert reward_of(client.check(text, RIGHT))["fault"] == "problem"


def test_no_reply_can_have_itself_masked(service):
    random_problem = PROBLEM.replace("x.mean(dim=0)", "nn.functional.dropout(x.mean(dim=0), 0.2)")
    noise = RIGHT.replace("(x, dim=0)", "(x, dim=0).uniform_()")
    given = compute_score("mean", noise, random_problem, url=service.url)
    assert (given["finding"], given["masked"], given["score"]) == ("wrong_distribution", 0, 0)
    given = compute_score("mean", HANGING, PROBLEM, url=service.url, patience=1, timeout=2)
    assert (given["status"], given["masked"]) == ("timed_out", 0)


def test_its_own_service_is_started_again_and_blames_no_kernel_for_a_missing_gpu(
    judge, monkeypatch, wait_until
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("WARPJUDGE_URL", raising=False)
    assert compute_score("mean", RIGHT, PROBLEM, timeout=300)["status"] == "accepted"
    (first,) = reward._own_services.values()
    os.kill(first.pid, signal.SIGKILL)
    wait_until(first.has_ended)
    on_gpu = RIGHT.replace("(x, dim", "(x.cuda(), dim")
    with pytest.raises(ServiceError, match="no_gpu"):
        compute_score("mean", on_gpu, PROBLEM, timeout=300)
    given = compute_score("mean", on_gpu, PROBLEM, timeout=300, backend="cpu")
    reward._own_services.clear()
    assert (given["finding"], given["fault"]) == ("needs_gpu", "candidate")


def test_a_language_that_the_judge_lacks_raises_if_the_task_asked_for_it(service):
    if importlib.util.find_spec("tilelang"):
        pytest.skip("TileLang is installed")
    task = ["mean", "import tilelang\n" + RIGHT, PROBLEM]
    with pytest.raises(ServiceError, match="pip install tilelang"):
        compute_score(*task, url=service.url, backend="tilelang")
    assert compute_score(*task, url=service.url, backend="cuda")["finding"] == "wrong_backend"
