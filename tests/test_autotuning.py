"""Each autotuner asks for a quiet GPU. Small packages of the same layout stand in for them."""

import subprocess
import sys

import pytest

SEARCH = """
class {}:
    def {}(self, log, again=False):
        log.append("measure")
        if again:
            self.{}(log)
"""

PROGRAM = """
import os
from warpjudge._worker import autotuning
log = []
autotuning.ask_for_quiet_with(log.append)
import {module} as tuner
tuner.{call}
autotuning.protect()
tuner.{call}
print(log, os.environ["HELION_AUTOTUNE_BUDGET_SECONDS"])
"""


@pytest.mark.parametrize(
    ("module", "text", "call", "expected"),
    [
        (
            "triton.testing",
            "def do_bench(fn): fn()",
            "do_bench(lambda: log.append('call'))",
            ["call", True, "call", False],
        ),
        (
            "cutlass.testing",
            "def _benchmark_for_autotune(log): log.append('measure')",
            "_benchmark_for_autotune(log)",
            [True, "measure", False],
        ),
        (
            "tilelang.autotuner.tuner",
            SEARCH.format("AutoTuner", "run", "run"),
            "AutoTuner().run(log)",
            [True, "measure", False],
        ),
        (
            "helion.autotuner.base_search",
            SEARCH.format("BaseSearch", "autotune", "autotune"),
            "BaseSearch().autotune(log, again=True)",
            [True, "measure", "measure", False],
        ),
    ],
)
def test_measuring_is_quiet_from_the_import_on(tmp_path, module, text, call, expected):
    file = tmp_path / (module.replace(".", "/") + ".py")
    file.parent.mkdir(parents=True)
    file.write_text(text)
    (tmp_path / module.partition(".")[0] / "__init__.py").touch()
    command = [sys.executable, "-c", PROGRAM.format(module=module, call=call)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == f"{expected * 2} 20\n", done.stderr
