"""Clients of `warpjudge serve`. They take source text, where `Judge` takes files."""

from __future__ import annotations

import asyncio
import os
import secrets
from collections.abc import Coroutine, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from warpjudge._check import RequestOptions, Verdict
from warpjudge._local_service import LocalService
from warpjudge._session import Json, Session, ToolResult, checked_patience, complete, request_body
from warpjudge._transport import Asynchronous, Blocking, Endpoint, Transport

if TYPE_CHECKING:
    from typing_extensions import Unpack


def fresh_seed() -> int:
    """Below 2^53, like the judge's own."""
    return secrets.randbits(53)


class _BaseClient:
    _transport: Transport

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        patience: float | None = None,
        serve: Mapping[str, object] | None = None,
    ) -> None:
        """Talks to the service at `url`, with `token` or else $WARPJUDGE_TOKEN.

        Without a URL it starts a service of its own, with the options in `serve`, such as
        `{"jobs": 4, "device": "cpu"}`. A call that takes more than `patience` seconds, queueing
        included, raises TimeoutError.
        """
        if url is not None and serve:
            raise ValueError("serve is for a client without a URL")
        self._patience_s = checked_patience(patience)
        self._closed = False
        self._local: LocalService | None = None
        if url is None:
            self._local = LocalService(serve or {})
            self._endpoint = self._local.endpoint
        else:
            self._endpoint = Endpoint(url, token or os.environ.get("WARPJUDGE_TOKEN"))

    @property
    def url(self) -> str:
        return self._endpoint.url

    def _session(self) -> Session:
        if self._closed:
            raise RuntimeError("this client is closed")
        return Session(self._endpoint, self._transport, self._patience_s)

    def _close(self) -> None:
        self._closed = True
        if self._local:
            self._local.close()

    def _check(
        self, problem: str, kernel: str, group: str | None, options: RequestOptions
    ) -> Coroutine[Any, Any, Verdict]:
        body = request_body(options, problem_code=problem, kernel_code=kernel, group=group)
        return self._session().check(body)

    def _submit(
        self, problem: str, kernel: str, group: str | None, options: RequestOptions
    ) -> Coroutine[Any, Any, str]:
        body = request_body(options, problem_code=problem, kernel_code=kernel, group=group)
        return self._session().submit(body)

    def _check_batch(
        self, problem: str, kernels: Iterable[str], options: RequestOptions
    ) -> Coroutine[Any, Any, list[Verdict]]:
        if isinstance(kernels, str):
            raise TypeError("kernel_codes must be a list of texts, not one text")
        if options.get("seed") is None and options.get("policy") != "kernelbench":
            options["seed"] = fresh_seed()
        bodies = [request_body(options, problem_code=problem, kernel_code=k) for k in kernels]
        return self._session().check_batch(bodies)

    def _call_tool(
        self, name: str, options: RequestOptions, **members: str | None
    ) -> Coroutine[Any, Any, ToolResult]:
        return self._session().call_tool(name, request_body(options, **members))


class Client(_BaseClient):
    """Any thread may use it, and so may a forked process.

    It waits and tries again while the service is busy. A call that is interrupted, or that runs
    out of patience, cancels the jobs that it started.
    """

    _transport = Blocking()

    def check(
        self,
        problem_code: str,
        kernel_code: str,
        *,
        group: str | None = None,
        **options: Unpack[RequestOptions],
    ) -> Verdict:
        """Like `warpjudge.check`. Calls that name the same `group` get the same, fresh seed."""
        return complete(self._check(problem_code, kernel_code, group, options))

    def check_batch(
        self, problem_code: str, kernel_codes: Iterable[str], **options: Unpack[RequestOptions]
    ) -> list[Verdict]:
        """Judges any number of kernels side by side, on one seed, and keeps their order."""
        return complete(self._check_batch(problem_code, kernel_codes, options))

    def submit(
        self,
        problem_code: str,
        kernel_code: str,
        *,
        group: str | None = None,
        **options: Unpack[RequestOptions],
    ) -> str:
        """Queues a check, and gives its job's id."""
        return complete(self._submit(problem_code, kernel_code, group, options))

    def result(self, job_id: str) -> Verdict:
        """Waits for a submitted check. The job goes on if the wait is given up."""
        return complete(self._session().result(job_id))

    def cancel(self, job_id: str) -> bool:
        """False if the job already had its result."""
        return complete(self._session().cancel(job_id))

    def call_tool(
        self,
        name: str,
        kernel_code: str | None = None,
        *,
        problem_code: str | None = None,
        previous_kernel_code: str | None = None,
        group: str | None = None,
        **options: Unpack[RequestOptions],
    ) -> ToolResult:
        """Runs one of `tools()`."""
        members = {"kernel_code": kernel_code, "problem_code": problem_code, "group": group}
        return complete(
            self._call_tool(name, options, previous_kernel_code=previous_kernel_code, **members)
        )

    def tools(self) -> list[Json]:
        """Each tool's `name`, `description` and `parameters`, as a model is to be shown them."""
        return list(complete(self._session().get("/v1/tools"))["tools"])

    def health(self) -> Json:
        return complete(self._session().get("/health"))

    def close(self) -> None:
        """Ends a service of its own at once."""
        self._close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_BaseClient):
    """`Client` for asyncio, with no threads. Cancelling a task cancels the jobs that it started."""

    _transport = Asynchronous()

    async def check(
        self,
        problem_code: str,
        kernel_code: str,
        *,
        group: str | None = None,
        **options: Unpack[RequestOptions],
    ) -> Verdict:
        return await self._check(problem_code, kernel_code, group, options)

    async def check_batch(
        self, problem_code: str, kernel_codes: Iterable[str], **options: Unpack[RequestOptions]
    ) -> list[Verdict]:
        return await self._check_batch(problem_code, kernel_codes, options)

    async def submit(
        self,
        problem_code: str,
        kernel_code: str,
        *,
        group: str | None = None,
        **options: Unpack[RequestOptions],
    ) -> str:
        return await self._submit(problem_code, kernel_code, group, options)

    async def result(self, job_id: str) -> Verdict:
        return await self._session().result(job_id)

    async def cancel(self, job_id: str) -> bool:
        return await self._session().cancel(job_id)

    async def call_tool(
        self,
        name: str,
        kernel_code: str | None = None,
        *,
        problem_code: str | None = None,
        previous_kernel_code: str | None = None,
        group: str | None = None,
        **options: Unpack[RequestOptions],
    ) -> ToolResult:
        members = {"kernel_code": kernel_code, "problem_code": problem_code, "group": group}
        return await self._call_tool(
            name, options, previous_kernel_code=previous_kernel_code, **members
        )

    async def tools(self) -> list[Json]:
        return list((await self._session().get("/v1/tools"))["tools"])

    async def health(self) -> Json:
        return await self._session().get("/health")

    async def close(self) -> None:
        await asyncio.to_thread(self._close)

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
