"""One request to `warpjudge serve`, with its retries and its errors."""

from __future__ import annotations

import functools
import json
import random
import ssl
import time
from typing import Any

import anyio
import httpx

Json = dict[str, Any]

LONGEST_WAIT_S = 25  # Proxies cut a connection that is silent for much longer.
_FIRST_CONTACT_S = 2.5  # A wrong URL should not take long to show.
_LONGEST_PAUSE_S = 1.0
_PROXY_WITHOUT_SERVICE = (502, 503, 504)

_jitter = random.SystemRandom()  # It leaves the caller's seeded generator alone.
_tls_context = functools.cache(ssl.create_default_context)  # Loading certificates is slow.


class ServiceError(RuntimeError):
    """There is no result. `status` is the HTTP status, if one came.

    `code` is the service's own, or "unreachable", "cancelled", "too_large" or "http". From a reward
    it can also be "judge_error", or "judge_setup" for a fault that waiting cannot mend.
    """

    def __init__(self, message: str, code: str = "http", status: int | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.status = status


class Endpoint:
    def __init__(self, url: str, token: str | None, outage_s: float = _FIRST_CONTACT_S) -> None:
        """A service that has been reached once may be away for `outage_s` seconds."""
        parts = httpx.URL(url)
        if parts.scheme not in ("http", "https") or not parts.host or parts.userinfo:
            raise ValueError(f"the URL must look like http://HOST:PORT, not {url!r}")
        if token and not (token.isascii() and token.isprintable()):
            raise ValueError("the token must be printable ASCII, on one line")
        self.url = url
        self._outage_s = outage_s
        self._was_reached = False
        self._headers = {"Content-Type": "application/json"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    async def ask(
        self, method: str, target: str, body: Json | None = None, key: str | None = None
    ) -> Json:
        """Waits while the service is full, shutting down or away, and raises ServiceError.

        A request that starts a job needs a `key`, so that sending it again starts no other.
        """
        # Lone surrogates, which a tokenizer can leave, would make the body invalid.
        text = "" if body is None else json.dumps(body, ensure_ascii=False)
        headers = self._headers | ({"Idempotency-Key": key} if key else {})
        away_since, pause_s = None, 0.1
        while True:
            try:
                response = await self._send(method, target, headers, text.encode(errors="replace"))
                return self._parse(response)
            except ServiceError as error:
                if error.status == 429 or error.code == "draining":
                    away_since = None
                    asked = response.headers.get("Retry-After", "")
                    pause_s = int(asked) if asked.isdecimal() else 1
                else:
                    away_since = away_since or time.monotonic()
                    if not _is_outage(error) or time.monotonic() - away_since > self._allowance_s():
                        raise
                    pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)
            await anyio.sleep(pause_s * _jitter.uniform(1, 1.5))

    async def ask_once(self, method: str, target: str) -> Json:
        return self._parse(await self._send(method, target, self._headers, b""))

    def _allowance_s(self) -> float:
        return self._outage_s if self._was_reached else min(self._outage_s, _FIRST_CONTACT_S)

    async def _send(
        self, method: str, target: str, headers: dict[str, str], content: bytes
    ) -> httpx.Response:
        # Each request has its own connection, so threads and forked processes share nothing.
        # A proxy from the environment would get the token, and cannot reach our loopback.
        client = httpx.AsyncClient(
            base_url=self.url,
            headers=headers,
            timeout=LONGEST_WAIT_S + 30,
            verify=_tls_context(),
            trust_env=False,
        )
        try:
            async with client:
                response = await client.request(method, target, content=content)
        except httpx.RequestError as error:
            # Only a service that has taken the connection can drop it.
            self._was_reached |= isinstance(error, httpx.ReadError | httpx.RemoteProtocolError)
            message = f"cannot reach warpjudge at {self.url}: {error!r}"
            raise ServiceError(message, "unreachable") from error
        self._was_reached = True
        return response

    def _parse(self, response: httpx.Response) -> Json:
        status = response.status_code
        try:
            answer = response.json()
        except ValueError:
            answer = None
        if isinstance(answer, dict) and answer.get("schema") == 1:
            if error := answer.get("error"):
                raise ServiceError(error["message"], error["code"], status)
            return answer
        if status == 413:
            raise ServiceError("the request is above the service's --max-body", "too_large", status)
        raise ServiceError(f"{self.url} answered {status} {response.text[:200]!r}", "http", status)


def _is_outage(error: ServiceError) -> bool:
    return error.code == "unreachable" or (
        error.code == "http" and error.status in _PROXY_WITHOUT_SERVICE
    )
