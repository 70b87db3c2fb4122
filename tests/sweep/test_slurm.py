import contextlib
import json

import pytest
from sweep.survival import Trial, local_slurm


@pytest.fixture(scope="module")
def slurm():
    with contextlib.ExitStack() as stack:
        try:
            variables = stack.enter_context(local_slurm())
        except LookupError as reason:
            pytest.skip(str(reason))
        yield variables


def test_a_sweep_outlives_its_command_and_its_job(judge, slurm):
    folder = judge.folder / "it's 100%j é"
    with Trial(judge.command, folder, problems=1, samples=3, seed=2, env=slurm) as trial:
        options = ("--engine=slurm", "--tasks=2")
        job = json.loads(trial.start(*options, "--detach").communicate()[0])["slurm_job"]
        command = trial.start(*options)
        trial.cancel_a_task(command)
        trial.slurm("scancel", job)
        trial.note_interruption()
        summary = trial.finish(command)
        trial.audit()
    assert f"Job {job} is already working on this folder." in summary["notes"]
    assert summary["slurm_job"] != job
    assert list(trial.run_folder.glob(f"slurm/{job}_*.log"))


def test_what_slurm_refuses_or_cannot_run_is_told(judge, slurm):
    judge.file(
        "s.toml", 'problems = "suite"\n[[models]]\nname = "m"\nbase_url = "http://127.0.0.1:1"'
    )
    done = judge.run("sweep", "s.toml", "--engine=slurm", "--sbatch=--partition=none", env=slurm)
    assert done.returncode == 2 and "nvalid partition" in done.stderr

    done = judge.run(
        "sweep", "s.toml", "--engine=slurm", "--tasks=1", "--device=cuda:99", env=slurm
    )
    assert done.returncode == 4
    assert "2 jobs in a row" in done.stderr and "no GPU to use as cuda:99" in done.stderr
