"""The text report and the Python API."""

import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import warpjudge


def test_a_piped_report_is_plain_and_has_units(judge, device):
    done = judge.run("check", judge.fixed, judge.examples / "mean_vrank.py", "--device", device)
    assert (done.returncode, done.stderr) == (0, "")
    assert not re.search(r"[\x1b\r]", done.stdout)
    assert "6 of 6 trials right" in done.stdout
    assert "\nACCEPTED  " in done.stdout
    timer = "call" if device == "cpu" else "device"
    assert re.search(
        timer + r" time +[\d.]+ [µm]s ±[\d.]+% +[\d.]+ [µm]s .*x \(.* to .*\)", done.stdout
    )
    assert ("\n  device time" in done.stdout) == (device == "cuda")
    assert re.search(r"peak memory +3.00 KiB", done.stdout)


def test_a_terminal_gets_colour_but_not_the_candidates_escapes(judge):
    candidate = judge.candidate("raise ValueError('\\x1b[2Jgotcha')")
    ours, theirs = pty.openpty()
    command = [judge.command, "check", judge.fixed, candidate, "--device", "cpu"]
    env = os.environ | {"TERM": "xterm", "NO_COLOR": ""}
    screen = b""
    with subprocess.Popen(command, stdout=theirs, env=env), open(ours, "rb", buffering=0) as reader:
        os.close(theirs)
        while b"--seed" not in screen:
            screen += reader.read(4096)
    assert b"\x1b[1;31mCRASHED" in screen
    assert b"gotcha" in screen
    assert b"\x1b[2J" not in screen
    assert f"candidate.py:{judge.line_of(candidate, 'gotcha')}".encode() in screen
    assert b"Fix: " in screen


def test_files_as_windows_saves_them_keep_their_line_numbers(judge):
    clean = judge.candidate("raise ValueError('größe')")
    saved = judge.folder / "my kernel.py"
    saved.write_bytes(clean.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    error = judge.check(judge.fixed, saved).error
    assert "größe" in error["message"]
    assert error["line"] == judge.line_of(clean, "größe")


def test_usage_errors_go_to_stderr(judge):
    for arguments in [(), ("frobnicate",), ("check", "only_one.py")]:
        done = judge.run(*arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert "--help" in done.stderr
    assert "--allow-pytorch" in judge.run("check", "--help").stdout


def test_python_api(judge):
    verdict = warpjudge.check(
        judge.fixed, judge.fixed, device="cpu", precision="bf16", seed=0, allow_pytorch=True
    )
    assert verdict.accepted
    assert (verdict.seed, verdict["precision"]) == (0, "bf16")
    assert verdict.timing["speedup"] > 0
    assert warpjudge.check(judge.fixed, "--absent.py").findings[0]["code"] == "unreadable_file"


def test_importing_the_package_leaves_torch_alone():
    program = "import sys, warpjudge; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_the_docs_list_every_finding_code(judge):
    header = (judge.root / "src/verdict/codes.hpp").read_text()
    defined = set(re.findall(r"constexpr Code (\w+) =", header))
    table = (judge.root / "docs/verdict.md").read_text().partition("## Finding codes")[2]
    assert set(re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)) == defined


def test_the_package_needs_only_libraries_that_every_host_has():
    package = Path(warpjudge.__file__).parent
    everywhere = r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|gomp|crypto|z|zstd|seccomp)\.so"
    for binary in (*package.rglob("*.abi3.so"), package / "bin/warpjudge"):
        listing = subprocess.run(["ldd", binary], capture_output=True, text=True, check=True).stdout
        for name, path in re.findall(r"(\S+) => (\S+)", listing):
            assert re.match(everywhere, name) or Path(path).is_relative_to(package), binary
