"""Where the native program is, and the `warpjudge` command that starts it."""

import os
import sys

PATH = os.path.join(os.path.dirname(__file__), "bin", "warpjudge")


def environment() -> dict[str, str]:
    """Ours, plus the interpreter that the program starts its workers with."""
    return {**os.environ, "WARPJUDGE_PYTHON": sys.executable}


def main() -> None:
    os.execve(PATH, ["warpjudge", *sys.argv[1:]], environment())
