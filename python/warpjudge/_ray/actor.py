"""What Ray runs on a node: a pipe to one `warpjudge node` process."""

import asyncio
import socket

import ray

from warpjudge import _program

CHUNK_BYTES = 1 << 20
KEPT_ERROR_BYTES = 500


class JudgeEnded(Exception):
    pass


class JudgeActor:
    """The process ends with its input, and so with this actor, however that dies."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._complaint: asyncio.Task[bytes] | None = None

    async def locate(self) -> dict[str, str]:
        return {
            "node": ray.get_runtime_context().get_node_id(),
            "host": socket.gethostname(),
            "gpu": ",".join(map(str, ray.get_gpu_ids())),
        }

    async def open(self, arguments: list[str]) -> None:
        if (
            self._process and self._process.stdin
        ):  # it was out of reach, and its jobs went elsewhere
            self._process.stdin.close()
        environment = _program.environment()
        environment.pop("RAY_AUTH_TOKEN", None)
        pipe = asyncio.subprocess.PIPE
        self._process = await asyncio.create_subprocess_exec(
            _program.PATH,
            "node",
            *arguments,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            env=environment,
            limit=CHUNK_BYTES,
        )
        assert self._process.stderr
        self._complaint = asyncio.create_task(_pass_to_log(self._process.stderr))

    async def write(self, lines: bytes) -> None:
        if not self._process or not self._process.stdin:
            raise JudgeEnded("Ray has restarted it.")
        self._process.stdin.write(lines)

    async def read(self) -> bytes:
        """Waits until there is something."""
        process, complaint = self._process, self._complaint
        if not process or not process.stdout or not complaint:
            raise JudgeEnded("Ray has restarted it.")
        if chunk := await process.stdout.read(CHUNK_BYTES):
            return chunk
        code = await process.wait()
        ending = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
        raise JudgeEnded(f"It {ending}. {(await complaint).decode(errors='replace')}".strip())


async def _pass_to_log(errors: asyncio.StreamReader) -> bytes:
    """Returns the end of it. Ray keeps what an actor prints."""
    tail = b""
    while chunk := await errors.read(CHUNK_BYTES):
        print(chunk.decode(errors="replace"), end="", flush=True)
        tail = (tail + chunk)[-KEPT_ERROR_BYTES:]
    return tail
