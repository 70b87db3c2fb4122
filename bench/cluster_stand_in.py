"""Takes the place of `warpjudge node`. A kernel's text is the seconds until it is accepted."""

import heapq
import json
import os
import select
import sys
import time


def report(**message):
    sys.stdout.write(json.dumps(message) + "\n")
    sys.stdout.flush()


def main():
    with open(os.environ["STAND_IN_VERDICT"]) as file:
        verdict = json.load(file)
    model = verdict["hardware"]["gpu"] = os.environ["STAND_IN_MODEL"]
    verdict["hardware"]["cpu"] = str(os.getpid())
    report(greeting={"version": verdict["versions"]["warpjudge"], "jobs": 8, "model": model})
    due, unfinished, reported = [], b"", time.monotonic()
    while True:
        wait_s = max(due[0][0] - time.monotonic(), 0) if due else None
        if select.select([0], [], [], wait_s)[0]:
            if not (chunk := os.read(0, 1 << 20)):
                return
            *lines, unfinished = (unfinished + chunk).split(b"\n")
            for order in map(json.loads, lines):
                if order["kind"] == "verdict":
                    seconds = float(order["files"][order["candidate"]]["text"].split()[0])
                    own = {"seed": order["settings"]["seed"], "elapsed_s": seconds}
                    heapq.heappush(due, (time.monotonic() + seconds, order["id"], own))
        while due and due[0][0] <= time.monotonic():
            _, number, own = heapq.heappop(due)
            report(id=number, answer={"result": {"success": True, "verdict": verdict | own}})
        if due and time.monotonic() > reported + 2:
            reported = time.monotonic()
            report(stages={number: "timing" for _, number, _ in due})


main()
