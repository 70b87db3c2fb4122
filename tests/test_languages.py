"""The examples that prompts show for the languages that are installed apart."""

import importlib.util
import re

import pytest

from warpjudge._lint import lint

MODULES = {"tilelang": "tilelang", "cute": "cutlass", "helion": "helion"}


def example_of(judge, backend):
    guides = (judge.root / "src/language/guides.hpp").read_text()
    return re.search(rf'{backend}_guide{{.*?R"py\((.*?)\)py"', guides, re.DOTALL)[1]


@pytest.mark.parametrize("backend", MODULES)
def test_the_example_passes_the_static_check(judge, backend):
    assert lint(example_of(judge, backend)) == []


@pytest.mark.parametrize("backend", MODULES)
def test_the_example_is_accepted_as_own_code(judge, gpu, backend):
    if not importlib.util.find_spec(MODULES[backend]):
        pytest.skip(f"needs {MODULES[backend]}")
    problem = judge.problem("return a * x + 1", "torch.randn(33, 65), 1.5", arguments="x, a")
    candidate = judge.file("candidate.py", example_of(judge, backend))
    judge.check(problem, candidate, device=gpu).assert_is("accepted")
