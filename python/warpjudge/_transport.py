"""One HTTP exchange at a time, blocking or with asyncio, behind one interface.

Each exchange has a connection of its own. So threads and forked processes share nothing, and
closing the connection tells the service that nobody waits any more.
"""

from __future__ import annotations

import asyncio
import contextlib
import http.client
import io
import socket
import ssl
import time
import urllib.parse
from typing import Any, NamedTuple, Protocol, cast


class Response(NamedTuple):
    status: int
    retry_after: str | None
    body: bytes


class Endpoint:
    """Where the service is, and how a request to it is written."""

    def __init__(self, url: str, token: str | None) -> None:
        parts = urllib.parse.urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError(f"the URL must look like http://HOST:PORT, not {url!r}")
        if token and not (token.isascii() and token.isprintable()):
            raise ValueError("the token must be printable ASCII, on one line")
        self.url = url
        self.tls = ssl.create_default_context() if parts.scheme == "https" else None
        self.host = parts.hostname
        self.port = parts.port or (443 if self.tls else 80)
        self._prefix = parts.path.rstrip("/")
        self._headers = f"Host: {parts.netloc}\r\nConnection: close\r\n"
        self._headers += "Content-Type: application/json\r\n"
        if token:
            self._headers += f"Authorization: Bearer {token}\r\n"

    def request(self, method: str, target: str, body: bytes) -> bytes:
        head = f"{method} {self._prefix}{target} HTTP/1.1\r\n{self._headers}"
        return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


class Transport(Protocol):
    async def exchange(self, endpoint: Endpoint, request: bytes, timeout_s: float) -> Response:
        """Raises OSError or HTTPException unless a whole response comes."""

    async def sleep(self, seconds: float) -> None: ...


class Blocking:
    """Its coroutines never suspend, so they need no event loop."""

    async def exchange(self, endpoint: Endpoint, request: bytes, timeout_s: float) -> Response:
        with contextlib.ExitStack() as stack:
            address = (endpoint.host, endpoint.port)
            connection = stack.enter_context(socket.create_connection(address, timeout_s))
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if endpoint.tls:
                secured = endpoint.tls.wrap_socket(connection, server_hostname=endpoint.host)
                connection = stack.enter_context(secured)
            connection.sendall(request)
            return _read_response(connection)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Asynchronous:
    async def exchange(self, endpoint: Endpoint, request: bytes, timeout_s: float) -> Response:
        try:
            received = await asyncio.wait_for(self._send_and_receive(endpoint, request), timeout_s)
        except asyncio.TimeoutError:  # which is no OSError before Python 3.11
            raise TimeoutError("timed out") from None
        return _read_response(cast(socket.socket, _Received(received)))

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    @staticmethod
    async def _send_and_receive(endpoint: Endpoint, request: bytes) -> bytes:
        reader, writer = await asyncio.open_connection(
            endpoint.host, endpoint.port, ssl=endpoint.tls
        )
        try:
            writer.write(request)
            return await reader.read()
        finally:
            writer.transport.abort()


class _Received(NamedTuple):
    """As much of a socket as http.client needs to parse what was read from one."""

    data: bytes

    def makefile(self, *_: Any) -> io.BytesIO:
        return io.BytesIO(self.data)


def _read_response(connection: socket.socket) -> Response:
    with http.client.HTTPResponse(connection) as response:
        response.begin()
        return Response(response.status, response.getheader("Retry-After"), response.read())
