"""Runs a candidate's file without a GPU, so that it builds while it waits for one."""

import os

import torch

from warpjudge._worker import failures, formats
from warpjudge._worker.formats import Source


class EarlyBuild:
    def __init__(self, problem: Source, gpu_capability: str | None) -> None:
        if gpu_capability is not None:
            _pretend_gpu(gpu_capability)
        self._files = formats.run_problem(problem)

    def parse(self, candidate: Source) -> None:
        bundle = formats.bundle_in(candidate)
        main = bundle["files"][0] if bundle else candidate
        failures.report_lines_of(main["path"])
        compile(main["text"], main["path"], "exec", dont_inherit=True)

    def load_candidate(self, candidate: Source) -> None:
        self._files.load_candidate(candidate)

    def construct(self) -> None:
        self._files.model_arguments().pass_to(self._files.model_class)


def _pretend_gpu(capability: str) -> None:
    """Files often ask these to decide what to build. Any other use of the GPU ends the process,
    since a file that caught the exception would go on to build something else."""
    major, minor = map(int, capability.split("."))
    vars(torch.cuda).update(
        is_available=lambda: True,
        device_count=lambda: 1,
        get_device_capability=lambda device=None: (major, minor),
        _lazy_init=lambda: os._exit(0),
    )
