"""A sweep that is interrupted at random, then audited. bench/sweep_survival.py runs it large."""

import contextlib
import json
import os
import random
import subprocess
import threading
import time
from pathlib import Path

from model_server import ModelServer, Say

ROOT = Path(__file__).resolve().parents[2]
KEY = "key-that-must-stay-secret"
TURNS = 2
MODELS = ("good", "careless")
CONCURRENCY = 2  # of each model
NO_SLURM = 77


@contextlib.contextmanager
def local_slurm():
    """Gives the variables that lead to a new Slurm, or raises LookupError with the reason."""
    command = [ROOT / "scripts/with-slurm", "sh", "-c", 'echo "$SLURM_CONF" && cat']
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as script:
        if not (conf := script.stdout.readline().strip()):
            raise (LookupError if script.wait() == NO_SLURM else RuntimeError)(script.stderr.read())
        yield {"SLURM_CONF": conf}


class Trial:
    """Two scripted models on some of the rank mean's twins. One is right, and one is unsound."""

    def __init__(self, command, folder, *, problems, samples, seed, env=None, timed=False):
        self.command = command
        self.folder = folder
        self.run_folder = folder / "runs/survival"
        self.items = len(MODELS) * problems * samples
        self.random = random.Random(seed)
        self.env = os.environ | {"SURVIVAL_KEY": KEY} | (env or {})
        self.server = ModelServer(self._reply, key=KEY)
        self.may_reply = threading.Semaphore(0)  # so that no machine outruns an interruption
        self.snapshots = []
        self.interruptions = 0
        self.cleanup = contextlib.ExitStack()

        source = (ROOT / "problems/rank_mean_fixed.py").read_text()
        (folder / "level1").mkdir(parents=True)
        for i in range(1, problems + 1):
            text = source.replace("WIDTH = 48", f"WIDTH = {40 + i}")
            (folder / f"level1/{i}_mean.py").write_text(text)
        models = "".join(
            f'[[models]]\nname = "{name}"\nbase_url = "{self.server.base_url()}"\n'
            f'api_key_env = "SURVIVAL_KEY"\nconcurrency = {CONCURRENCY}\n'
            for name in MODELS
        )
        (folder / "survival.toml").write_text(
            f'problems = "."\nsamples = {samples}\n'
            f"[judge]\nno_timing = {json.dumps(not timed)}\n{models}"
        )

    def __enter__(self):
        self.cleanup.enter_context(self.server)
        self.cleanup.callback(self.let_finish)
        return self

    def __exit__(self, *failure):
        return self.cleanup.__exit__(*failure)

    def _reply(self, request):
        if request.replies == 0:
            return Say("First, the machine.", calls=[("get_gpu_specs", {})])
        self.may_reply.acquire()
        example = "mean_vrank.py" if request.model == "good" else "bad_reused_output.py"
        kernel = (ROOT / "examples" / example).read_text()
        return Say(calls=[("submit_kernel", {"kernel_code": kernel})])

    def let_finish(self):
        self.may_reply.release(10 * self.items + 1000)

    def start(self, *options):
        command = [self.command, "sweep", "survival.toml", "--device=cpu", "--json", *options]
        process = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=subprocess.PIPE)
        self.cleanup.enter_context(process)
        self.cleanup.callback(process.kill)
        return process

    def finish(self, process):
        self.let_finish()
        summary = json.loads(process.communicate(timeout=3600)[0])
        assert (process.returncode, summary.get("ended")) == (0, self.items), summary
        return summary

    def records(self):
        """The whole lines of each."""
        texts = {path: path.read_bytes() for path in self.run_folder.rglob("episode.jsonl")}
        return {path: text[: text.rfind(b"\n") + 1] for path, text in texts.items()}

    def await_random_moment(self, process, most_replies):
        """Up to half a second after a random number of further kernels has been asked for."""
        allowed = self.random.randint(1, most_replies)
        goal = self._kernels_asked_for() + allowed
        self.may_reply.release(allowed)
        deadline = time.monotonic() + 600
        while self._kernels_asked_for() < goal:
            assert process.poll() is None, process.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.01)
        time.sleep(self.random.uniform(0, 0.5))

    def _kernels_asked_for(self):
        return sum(request.replies == 1 for request in self.server.requests)

    def note_interruption(self):
        self.interruptions += 1
        self.snapshots.append(self.records())

    def kill_at_random(self, times):
        for _ in range(times):
            process = self.start()
            self.await_random_moment(process, max(1, self.items // (times + 1)))
            assert process.poll() is None
            process.kill()
            process.wait()
            self.note_interruption()

    def slurm(self, *command):
        done = subprocess.run(
            command, env=self.env, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    def running_tasks(self):
        return self.slurm("squeue", "-hr", "--states=RUNNING", "--partition=usual", "--format=%i")

    def cancel_a_task(self, process):
        self.await_random_moment(process, max(1, self.items // 4))
        self.slurm("scancel", self.random.choice(self.running_tasks()))
        self.note_interruption()

    def audit(self):
        """Asserts that each item is recorded once. Returns how many requests had to be repeated."""
        records = self.records()
        places = set()
        for path, text in records.items():
            lines = [json.loads(line) for line in text.splitlines()]
            types = ["opening", *["reply", "result"] * TURNS, "ending"]
            assert [line["type"] for line in lines] == types, path
            place = lines[0]["placement"]
            places.add((place["model"], place["problem_id"], place["sample"]))
            status = "accepted" if place["model"] == "good" else "unsound"
            assert lines[-1]["verdict"]["status"] == status, path
        assert len(records) == len(places) == self.items
        for snapshot in self.snapshots:
            assert all(records[path].startswith(text) for path, text in snapshot.items())
        files = (path for path in self.run_folder.rglob("*") if path.is_file())
        assert not [path for path in files if KEY.encode() in path.read_bytes()]
        repeated = len(self.server.requests) - TURNS * self.items
        assert 0 <= repeated <= self.interruptions * CONCURRENCY * len(MODELS)
        return repeated
