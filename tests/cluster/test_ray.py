import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from cluster.loss import judge_through_a_loss
from cluster.nodes import Cluster, command_of, descendants
from conftest import COMMAND, PRELUDE
from model_server import ModelServer, Say
from serve.load import PROBLEM, RIGHT, WRONG, Service, request_for

pytest.importorskip("ray")

LOOPBACK = ("0100007F", "0000000000000000FFFF00000100007F")  # as /proc writes 127.0.0.1

BUILT = f"""{PRELUDE}
from torch.utils.cpp_extension import load_inline
load_inline("plain", "int twice(int x) {{ return 2 * x; }}", no_implicit_headers=True,
            is_python_module=False)
{RIGHT}"""

KNOCKING = """
import socket
for address in {addresses!r}:
    family = socket.AF_UNIX if isinstance(address, str) else socket.AF_INET
    try:
        socket.socket(family).connect(address)
    except PermissionError:
        continue
    raise SystemError(f"reached {{address}}")
assert not [name for name in __import__("os").environ if name.startswith("RAY_")]
"""

JOINING = (
    "import ray, sys; ray._raylet.GcsClient(address=sys.argv[1]).internal_kv_keys(b'', None, 5)"
)


def listeners_of(pids):
    """Pairs of an address, as /proc writes it, and a port."""
    opened = {os.readlink(fd) for pid in pids for fd in Path(f"/proc/{pid}/fd").iterdir()}
    tables = [path.read_text() for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table.splitlines()[1:]]
    pairs = [row[1].split(":") for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in opened]
    return [(address, int(port, 16)) for address, port in pairs]


def verdict_on(service, kernel):
    return service.ask("POST", "/v1/verdicts", request_for(kernel, no_timing=True)).json["result"]


def test_its_own_cluster_is_closed_to_hosts_users_and_candidates_and_ends_with_it(
    cache, wait_until
):
    env = {"WARPJUDGE_CACHE": str(cache), "RAY_ADDRESS": ""}
    with Service(COMMAND, "--engine=ray", "--jobs=1", env=env, device="auto") as service:
        assert "of this machine alone" in service.process.stdout.readline()
        commands = {pid: " ".join(command_of(pid)) for pid in descendants(service.process.pid)}
        assert not [line for line in commands.values() if "dashboard.py" in line]
        rays = [pid for pid, line in commands.items() if "_worker.zygote" not in line and line]
        listeners = listeners_of(rays)
        assert len(listeners) >= 4 and all(address in LOOPBACK for address, _ in listeners)

        ((head, line),) = [item for item in commands.items() if "/gcs_server " in item[1]]
        folder = Path(line.partition("--log_dir=")[2].split()[0]).parents[2]
        assert folder.stat().st_mode & 0o077 == 0
        stranger = subprocess.run(
            [sys.executable, "-c", JOINING, f"127.0.0.1:{listeners_of([head])[0][1]}"],
            env=os.environ | {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "a guess"},
            capture_output=True,
            text=True,
        )
        assert stranger.returncode == 1 and "AuthenticationError" in stranger.stderr

        sockets = [str(path) for path in folder.glob("ray/session_latest/sockets/*")]
        addresses = [("127.0.0.1", port) for _, port in listeners] + sockets
        verdict = verdict_on(service, KNOCKING.format(addresses=addresses) + RIGHT)
        assert sockets and verdict["status"] == "accepted", verdict["findings"]

        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait() == 0
    assert not folder.exists()
    wait_until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in commands))


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as started:
        started.add()
        yield started


def test_a_sweep_and_a_rejudging(judge, cluster):
    problems = judge.folder / "problems/level1"
    problems.mkdir(parents=True)
    (problems / "1_mean.py").write_bytes(PROBLEM.replace("\n", "\r\n").encode())
    calls = [("run_correctness", {"kernel_code": WRONG}), ("submit_kernel", {"kernel_code": RIGHT})]
    with ModelServer(lambda request: Say(calls=calls)) as server:
        model = f'[[models]]\nname = "m"\nbase_url = "{server.base_url()}"\n'
        judge.file("s.toml", f'problems = "problems"\n[judge]\nno_timing = true\n{model}')
        done = judge.run("sweep", "s.toml", "--engine=ray", "--json", env=cluster.env)
    assert json.loads(done.stdout)["outcomes"] == {"accepted": 1}, done.stdout + done.stderr
    assert cluster.nodes[0].orders() == ["survey", "audit", "run_correctness", "submit_kernel"]

    (judge.folder / "run").mkdir()
    for sample, kernel in enumerate([RIGHT, WRONG]):
        judge.file(f"run/level_1_problem_1_sample_{sample}_kernel.py", kernel)
    options = ("--problems=problems", "--out=out", "--engine=ray", "--no-timing")
    done = judge.run("rejudge", "run", *options, env=cluster.env)
    assert done.returncode == 0 and "1 judge with" in done.stdout, done.stdout + done.stderr
    results = json.loads((judge.folder / "out/eval_results.json").read_text())
    assert [result["correctness"] for result in results["1"]] == [True, False]


def test_what_is_missing_is_named(judge, cluster):
    def complaint(*options, **env):
        done = judge.run("serve", "--port=0", *options, env=cluster.env | env)
        assert done.returncode in (2, 4)
        return done.stderr

    assert "--judges: needs --engine ray" in complaint("--judges=2")
    assert "must be KEY=VALUE" in complaint("--engine=ray", "--node-label=a")
    assert "Ray chooses the GPUs" in complaint("--engine=ray", "--device=cuda:1")
    assert "has a GPU and a=b" in complaint("--engine=ray", "--device=cuda", "--node-label=a=b")
    assert "HOST:PORT" in complaint("--engine=ray", RAY_ADDRESS="head")
    judge.file("sitecustomize.py", "import sys; sys.modules['ray'] = None")
    assert "warpjudge[ray]" in complaint("--engine=ray", PYTHONPATH=str(judge.folder))


def test_a_lost_nodes_jobs_are_judged_elsewhere_and_a_builder_builds(cluster, wait_until):
    victim = cluster.add()
    builder = cluster.add(labels={"warpjudge": "build"})
    with Service(COMMAND, "--engine=ray", "--jobs=1", env=cluster.env) as service:
        wait_until(lambda: all(node.judges() for node in cluster.nodes))
        statuses, joined = judge_through_a_loss(service, cluster, victim, count=15, clients=6)
        assert statuses == {"accepted": 9, "wrong": 3, "crashed": 3}
        assert victim.orders()
        wait_until(joined.judges)

        verdict = verdict_on(service, BUILT)
        assert verdict["status"] == "accepted", verdict["findings"]
        assert builder.orders() == ["build"]
        assert [build["outcome"] for build in verdict["builds"]] == ["cached"]
