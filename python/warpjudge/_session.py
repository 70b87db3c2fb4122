"""What a client says to the service. It is written once, as coroutines over either transport."""

from __future__ import annotations

import collections
import contextlib
import http.client
import json
import math
import random
import time
import urllib.parse
from collections.abc import Coroutine, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar, cast

from warpjudge._check import RequestOptions, Verdict
from warpjudge._transport import Endpoint, Response, Transport

Json = dict[str, Any]
_Result = TypeVar("_Result")

_VERDICTS = "/v1/verdicts"

_LONGEST_POLL_S = 25.0  # proxies cut a connection that is silent for much longer
_NETWORK_PATIENCE_S = 30.0
_CANCEL_PATIENCE_S = 2.0
_RECONNECT_DELAYS_S = (0.1, 0.5, 2.0)
_BUSY = (429, 503)

_jitter = random.SystemRandom()  # the caller's seeded generator is left alone


class ServiceError(RuntimeError):
    """There is no result. `code` is the service's, or "unreachable", "cancelled" or "http".

    `status` is the HTTP status, if one came.
    """

    def __init__(self, message: str, code: str = "http", status: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class ToolResult(NamedTuple):
    success: bool
    output: str  # what a model reads
    verdict: Verdict | None


def request_body(options: RequestOptions, **members: str | None) -> Json:
    if unknown := options.keys() - RequestOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    for name, value in members.items():
        if not isinstance(value, str | None):
            raise TypeError(f"{name} must be text, not {type(value).__name__}")
    return {**members, "options": options}


def checked_patience(patience: float | None) -> float | None:
    if patience is not None and not patience > 0:
        raise ValueError(f"patience must be a positive number of seconds, not {patience!r}")
    return patience


def complete(coroutine: Coroutine[Any, Any, _Result]) -> _Result:
    """Runs a coroutine over the blocking transport, which never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as finished:
        return cast(_Result, finished.value)
    raise AssertionError("a blocking transport suspended")


class Session:
    """One call of a client's, which may take `patience_s` in all, or only `until_running`."""

    def __init__(
        self,
        endpoint: Endpoint,
        transport: Transport,
        patience_s: float | None,
        *,
        until_running: bool = False,
    ) -> None:
        self._until_running = until_running
        self._endpoint = endpoint
        self._transport = transport
        self._patience_s = math.inf if patience_s is None else patience_s
        self._deadline = time.monotonic() + self._patience_s

    async def check(self, body: Json) -> Verdict:
        return Verdict(await self._run(_VERDICTS, body))

    async def call_tool(self, name: str, body: Json) -> ToolResult:
        given = {key: value for key, value in body.items() if value is not None}
        result = await self._run("/v1/tools/" + urllib.parse.quote(name, safe=""), given)
        verdict = result["verdict"] and Verdict(result["verdict"])
        return ToolResult(result["success"], result["output"], verdict)

    async def check_batch(self, bodies: Iterable[Json]) -> list[Verdict]:
        """Of any size: while the queue is full, it collects its own oldest job to make room."""
        verdicts: list[Verdict] = []
        started: collections.deque[str] = collections.deque()

        async def collect_oldest() -> None:
            verdicts.append(await self.result(started[0]))
            started.popleft()

        try:
            for body in bodies:
                while (job_id := await self._submit(body, insist=not started)) is None:
                    await collect_oldest()
                started.append(job_id)
            while started:
                await collect_oldest()
        except BaseException:
            await self._abandon(reversed(started))
            raise
        return verdicts

    async def submit(self, body: Json) -> str:
        return str(self._parse(await self._insist("POST", _VERDICTS, body, wait=False))["id"])

    async def result(self, job_id: str) -> Verdict:
        return Verdict(await self._finish({"id": job_id, "state": "queued"}))

    async def cancel(self, job_id: str) -> bool:
        job = self._parse(await self._insist("DELETE", _job_path(job_id)))
        return bool(job["state"] == "cancelled")

    async def get(self, path: str) -> Json:
        response = await self._send("GET", path)
        # A draining service still reports its health.
        draining = response.status == 503 and "status" in _json_of(response)
        return _json_of(response) if draining else self._parse(response)

    async def _submit(self, body: Json, *, insist: bool) -> str | None:
        if insist:
            return await self.submit(body)
        response = await self._send("POST", _VERDICTS, body, wait=False)
        return None if response.status in _BUSY else str(self._parse(response)["id"])

    async def _run(self, path: str, body: Json) -> Json:
        # Until the id comes, it is the closed connection that cancels the job.
        job = self._parse(await self._insist("POST", path, body, wait=True))
        try:
            return await self._finish(job)
        except BaseException:
            await self._abandon([job["id"]])
            raise

    async def _finish(self, job: Json) -> Json:
        while job["state"] in ("queued", "running"):
            if self._until_running and job["state"] == "running":
                self._deadline = math.inf
            job = self._parse(await self._insist("GET", _job_path(job["id"]), wait=True))
        if job["state"] != "done":
            raise ServiceError(f"job {job['id']} was cancelled", "cancelled")
        return dict(job["result"])

    async def _abandon(self, job_ids: Iterable[str]) -> None:
        with contextlib.suppress(OSError, http.client.HTTPException):
            for job_id in job_ids:
                request = self._endpoint.request("DELETE", _job_path(job_id), b"")
                await self._transport.exchange(self._endpoint, request, _CANCEL_PATIENCE_S)

    async def _insist(
        self, method: str, path: str, body: Json | None = None, *, wait: bool | None = None
    ) -> Response:
        while (response := await self._send(method, path, body, wait=wait)).status in _BUSY:
            asked = response.retry_after or ""
            await self._pause((int(asked) if asked.isdecimal() else 1) * _jitter.uniform(1, 1.5))
        return response

    async def _send(
        self, method: str, path: str, body: Json | None = None, *, wait: bool | None = None
    ) -> Response:
        """Tries again if the connection fails. At worst a kernel is judged twice."""
        # Lone surrogates, which a tokenizer can leave, would make the body invalid.
        text = "" if body is None else json.dumps(body, ensure_ascii=False)
        encoded = text.encode(errors="replace")
        delays_s = iter(_RECONNECT_DELAYS_S)
        while True:
            left_s = self._time_left_s()
            wait_s = min(_LONGEST_POLL_S, left_s) if wait else 0
            target = path if wait is None else f"{path}?wait={wait_s:.3f}"
            request = self._endpoint.request(method, target, encoded)
            timeout_s = min(wait_s + _NETWORK_PATIENCE_S, left_s + _CANCEL_PATIENCE_S)
            try:
                return await self._transport.exchange(self._endpoint, request, timeout_s)
            except (OSError, http.client.HTTPException) as error:
                if (delay_s := next(delays_s, None)) is None:
                    message = f"cannot reach warpjudge at {self._endpoint.url}: {error}"
                    raise ServiceError(message, "unreachable") from error
            await self._pause(delay_s)

    async def _pause(self, seconds: float) -> None:
        await self._transport.sleep(min(seconds, self._time_left_s()))

    def _time_left_s(self) -> float:
        if (left_s := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError(f"warpjudge gave no result within {self._patience_s:g} s")
        return left_s

    def _parse(self, response: Response) -> Json:
        status, parsed = response.status, _json_of(response)
        if status in (200, 202) and parsed.get("schema") == 1:
            return parsed
        if parsed.get("schema") == 1 and isinstance(error := parsed.get("error"), Mapping):
            raise ServiceError(error["message"], error["code"], status)
        if status == 413:
            raise ServiceError("the request is above the service's --max-body", "too_large", status)
        answer = f"{status} {response.body[:200]!r}"
        raise ServiceError(f"{self._endpoint.url} answered {answer}", "http", status)


def _job_path(job_id: str) -> str:
    return "/v1/jobs/" + urllib.parse.quote(job_id, safe="")


def _json_of(response: Response) -> Json:
    """Empty unless it is an object."""
    try:
        parsed = json.loads(response.body)
    except ValueError:
        return {}
    return parsed if isinstance(parsed, dict) else {}
