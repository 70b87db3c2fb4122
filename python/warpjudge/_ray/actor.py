"""What Ray runs on a node: a pipe to one `warpjudge node` process."""

import os
import socket
import subprocess
import tempfile
from typing import IO, NamedTuple

import ray

from warpjudge import _program

# A read waits beside a write, and so may those on an earlier process. Ray's threads take less
# time for a call than its coroutines do.
THREADS = 4
CHUNK_BYTES = 1 << 20
QUOTED_ERROR_BYTES = 500


class JudgeEnded(Exception):
    pass


class Running(NamedTuple):
    process: subprocess.Popen[bytes]
    orders: IO[bytes]
    reports: IO[bytes]
    errors: IO[bytes]


class JudgeActor:
    """The process ends with its input, and so with this actor, however that dies."""

    def __init__(self) -> None:
        self._running: Running | None = None

    def locate(self) -> dict[str, str]:
        return {
            "node": ray.get_runtime_context().get_node_id(),
            "host": socket.gethostname(),
            "gpu": ",".join(map(str, ray.get_gpu_ids())),
        }

    def open(self, arguments: list[str]) -> None:
        if self._running:  # it may only have been out of reach, but its jobs have gone elsewhere
            self._running.process.terminate()
        environment = _program.environment()
        environment.pop("RAY_AUTH_TOKEN", None)
        errors = tempfile.TemporaryFile()  # noqa: SIM115
        process = subprocess.Popen(
            [_program.PATH, "node", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
        )
        assert process.stdin and process.stdout
        self._running = Running(process, process.stdin, process.stdout, errors)

    def write(self, lines: bytes) -> None:
        orders = self._opened().orders
        orders.write(lines)
        orders.flush()

    def read(self) -> bytes:
        """Waits until there is something."""
        process, _, reports, errors = self._opened()
        if chunk := os.read(reports.fileno(), CHUNK_BYTES):
            return chunk
        code = process.wait()
        ending = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        errors.seek(0)
        said = errors.read()[-QUOTED_ERROR_BYTES:].decode(errors="replace")
        raise JudgeEnded(f"It {ending}. {said}".strip())

    def _opened(self) -> Running:
        if self._running is None:
            raise JudgeEnded("Ray has restarted it.")
        return self._running
