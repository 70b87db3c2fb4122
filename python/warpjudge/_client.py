"""Clients of `warpjudge serve`. They take source text, where `Judge` takes files."""

from __future__ import annotations

import contextlib
import functools
import os
import secrets
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

import anyio

from warpjudge import _program
from warpjudge._check import File, RequestOptions, Verdict
from warpjudge._http import LONGEST_WAIT_S, Endpoint, Json, ServiceError
from warpjudge._local_service import LocalService
from warpjudge._tasks import blocking, run_all

if TYPE_CHECKING:
    from typing_extensions import Unpack

_CANCEL_PATIENCE_S = 2
_OUTAGE_S = 300


class ClientOptions(RequestOptions, total=False):
    """The keywords of `Client.check`."""

    baseline: str | Sequence[str] | None  # of "compile" and "tf32"
    baseline_code: Mapping[str, str] | None  # more opponents' sources, by their names
    min_speedup: float | None


class ToolResult(NamedTuple):
    success: bool
    output: str  # what a model reads
    verdict: Verdict | None


class _Connection:
    """What both clients have, and the calls as coroutines."""

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        patience: float | None = None,
        serve: Mapping[str, object] | None = None,
        outage: float = _OUTAGE_S,
    ) -> None:
        """Talks to the service at `url`, with `token` or else $WARPJUDGE_TOKEN.

        Without a URL it starts a service of its own, with the options in `serve`, such as
        `{"jobs": 4, "device": "cpu"}`. A call that takes more than `patience` seconds, queueing
        included, raises TimeoutError. Calls wait `outage` seconds for a service to come back.
        """
        if url is not None and serve:
            raise ValueError("serve is for a client without a URL")
        self._patience_s = patience if patience is None else checked_patience(patience)
        self._closed = False
        self._local: LocalService | None = None
        if url is None:
            self._local = LocalService(serve or {})
            self._endpoint = self._local.endpoint
        else:
            self._endpoint = Endpoint(url, token or os.environ.get("WARPJUDGE_TOKEN"), outage)
        self.url = self._endpoint.url

    @staticmethod
    def source_of(path: File) -> str:
        """A problem or a kernel of any format as the text that the other methods take.

        That is how a folder with `definition.json` or `task.yml` is sent. Raises ValueError if it
        cannot be read.
        """
        command = [_program.PATH, "source", "--", os.fspath(path)]
        done = subprocess.run(command, env=_program.environment(), capture_output=True, check=False)
        if done.returncode != 0:
            said = done.stderr.decode(errors="replace")
            raise ValueError(said.removeprefix("warpjudge: ").strip())
        return done.stdout.decode()

    def _close(self) -> None:
        """Ends a service of its own at once."""
        self._closed = True
        if self._local:
            self._local.close()

    @contextlib.contextmanager
    def _call(self) -> Iterator[Endpoint]:
        if self._closed:
            raise RuntimeError("this client is closed")
        with anyio.move_on_after(self._patience_s) as limit:
            yield self._endpoint
        if limit.cancelled_caught:
            raise TimeoutError(f"warpjudge gave no result within {self._patience_s:g} s")

    async def _check(
        self,
        problem_code: str,
        kernel_code: str,
        *,
        group: str | None = None,
        **options: Unpack[ClientOptions],
    ) -> Verdict:
        """Like `warpjudge.check`. Calls that name the same `group` get the same, fresh seed."""
        body = body_of(options, problem_code=problem_code, kernel_code=kernel_code, group=group)
        with self._call() as service:
            return Verdict(await run_job(service, "/v1/verdicts", body, fresh_key()))

    async def _check_batch(
        self, problem_code: str, kernel_codes: Iterable[str], **options: Unpack[ClientOptions]
    ) -> list[Verdict]:
        """Judges any number of kernels side by side, on one seed, and keeps their order."""
        if isinstance(kernel_codes, str):
            raise TypeError("kernel_codes must be a list of texts, not one text")
        if options.get("seed") is None and options.get("policy") != "kernelbench":
            options["seed"] = fresh_seed()
        checks = [functools.partial(self._check, problem_code, k, **options) for k in kernel_codes]
        with self._call():
            return await run_all(checks)

    async def _submit(
        self,
        problem_code: str,
        kernel_code: str,
        *,
        group: str | None = None,
        **options: Unpack[ClientOptions],
    ) -> str:
        """Queues a check, and gives its job's id."""
        body = body_of(options, problem_code=problem_code, kernel_code=kernel_code, group=group)
        with self._call() as service:
            return str((await service.ask("POST", "/v1/verdicts?wait=0", body, fresh_key()))["id"])

    async def _result(self, job_id: str) -> Verdict:
        """Waits for a submitted check. The job goes on if the wait is given up."""
        with self._call() as service:
            return Verdict(await _result_of(service, {"id": job_id, "state": "queued"}))

    async def _cancel(self, job_id: str) -> bool:
        """False if the job already had its result."""
        with self._call() as service:
            return bool((await service.ask("DELETE", _job_path(job_id)))["state"] == "cancelled")

    async def _call_tool(
        self,
        name: str,
        kernel_code: str | None = None,
        *,
        problem_code: str | None = None,
        previous_kernel_code: str | None = None,
        group: str | None = None,
        **options: Unpack[ClientOptions],
    ) -> ToolResult:
        """Runs one of `tools()`."""
        members = {"kernel_code": kernel_code, "problem_code": problem_code, "group": group}
        body = body_of(options, previous_kernel_code=previous_kernel_code, **members)
        with self._call() as service:
            result = await run_job(service, "/v1/tools/" + quote(name, safe=""), body, fresh_key())
        verdict = result["verdict"] and Verdict(result["verdict"])
        return ToolResult(result["success"], result["output"], verdict)

    async def _tools(self) -> list[Json]:
        """Each tool's `name`, `description` and `parameters`, as a model is to be shown them."""
        with self._call() as service:
            return list((await service.ask("GET", "/v1/tools"))["tools"])

    async def _health(self) -> Json:
        """Unlike the other calls, it does not wait for a service that is away."""
        with self._call() as service:
            return await service.ask_once("GET", "/health")


