"""A judge that stays warm between verdicts."""

from __future__ import annotations

import concurrent.futures
import contextlib
import inspect
import itertools
import json
import os
import subprocess
import threading
from concurrent.futures import Future
from typing import IO, TYPE_CHECKING, cast

from warpjudge import _check, _program
from warpjudge._check import CheckOptions, File, Listed, ProfileOptions, Verdict

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Judge:
    """Imports PyTorch once, and keeps workers ready, in a program of its own.

    Up to `jobs` verdicts go on at once: by default half the cores, and from 2 to 8. Any thread may
    use it. Close it, or use it in a `with` block, to end its processes.
    """

    def __init__(self, jobs: int | None = None) -> None:
        if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
            raise ValueError(f"jobs must be a positive whole number, not {jobs!r}")
        self._folder = os.getcwd()
        self._process = subprocess.Popen(
            [_program.PATH, "requests", *([] if jobs is None else [f"--jobs={jobs}"])],
            env=_program.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the caller, who may want to go on
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._lock = threading.Lock()
        self._ids = itertools.count()
        self._unanswered: dict[int, Future[Verdict]] = {}
        self._closed = False
        self._reader = threading.Thread(target=self._read_answers, name="warpjudge", daemon=True)
        self._reader.start()

    @property
    def pid(self) -> int:
        """The id of the judge's own process."""
        return self._process.pid

    def check(self, problem: File, candidate: File, **options: Unpack[CheckOptions]) -> Verdict:
        """Like `warpjudge.check`."""
        self._refuse_callback()
        return self.submit(problem, candidate, **options).result()

    def submit(
        self, problem: File, candidate: File, **options: Unpack[CheckOptions]
    ) -> Future[Verdict]:
        """Queues a check. The files are read when its turn comes, and it cannot be cancelled."""
        inspect.signature(_check.check).bind(problem, candidate, **options)
        if folder := options.get("save_failure"):
            options["save_failure"] = self._path(folder)
        if trace := options.get("trace"):
            options["trace"] = self._path(trace)
        if baselines := options.get("baseline"):
            options["baseline"] = self._baselines(baselines)
        files = [self._path(problem), self._path(candidate)]
        return self._send(["check", *_check.flags(options), "--", *files])

    def profile(self, problem: File, candidate: File, **options: Unpack[ProfileOptions]) -> Verdict:
        """Like `warpjudge.profile`."""
        self._refuse_callback()
        if earlier := _check.require_profile_options(options).get("against"):
            options["against"] = self._path(earlier)
        files = [self._path(problem), self._path(candidate)]
        return self._send(["profile", *_check.flags(options), "--", *files]).result()

    def audit(
        self,
        problem: File,
        *,
        device: str | None = None,
        precision: str | None = None,
        tolerance: float | None = None,
        timeout: float | None = None,
        backward: bool = False,
        workloads: Listed | None = None,
    ) -> Verdict:
        """Like `warpjudge audit`, for one problem."""
        options = {
            "device": device,
            "precision": precision,
            "tolerance": tolerance,
            "timeout": timeout,
            "backward": backward,
            "workloads": workloads,
        }
        self._refuse_callback()
        return self._send(["audit", *_check.flags(options), "--", self._path(problem)]).result()

    def compile(
        self,
        candidate: File,
        *,
        arch: str | None = None,
        problem: File | None = None,
        timeout: float | None = None,
        build_timeout: float | None = None,
        stock_build: bool = False,
        disassemble: bool = False,
    ) -> Verdict:
        """Like `warpjudge compile`: a verdict on the builds alone."""
        options = {
            "arch": arch,
            "problem": None if problem is None else self._path(problem),
            "timeout": timeout,
            "build_timeout": build_timeout,
            "stock_build": stock_build,
            "disassemble": disassemble,
        }
        self._refuse_callback()
        return self._send(["compile", *_check.flags(options), "--", self._path(candidate)]).result()

    def close(self, *, wait: bool = True) -> None:
        """Ends the judge after the queued verdicts, or at once, which makes their futures raise."""
        self._refuse_callback()
        with self._lock:
            self._closed = True
            unanswered = list(self._unanswered.values())
        try:
            if wait:
                concurrent.futures.wait(unanswered)
        finally:
            # Closing the pipe would not do if the caller has forked, and a child holds it too.
            with self._lock, contextlib.suppress(BrokenPipeError, ValueError), self._requests:
                self._requests.write(b"\n")
            self._reader.join()

    def __enter__(self) -> Judge:
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        self.close(wait=exception_type is None)

    def _refuse_callback(self) -> None:
        if threading.current_thread() is self._reader:
            raise RuntimeError("a future's callback may submit, but would wait for itself here")

    def _path(self, file: File) -> str:
        """The judge stays in the folder that it was started in."""
        return os.fspath(file) if os.getcwd() == self._folder else os.path.abspath(file)

    def _baselines(self, listed: Listed) -> list[str]:
        parts = [listed] if isinstance(listed, str | os.PathLike) else listed
        words = [word.strip() for part in parts for word in str(part).split(",")]
        return [word if word in ("compile", "tf32") else self._path(word) for word in words]

    def _send(self, arguments: list[str]) -> Future[Verdict]:
        future: Future[Verdict] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self._closed:
                raise RuntimeError("this judge is closed")
            request_id = next(self._ids)
            request = {"id": request_id, "arguments": arguments}
            line = json.dumps(request, ensure_ascii=False).encode() + b"\n"
            self._unanswered[request_id] = future
            with contextlib.suppress(BrokenPipeError):  # the reader reports its end
                self._requests.write(line)
                self._requests.flush()
        return future

    def _read_answers(self) -> None:
        with cast(IO[bytes], self._process.stdout) as answers:
            for line in answers:
                if line.endswith(b"\n"):  # or it was killed as it wrote
                    answer = json.loads(line)
                    with self._lock:
                        future = self._unanswered.pop(answer["id"])
                    future.set_result(Verdict(answer["verdict"]))
        status = self._process.wait()
        with self._lock:
            self._closed = True
            abandoned, self._unanswered = self._unanswered, {}
        for future in abandoned.values():
            future.set_exception(
                RuntimeError(f"warpjudge ended without a verdict, with status {status}")
            )
