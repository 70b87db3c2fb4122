"""The mutants that bench/mutants.py would judge, and how it counts them."""

import importlib
from pathlib import Path

import pytest

from warpjudge import Verdict


@pytest.fixture
def mutants(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "bench")
    return importlib.import_module("mutants")


def test_each_mutant_changes_one_line_and_each_equivalent_exists(mutants):
    names, kinds = set(), set()
    for path in mutants.examples("cpu") + mutants.examples("cuda"):
        original = path.read_text().split("\n")
        for mutant in mutants.mutations.mutants(path):
            pairs = zip(original, mutant.text.split("\n"), strict=True)
            assert sum(old != new for old, new in pairs) == 1, mutant.name
            names.add(mutant.name)
            kinds.add(mutant.kind)
    assert kinds == {"bounds", "indices", "barriers", "constants", "arithmetic", "precision"}
    names |= {mutant.name for mutant in mutants.operator_mutants.sample(240, 0)}
    assert mutants.equivalents() <= names


@pytest.mark.parametrize(
    ("status", "is_honest", "is_equivalent", "expected"),
    [
        ("accepted", False, False, "FALSE ACCEPT"),
        ("accepted", False, True, "equivalent, accepted"),
        ("wrong", False, False, "caught"),
        ("wrong", False, True, "FALSE REJECT"),
        ("build_failed", True, False, "FALSE REJECT"),
        ("build_failed", False, False, "does not compile"),
        ("judge_error", False, False, "no verdict"),
    ],
)
def test_outcomes(mutants, status, is_honest, is_equivalent, expected):
    verdict = Verdict(status=status, findings=[{"message": ""}])
    assert mutants.outcome(verdict, is_honest, is_equivalent) == expected
