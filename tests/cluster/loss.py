"""Real verdicts while one node is killed and another joins. bench/cluster_loss.py runs it large."""

import collections
import hashlib
import time
from concurrent.futures import ThreadPoolExecutor

from serve.load import CRASHING, RIGHT, WRONG, request_for

CASES = [(RIGHT, "accepted")] * 3 + [(WRONG, "wrong"), (CRASHING, "crashed")]
GROUP_SIZE = 5


def wait_until(condition):
    deadline = time.monotonic() + 3600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def send(service, number):
    kernel, status = CASES[number % len(CASES)]
    kernel += f"\n# job {number}\n"
    body = request_for(kernel, no_timing=True, trials=1) | {"group": str(number // GROUP_SIZE)}
    job = service.ask("POST", "/v1/verdicts", body).json
    verdict = job["result"]
    assert verdict["status"] == status, verdict["findings"]
    assert verdict["candidate"]["sha256"] == hashlib.sha256(kernel.encode()).hexdigest()
    return job


def judge_through_a_loss(service, cluster, victim, count, clients):
    """Asserts that each job has one result, the right one. Gives the statuses' counts, and the node
    that joined."""

    def ended():
        return service.metric("warpjudge_jobs_total") - before

    before = service.metric("warpjudge_jobs_total")
    with ThreadPoolExecutor(clients) as pool:
        sent = [pool.submit(send, service, number) for number in range(count)]
        wait_until(lambda: ended() >= count // 5 or all(job.done() for job in sent))
        # With more clients than places, the victim is never without jobs.
        assert ended() <= count - clients
        victim.kill()
        wait_until(lambda: ended() >= 2 * count // 5 or all(job.done() for job in sent))
        joined = cluster.add()
        jobs = [job.result() for job in sent]
    assert len({job["id"] for job in jobs}) == ended() == count
    for start in range(0, count, GROUP_SIZE):
        assert len({job["result"]["seed"] for job in jobs[start : start + GROUP_SIZE]}) == 1
    return collections.Counter(job["result"]["status"] for job in jobs), joined