class Client(_Connection):
    """Any thread may use it, and so may a forked process.

    It waits and tries again while the service is busy or away. A call that is interrupted, or that
    runs out of patience, cancels the jobs that it started.
    """

    check = blocking(_Connection._check)
    check_batch = blocking(_Connection._check_batch)
    submit = blocking(_Connection._submit)
    result = blocking(_Connection._result)
    cancel = blocking(_Connection._cancel)
    call_tool = blocking(_Connection._call_tool)
    tools = blocking(_Connection._tools)
    health = blocking(_Connection._health)
    close = _Connection._close

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Connection):
    """`Client` for asyncio. Cancelling a task cancels the jobs that it started."""

    check = _Connection._check
    check_batch = _Connection._check_batch
    submit = _Connection._submit
    result = _Connection._result
    cancel = _Connection._cancel
    call_tool = _Connection._call_tool
    tools = _Connection._tools
    health = _Connection._health

    async def close(self) -> None:
        await anyio.to_thread.run_sync(self._close)

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def fresh_key() -> str:
    return secrets.token_hex(16)


def fresh_seed() -> int:
    """Below 2^53, like the judge's own."""
    return secrets.randbits(53)


def checked_patience(patience: float) -> float:
    if not patience > 0:
        raise ValueError(f"patience must be a positive number of seconds, not {patience!r}")
    return patience


def body_of(options: ClientOptions, **members: str | None) -> Json:
    if unknown := options.keys() - ClientOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    for name, value in members.items():
        if not isinstance(value, str | None):
            raise TypeError(f"{name} must be text, not {type(value).__name__}")
    given: Json = {name: _as_option(value) for name, value in options.items()}
    body = {**members, "baseline_code": given.pop("baseline_code", None), "options": given}
    return {name: value for name, value in body.items() if value is not None}


def _as_option(value: object) -> object:
    """The service takes a list as the command does, with commas."""
    if isinstance(value, list | tuple):
        return ",".join(map(str, value)) or None
    return dict(value) if isinstance(value, Mapping) else value


async def run_job(service: Endpoint, path: str, body: Json, key: str) -> Json:
    """Gives the job's result, and cancels the job if the wait is given up.

    The key becomes the job's id, so the job can be cancelled before any answer has come.
    """
    try:
        job = await service.ask("POST", f"{path}?wait={LONGEST_WAIT_S}", body, key)
        return await _result_of(service, job)
    except ServiceError:
        raise  # There is no job, or no way to reach it.
    except BaseException:
        with (
            anyio.move_on_after(_CANCEL_PATIENCE_S, shield=True),
            contextlib.suppress(ServiceError),
        ):
            await service.ask("DELETE", _job_path(key))
        raise


async def _result_of(service: Endpoint, job: Json) -> Json:
    while job["state"] in ("queued", "running"):
        job = await service.ask("GET", f"{_job_path(job['id'])}?wait={LONGEST_WAIT_S}")
    if job["state"] != "done":
        raise ServiceError(f"job {job['id']} was cancelled", "cancelled")
    return dict(job["result"])


def _job_path(job_id: str) -> str:
    return "/v1/jobs/" + quote(job_id, safe="")
