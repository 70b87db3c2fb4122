"""A real Ray cluster on the loopback address. Each node is a process tree with folders of its own.

Run as a script, this is one node.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from warpjudge._ray import joining


def descendants(pid):
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            children += map(int, listing.read_text().split())
    return [found for child in children for found in (child, *descendants(child))]


def command_of(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().split("\0")
    except OSError:
        return [""]


class Node:
    def __init__(self, folder, env, options):
        self.log = folder / "judge.log"
        own = {"WARPJUDGE_CACHE": str(folder / "cache"), "WARPJUDGE_LOG": str(self.log)}
        folder.mkdir()
        self.process = subprocess.Popen(
            [sys.executable, __file__, json.dumps(options | {"temp_dir": str(folder)})],
            cwd=folder,
            env=os.environ | own | env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.address = self.process.stdout.readline().strip()
        assert self.address, "the node did not start"

    def orders(self):
        """The kinds of those that its judges have begun."""
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        return [line.split()[-1] for line in lines if "takes order" in line]

    def judges(self):
        """The actors' children."""
        actors = (p for p in descendants(self.process.pid) if "JudgeActor" in command_of(p)[0])
        return [child for actor in actors for child in descendants(actor)[:1]]

    def kill(self):
        """As when its power fails. Children go first, so that a judge may see its candidate die."""
        if self.process.returncode is not None:
            return
        with self.process:
            for pid in reversed([self.process.pid, *descendants(self.process.pid)]):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


class Cluster(contextlib.ExitStack):
    """Its first node is the head. `env` lets a command join it."""

    def __init__(self):
        super().__init__()
        # The paths of Ray's sockets must be short.
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="wj", dir="/tmp")))
        self.env = joining.private_variables()
        self.nodes = []

    def add(self, *, cpus=1, gpus=0, labels=None, env=None):
        options = {"num_cpus": cpus, "num_gpus": gpus, "labels": labels}
        options["gcs_address"] = self.env.get("RAY_ADDRESS")
        node = Node(self.folder / str(len(self.nodes)), self.env | (env or {}), options)
        self.callback(node.kill)
        self.nodes.append(node)
        self.env.setdefault("RAY_ADDRESS", node.address)
        return node


def run_node(options):
    # `ray start` refuses to add a node to a cluster that is kept to the loopback address.
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    parameters = RayParams(
        **options,
        node_ip_address="127.0.0.1",
        object_store_memory=80 << 20,
        no_monitor=True,
        min_worker_port=0,
        max_worker_port=0,
        # A dead node is found in seconds.
        _system_config=None
        if options["gcs_address"]
        else {"health_check_initial_delay_ms": 0, "health_check_period_ms": 1000},
    )
    with joining.without_dashboard():
        node = Node(parameters, head=not options["gcs_address"])
    print(node.gcs_address, flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    run_node(json.loads(sys.argv[1]))
