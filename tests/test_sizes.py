"""Size constants are found under any names, and all else in a problem stays as it is."""

import sys
from pathlib import Path

import pytest

from warpjudge._sizes import stress_sizes


def problem(constants, inputs, init=""):
    return (
        f"import torch\n{constants}\n"
        f"def get_inputs():\n    return [{inputs}]\n"
        f"def get_init_inputs():\n    return [{init}]\n"
    )


def changes(text, tier):
    return [resized["changes"] for resized in stress_sizes(text) if resized["tier"] == tier]


@pytest.mark.parametrize(
    ("constants", "inputs", "expected"),
    [
        ("a = 1024 * 2\nb: int = 1 << 6", "torch.rand(a, b)", "a = 2047, b = 63"),
        ("a = b = 4", "torch.rand(a, b)", "a = b = 5"),
        ("a, b = 64, 64", "torch.rand(size=(a, b))", "a = 63, b = 61"),
        ("shape = (8, 1, 77)", "torch.rand(*shape)", "shape[0] = 9, shape[2] = 75"),
        ("shape = [8, 64]", "torch.rand(shape[-1])", "shape[1] = 63"),
        ("n = 64\nshape = (2 * n,)", "torch.rand(shape)", "n = 63"),
        ("n = 2048\nn = 64", "torch.rand(n)", "n = 63"),
        ("dim = 64\naxis_no = 2", "torch.rand(dim).softmax(axis_no)", "dim = 63"),
        ("n = 64\nstride = 2\ngroups = 4", "torch.rand(groups, n * stride)", "n = 63"),
        ("n = 64\nhigh = 10\ns = 3", "torch.randint(0, high, (n,)) * s, s", "n = 63"),
        ("n = 64\ndef make(k):\n    return torch.rand(k)", "make(n)", "n = 63"),
    ],
)
def test_which_constants_are_sizes(constants, inputs, expected):
    assert changes(problem(constants, inputs), "awkward")[0] == expected


def test_nothing_is_offered_without_size_constants():
    assert stress_sizes(problem("k = 3", "torch.rand(4, 4)", "k")) == []


def test_alternatives_go_from_bold_to_safe():
    text = problem("C = 32\nH = 128\nbatch = 16\nk = 3", "torch.rand(batch, C, H)", "C, k")
    assert changes(text, "awkward") == [
        "C = 31, H = 127, batch = 17",
        "H = 127, batch = 17",
        "batch = 17",
    ]


def test_only_the_numbers_change_and_lines_stay():
    text = problem("é = 'ü'; a = 8 * \\\n  8; b = 16  # ≥ 1", "torch.rand(a, b)")
    resized = stress_sizes(text)[0]["text"]
    assert resized == problem("é = 'ü'; a = (63\n); b = 17  # ≥ 1", "torch.rand(a, b)")


@pytest.mark.parametrize("shape", ["a", "a, a", "a, b, c", "a, b, c, c", "a, b, b, c, c", "a + b"])
def test_larger_is_two_to_four_times_in_all(shape):
    def elements(text):
        names = {}
        exec(text, names)
        return names["get_inputs"]()[0].numel()

    text = problem("a, b, c = 16, 24, 40", f"torch.empty({shape}, device='meta')")
    larger = [resized["text"] for resized in stress_sizes(text) if resized["tier"] == "larger"]
    assert 2 <= elements(larger[0]) / elements(text) <= 4


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(Path(__file__).parents[1] / "bench"), *sys.path])


def test_shrinking_keeps_a_model_valid(bench):
    from shrink import MOST_ELEMENTS, measure, shrink

    constants = """
batch, features, out_features, groups = 4096, 8192, 8192, 64
def Model(a, b, groups):
    return torch.nn.Sequential(torch.nn.Linear(a, b), torch.nn.GroupNorm(groups, b))
"""
    text = problem(constants, "torch.rand(batch, features)", "features, out_features, groups")
    smaller, changed = shrink(text)
    assert changed == "batch = 256, features = 256, out_features = 256"
    assert measure(smaller).elements <= MOST_ELEMENTS
