"""A service under mixed load, with every answer checked. bench/service_load.py runs it large."""

import contextlib
import hashlib
import http.client
import json
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PROBLEM = (ROOT / "problems/rank_mean_fixed.py").read_text()
RIGHT = (ROOT / "examples/mean_vrank.py").read_text()
WRONG = RIGHT.replace("vrank.mean", "vrank.sum")
CRASHING = RIGHT.replace("return vrank.mean(x, dim=0)", "__import__('ctypes').string_at(0)")
HANGING = RIGHT.replace("return vrank.mean(x, dim=0)", "while True: pass")
HANG_TIMEOUT_S = 2


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    @property
    def refusal(self):
        return self.status, self.json["error"]["code"]


class Service(contextlib.AbstractContextManager):
    """`warpjudge serve` on a free port of loopback, and plain HTTP to it."""

    def __init__(self, command, *options, env=None, port=0, device="cpu"):
        self.process = subprocess.Popen(
            [command, "serve", f"--port={port}", f"--device={device}", *options],
            env=os.environ | (env or {}),
            stdout=subprocess.PIPE,
            text=True,
        )
        self.url = self.process.stdout.readline().split()[-1]

    def __exit__(self, *_):
        with self.process:
            self.process.kill()

    def connect(self):
        return http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=900)

    def ask(self, method, path, body=None, **headers):
        if body is not None:
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            headers.setdefault("Content-Type", "application/json")
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())

    def metric(self, name):
        """The sum over its labels."""
        samples = (line.rsplit(" ", 1) for line in self.ask("GET", "/metrics").text.splitlines())
        return sum(float(value) for key, value in samples if key.split("{")[0] == name)


def request_for(kernel, **options):
    return {"problem_code": PROBLEM, "kernel_code": kernel, "options": options}


def mixed_cases(count, seed):
    """Pairs of a body and its right answer. A fifth crash, hang or are malformed."""
    faults = [
        (request_for(CRASHING), "crashed"),
        (request_for(HANGING, timeout=HANG_TIMEOUT_S), "timed_out"),
        (b'{"kernel_code": "cut of', 400),
        (request_for("def broken(:"), "build_failed"),
        (request_for(RIGHT, trials="many"), 400),
    ]
    sound = [(request_for(RIGHT), "accepted")] * 3 + [(request_for(WRONG), "wrong")]
    cases = [faults[n % len(faults)] for n in range(count // 5)]
    cases += [sound[n % len(sound)] for n in range(count - len(cases))]
    random.Random(seed).shuffle(cases)
    return cases


def send_case(service, number, case):
    """Asserts that the answer is the right one, and this request's own. For a verdict, gives the
    seconds of the round trip that went neither into it nor into waiting for its turn."""
    body, expected = case
    if isinstance(body, dict):
        kernel = f"{body['kernel_code']}\n# request {number}\n"
        body = body | {"kernel_code": kernel, "options": body["options"] | {"seed": number}}
    start = time.perf_counter()
    reply = service.ask("POST", "/v1/verdicts", body)
    round_trip_s = time.perf_counter() - start
    if expected == 400:
        assert reply.refusal == (400, "bad_request")
        return None
    job = reply.json
    verdict = job["result"]
    assert (reply.status, verdict["status"]) == (200, expected), verdict["findings"]
    assert verdict["seed"] == number
    assert verdict["candidate"]["sha256"] == hashlib.sha256(kernel.encode()).hexdigest()
    return round_trip_s - job["queued_s"] - verdict["elapsed_s"]


def send_all(service, cases, clients):
    """Gives the seconds that the service added to each verdict."""
    jobs_before = service.metric("warpjudge_jobs_total")
    with ThreadPoolExecutor(clients) as pool:
        added_s = list(pool.map(lambda entry: send_case(service, *entry), enumerate(cases)))
    added_s = [seconds for seconds in added_s if seconds is not None]
    assert service.metric("warpjudge_jobs_total") - jobs_before == len(added_s)
    return added_s
