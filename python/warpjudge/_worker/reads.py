"""Notes which of the user's own files a worker reads, such as the `.cu` file of a candidate."""

import functools
import importlib.util
import os
import sys
import sysconfig
from typing import Any

import torch

_INSTALLED = (
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
    os.path.dirname(os.path.dirname(torch.__file__)),
    os.path.dirname(os.path.dirname(__file__)),
    "/proc",
    "/sys",
    "/dev",
)


@functools.cache  # an audit hook can never be removed, so it is added only once
def log_to(log: str) -> None:
    """From now on appends their paths to `log`, each ended by a NUL, even if they do not exist.

    A file survives a crash, which is when a user most wants the next save to be noticed.
    """
    ignored = tuple(os.path.join(folder, "") for folder in (*_INSTALLED, os.path.dirname(log)))
    seen = {log}

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or isinstance(arguments[0], int):
            return
        path = _source_of(os.path.abspath(os.fsdecode(arguments[0])))
        if path in seen or path.startswith(ignored):
            return
        seen.add(path)  # also if it is written, since then it is no input when it is read back
        if arguments[2] & os.O_ACCMODE == os.O_RDONLY:
            with open(log, "ab") as file:
                file.write(os.fsencode(path) + b"\0")

    sys.addaudithook(note)


def _source_of(path: str) -> str:
    """An import opens only the bytecode, if that is up to date."""
    try:
        return importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
    except ValueError:
        return path
