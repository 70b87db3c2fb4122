"""Real verdicts on a Ray cluster of three nodes on this machine. One is killed, and one joins.

python bench/cluster_loss.py [JOBS]
"""

import argparse
import shutil
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from cluster.loss import judge_through_a_loss
from cluster.nodes import Cluster
from serve.load import Service


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="?", type=int, default=500)
    count = parser.parse_args().jobs
    with Cluster() as cluster:
        for _ in range(3):
            cluster.add()
        options = ("--engine=ray", "--jobs=1", f"--state={cluster.folder / 'state'}")
        with Service(shutil.which("warpjudge"), *options, env=cluster.env) as service:
            print(service.process.stdout.readline(), end="", flush=True)
            start = time.monotonic()
            statuses, _ = judge_through_a_loss(service, cluster, cluster.nodes[2], count, 10)
            taken = [len(node.orders()) for node in cluster.nodes]
        print(
            f"{count} jobs in {time.monotonic() - start:.0f} s, each with one result, the right one"
        )
        print(f"  statuses: {dict(statuses)}")
        print(f"  begun on the head, a node, the killed node and the new one: {taken}")
        print(f"  begun twice: {sum(taken) - count}")
        assert taken[3] > 0, "the new node got no work: try more jobs"


if __name__ == "__main__":
    main()
