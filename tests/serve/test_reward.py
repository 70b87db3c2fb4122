import asyncio
import os
import signal
import socket

import pytest
from serve.load import CRASHING, HANGING, PROBLEM, RIGHT, ROOT, WRONG

from warpjudge import ServiceError, _session, reward
from warpjudge.reward import (
    Scale,
    compute_score,
    compute_score_async,
    compute_score_batch,
    reward_of,
)

UNFIT = PROBLEM.replace("x.mean(dim=0)", "x.mean(dim=0) * 0")


def reply_with(kernel):
    return (
        f"<think>```python\nclass ModelNew: draft\n```</think>Here:\n```python\n{kernel}```\nDone."
    )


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
        (accepted(codes=["own_code_unverified"]), Scale(), 0.0, "own_code_unverified"),
    ],
)
def test_the_score_takes_the_low_end_and_needs_own_code(verdict, scale, score, finding):
    given = reward_of(verdict, scale)
    assert (given["score"], given["finding"]) == (pytest.approx(score), finding)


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


def test_a_masked_reply_gets_its_groups_mean(service):
    needs_a_compiler = (ROOT / "examples/mean_cpu.py").read_text()
    replies = [RIGHT, WRONG, needs_a_compiler]
    right, wrong, masked = compute_score_batch(
        ["mean"] * 3, replies, [PROBLEM] * 3, url=service.url, no_timing=True
    )
    assert (right["score"], wrong["score"], right["seed"]) == (0.3, 0, wrong["seed"])
    assert (masked["fault"], masked["score"]) == ("judge", 0.15)


def test_a_lost_service_masks_but_wrong_settings_raise(service, monkeypatch):
    monkeypatch.setattr(_session, "_RECONNECT_DELAYS_S", ())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        given = compute_score("mean", RIGHT, PROBLEM, url=url)
    assert (given["fault"], given["finding"], given["masked"]) == ("judge", "unreachable", 1)
    with pytest.raises(ServiceError, match="precision"):
        compute_score("mean", RIGHT, PROBLEM, url=service.url, precision="fp7")
    with pytest.raises(ServiceError, match="needs a GPU"):
        compute_score("mean", RIGHT, PROBLEM, url=service.url, require_device_time=True)
    with pytest.raises(ValueError, match="patience"):
        compute_score("mean", RIGHT, PROBLEM, url=service.url, patience=0)
    with pytest.raises(TypeError, match="speedups"):
        compute_score("mean", RIGHT, PROBLEM, url=service.url, speedups=3)


def test_no_reply_can_have_itself_masked(service):
    random_problem = PROBLEM.replace("x.mean(dim=0)", "nn.functional.dropout(x.mean(dim=0), 0.2)")
    noise = RIGHT.replace("(x, dim=0)", "(x, dim=0).uniform_()")
    given = compute_score("mean", noise, random_problem, url=service.url)
    assert (given["finding"], given["masked"], given["score"]) == ("random_reference", 0, 0)
    given = compute_score("mean", HANGING, PROBLEM, url=service.url, patience=1, timeout=2)
    assert (given["status"], given["masked"]) == ("timed_out", 0)


def test_its_own_service_is_started_again_and_excuses_no_call_for_a_gpu(
    judge, monkeypatch, wait_until
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.delenv("WARPJUDGE_URL", raising=False)
    assert compute_score("mean", RIGHT, PROBLEM, timeout=300)["status"] == "accepted"
    (first,) = reward._own_services.values()
    os.kill(first.pid, signal.SIGKILL)
    wait_until(first.has_ended)
    given = compute_score("mean", RIGHT.replace("(x, dim", "(x.cuda(), dim"), PROBLEM, timeout=300)
    reward._own_services.clear()
    assert (given["finding"], given["fault"]) == ("needs_gpu", "candidate")
