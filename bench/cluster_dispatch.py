"""What the service and Ray add to a verdict, with a stand-in judge for each of many GPUs.

python bench/cluster_dispatch.py [--gpus 64] [--jobs 1000] [--rate 110]

Everything but the judges is real: HTTP, the job store on disk, and a Ray node for each 8 GPUs, of
two models. It sends JOBS at RATE a second, then nine times as many, and then as fast as it can.
"""

import argparse
import collections
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from cluster.loss import wait_until  # noqa: E402
from cluster.nodes import Cluster, command_of, descendants  # noqa: E402
from serve.load import PROBLEM, RIGHT, Service  # noqa: E402

import warpjudge  # noqa: E402

COMMAND = shutil.which("warpjudge")
GPUS_A_NODE = 8
GROUP_SIZE = 8
PROBLEMS = 200
VERDICT_S = 1


def install_stand_in(folder):
    """A copy of the package with another program. Gives the variables that make a node use it."""
    package = folder / "warpjudge"
    (package / "bin").mkdir(parents=True)
    for name in ("__init__.py", "_program.py", "_ray"):
        (package / name).symlink_to(Path(warpjudge.__file__).parent / name)
    program = package / "bin/warpjudge"
    code = (ROOT / "bench/cluster_stand_in.py").read_text()
    program.write_text(f"#!{sys.executable} -IS\n{code}")
    program.chmod(0o755)
    files = [ROOT / "problems/rank_mean_fixed.py", ROOT / "examples/mean_vrank.py"]
    with (folder / "verdict.json").open("w") as verdict:
        subprocess.run([COMMAND, "check", *files, "--json"], stdout=verdict, check=True)
    return {"PYTHONPATH": str(folder), "STAND_IN_VERDICT": str(folder / "verdict.json")}


def send_jobs(service, numbers, rate, verdict_s):
    """Gives the jobs a second, and the milliseconds that were added to each, in rising order."""

    def send(number):
        due = start + (number - numbers.start) / rate if rate else time.monotonic()
        time.sleep(max(due - time.monotonic(), 0))
        group = number // GROUP_SIZE
        body = {
            "problem_code": f"{PROBLEM}# {group % PROBLEMS}\n",
            "kernel_code": f"{verdict_s}\n{RIGHT * 8}",
            "group": str(group),
        }
        verdict = service.ask("POST", "/v1/verdicts", body).json["result"]
        assert verdict["status"] == "accepted", verdict["findings"]
        groups[group].add((verdict["seed"], verdict["hardware"]["gpu"]))
        return 1e3 * (time.monotonic() - due - verdict_s)  # so a late start counts too

    groups = collections.defaultdict(set)
    start = time.monotonic()
    with ThreadPoolExecutor(int(2 * rate * verdict_s) or 64) as pool:
        added_ms = sorted(pool.map(send, numbers))
    assert all(len(kinds) == 1 for kinds in groups.values()), "a group met two seeds or models"
    return len(numbers) / (time.monotonic() - start - verdict_s), added_ms


def usage_of(service, cluster):
    """For each kind of process: its own memory in MiB, and its CPU seconds."""
    kinds = {service.process.pid: "service"}
    kinds |= dict.fromkeys(descendants(service.process.pid), "bridge")
    for pid in (pid for node in cluster.nodes for pid in descendants(node.process.pid)):
        words = " ".join(command_of(pid))
        if " node --" not in words:
            kinds[pid] = "actors" if "JudgeActor" in words else "rest of Ray"
    memory, cpu = collections.Counter(), collections.Counter()
    for pid, kind in kinds.items():
        status = Path(f"/proc/{pid}/status").read_text()
        memory[kind] += int((status.partition("RssAnon:")[2] or "0").split()[0]) / 1024
        cpu[kind] += sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / 100
    return memory, cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpus", type=int, default=64)
    parser.add_argument("--jobs", type=int, default=1000)
    parser.add_argument("--rate", type=float, default=110)
    given = parser.parse_args()
    with Cluster() as cluster:
        stand_in = install_stand_in(cluster.folder / "stand-in")
        for first in range(0, given.gpus, GPUS_A_NODE):
            model = {"STAND_IN_MODEL": ("H100", "H200")[first // GPUS_A_NODE % 2]}
            cluster.add(gpus=min(GPUS_A_NODE, given.gpus - first), env=stand_in | model)
        options = ("--engine=ray", f"--state={cluster.folder / 'state'}")
        with Service(COMMAND, *options, device="auto", env=cluster.env) as service:
            wait_until(lambda: sum(len(node.judges()) for node in cluster.nodes) == given.gpus)
            time.sleep(2)
            sent = 0
            for count, rate, verdict_s in [
                (given.jobs, given.rate, VERDICT_S),
                (9 * given.jobs, given.rate, VERDICT_S),
                (2 * given.jobs, 0, 0),
            ]:
                _, cpu_before = usage_of(service, cluster)
                speed, added_ms = send_jobs(service, range(sent, sent + count), rate, verdict_s)
                sent += count
                memory, cpu = usage_of(service, cluster)
                print(
                    f"{count} jobs, {speed:.0f} a second. Added: {statistics.median(added_ms):.1f} "
                    f"ms at the median, {added_ms[count * 99 // 100]:.0f} ms at the 99th percentile"
                )
                for kind, mib in memory.items():
                    each_ms = 1e3 * (cpu[kind] - cpu_before[kind]) / count
                    print(f"  {kind:12}{mib:6.0f} MiB {each_ms:6.2f} ms of CPU a job", flush=True)


if __name__ == "__main__":
    main()
