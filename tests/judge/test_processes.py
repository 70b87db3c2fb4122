"""No process outlives the command, however it ends."""

import contextlib
import os
import signal
import subprocess
import uuid
from pathlib import Path

import pytest

DAEMON = """
import subprocess
subprocess.run("setsid sleep 600 &", shell=True)
"""

COMPILER = """
from torch.utils.cpp_extension import load_inline
load_inline("slow", "int never_finished;")
"""


@pytest.fixture
def family(monkeypatch):
    """Lists the names of the live processes that descend from anything this test starts."""
    mark = uuid.uuid4().hex
    monkeypatch.setenv("WARPJUDGE_TEST_MARK", mark)

    def names():
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if mark.encode() in (process / "environ").read_bytes():
                    found.append((process / "comm").read_text().strip())
        return found

    return names


def test_a_candidates_daemon_ends_with_the_verdict(judge, family):
    candidate = judge.candidate("return x.sum(0)", top=DAEMON)
    judge.check(judge.fixed, candidate).assert_is("wrong", "wrong_values")
    assert family() == []


@pytest.mark.parametrize(
    ("number", "top", "awaited"),
    [
        (signal.SIGINT, DAEMON, "sleep"),
        (signal.SIGKILL, DAEMON, "sleep"),
        (signal.SIGKILL, COMPILER, "cc1plus"),
    ],
    ids=["ctrl_c", "kill_9", "kill_9_while_building"],
)
def test_nothing_outlives_a_signal(judge, family, device, number, top, awaited, wait_until):
    candidate = judge.candidate("while True: pass", top=top)
    command = [judge.command, "check", judge.fixed, candidate, "--device", device]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            wait_until(lambda: awaited in family())
        finally:
            os.killpg(process.pid, number)  # the whole group, as a terminal or a scheduler does
    assert process.returncode == -number
    if number == signal.SIGKILL:
        wait_until(lambda: not family())
    assert family() == []
