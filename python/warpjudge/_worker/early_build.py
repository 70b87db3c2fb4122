"""Runs a candidate's file without a GPU, so that it builds while it waits for one."""

import torch

from warpjudge._worker import failures
from warpjudge._worker.formats import Source, kernelbench


class EarlyBuild:
    def __init__(self, problem: Source, gpu_capability: str | None) -> None:
        if gpu_capability is not None:
            _pretend_gpu(gpu_capability)
        self._files = kernelbench.Files(problem)
        self._may_build = False

    def load_candidate(self, candidate: Source) -> None:
        """One that builds nothing is only parsed, since its imports may be slow."""
        path, text = candidate["path"], candidate["text"]
        self._may_build = "cpp_extension" in text or "load_inline" in text
        if self._may_build:
            self._files.load_candidate(candidate)
        else:
            failures.report_lines_of(path)
            compile(text, path, "exec", dont_inherit=True)

    def construct(self) -> None:
        if self._may_build:
            with torch.device("meta"):
                self._files.model_class(*self._files.model_arguments())


def _pretend_gpu(capability: str) -> None:
    """Files often ask these to decide what to build. Any real use of the GPU still raises."""
    major, minor = map(int, capability.split("."))
    vars(torch.cuda).update(
        is_available=lambda: True,
        device_count=lambda: 1,
        get_device_capability=lambda device=None: (major, minor),
    )
