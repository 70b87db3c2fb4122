"""Clients at work while their service is killed. bench/service_survival.py runs it large."""

import collections
import contextlib
import hashlib
import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

from serve.load import PROBLEM, RIGHT, WRONG, Service

import warpjudge

GROUP_SIZE = 4


def judge_through_kills(command, state, jobs, kills, clients):
    """Asserts that each job has one result, which is its own, and that each group has one seed.
    Gives the number of jobs that a kill interrupted."""
    options = (f"--state={state}", "--trials=1")
    with contextlib.ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(clients))
        service = stack.enter_context(Service(command, *options))
        client = warpjudge.Client(service.url, outage=60)
        client.health()
        order = random.Random(0).sample(range(jobs), jobs)  # so that groups span the kills
        calls = [pool.submit(_judge_one, client, number) for number in order]
        for kill in range(1, kills + 1):
            while sum(call.done() for call in calls) < jobs * kill // (kills + 1):
                time.sleep(0.01)
            service.process.kill()
            port = service.url.rsplit(":", 1)[1]
            service = stack.enter_context(Service(command, *options, port=port))
        seeds = collections.defaultdict(set)
        for number, call in zip(order, calls, strict=True):
            job, verdict = call.result()
            seeds[number // GROUP_SIZE].add(verdict.seed)
            assert client.result(job) == verdict
    with contextlib.closing(sqlite3.connect(state / "jobs.sqlite")) as store:
        assert store.execute("SELECT count(*), count(result) FROM jobs").fetchone() == (jobs, jobs)
        (started_again,) = store.execute("SELECT count(*) FROM jobs WHERE starts > 1").fetchone()
    assert {len(group) for group in seeds.values()} == {1}
    assert len(set.union(*seeds.values())) == len(seeds)
    return started_again


def _judge_one(client, number):
    kernel, status = (WRONG, "wrong") if number % 2 else (RIGHT, "accepted")
    kernel += f"\n# job {number}\n"
    job = client.submit(PROBLEM, kernel, group=str(number // GROUP_SIZE), no_timing=True)
    verdict = client.result(job)
    assert verdict.status == status, verdict["findings"]
    assert verdict["candidate"]["sha256"] == hashlib.sha256(kernel.encode()).hexdigest()
    return job, verdict
