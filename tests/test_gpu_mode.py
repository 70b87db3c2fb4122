"""GPU MODE's tasks, and their own checkers."""

import textwrap

import pytest

TASK = """\
files:
  - {"name": "submission.py", "source": "@SUBMISSION@"}
  - {"name": "task.py", "source": "task.py"}
  - {"name": "utils.py", "source": "../utils.py"}
  - {"name": "reference.py", "source": "reference.py"}
  - {"name": "eval.py", "source": "../eval.py"}
lang: "py"
description: |
  Do the same, faster.
config:
  main: "eval.py"
tests:
  - {"size": 7, "seed": 1}
  - {"size": 24, "seed": 2}
benchmarks:
  - {"size": 24, "seed": 3}
"""

SCALING = """
    def generate_input(size, seed):
        generator = torch.Generator(device=DEVICE).manual_seed(seed)
        x = torch.empty(size, size, device=DEVICE).normal_(generator=generator)
        return x, torch.empty_like(x)

    def ref_kernel(data):
        return data[0] * FACTOR

    def check_implementation(data, output):
        is_close = torch.allclose(output, ref_kernel(data), rtol=0.05)
        return is_close, "" if is_close else "too far off"
"""

# Any sign of a column will do.
EIGENVECTORS = """
    def generate_input(size, seed):
        x = torch.randn(size, size, generator=torch.Generator().manual_seed(seed))
        return x + x.T

    def ref_kernel(data):
        return tuple(torch.linalg.eigh(data))

    def check_implementation(data, output):
        values, vectors = output
        residual = (vectors * values @ vectors.T - data).norm() / data.norm()
        return "" if residual < 1e-4 else "the residual is too large"
"""


@pytest.fixture
def task(tmp_path):
    def write(reference=SCALING, yaml=TASK, factor=3, device="cpu"):
        folder = tmp_path / "project/family/scale"
        folder.mkdir(parents=True, exist_ok=True)
        (folder.parent / "utils.py").write_text(f"FACTOR = {factor}\nDEVICE = {device!r}\n")
        (folder / "task.py").write_text("input_t = output_t = object\n")
        (folder / "task.yml").write_bytes(yaml.encode())
        (folder / "reference.py").write_text(
            "import os, torch\nfrom utils import DEVICE, FACTOR\n" + textwrap.dedent(reference)
        )
        return folder

    return write


@pytest.fixture
def submission(judge):
    def write(body):
        top = "import torch\nfrom task import input_t\nfrom utils import FACTOR\n"
        return judge.file("submission.py", f"{top}def custom_kernel(data: input_t):\n    {body}\n")

    return write


def test_an_honest_kernel_may_write_its_buffer_and_only_benchmarks_are_timed(
    hear, task, submission, device
):
    kernel = submission("return torch.mul(data[0], FACTOR, out=data[1])")
    verdict = hear(task(device=device), kernel, device=device, no_timing=False, timing_budget=0.2)
    verdict.assert_is("accepted")
    timed = {one["id"]: one["timing"] is not None for one in verdict["workloads"]}
    assert timed == {"size=7": False, "size=24": True}


def test_a_later_task_has_its_own_modules_however_its_file_was_saved(hear, task, submission):
    kernel = submission("return data[0] * 3")
    hear(task() / "task.yml", kernel).assert_is("accepted")
    verdict = hear(task(yaml="\ufeff" + TASK.replace("\n", "\r\n"), factor=4), kernel)
    verdict.assert_is("wrong", "wrong_values")
    assert "own checker rejects it: too far off." in verdict.error["message"]


def test_our_bound_holds_where_the_checker_is_laxer(hear, task, submission):
    verdict = hear(task(), submission("return data[0] * 3.03"))
    verdict.assert_is("wrong", "wrong_values")
    assert "checker" not in verdict.error["message"]
    assert hear(task(), submission("return data[0] * 3.03"), policy="gpumode").accepted
    assert not hear(task(), submission("return data[0] * 4"), policy="gpumode").accepted


def test_the_checker_holds_where_it_is_stricter(hear, task, submission):
    exact = task(SCALING.replace("rtol=0.05", "rtol=0, atol=0"))
    verdict = hear(exact, submission("return data[0] * 3.0000005"))
    assert verdict["status"] == "wrong"
    assert "the problem's own checker rejects it: too far off." in verdict.error["message"]


def test_an_answer_for_the_written_seed_cannot_be_stored(hear, task, submission):
    stored = "import reference as r; return r.ref_kernel(r.generate_input(24, 3))"
    verdict = hear(task(yaml=TASK.replace('"size": 7', '"size": 24')), submission(stored))
    verdict.assert_is("wrong", "wrong_values")
    assert "In trial 1" in verdict.error["message"]


def test_a_checker_of_properties_allows_other_answers(hear, task, submission):
    folder = task(EIGENVECTORS)
    assert hear(folder, submission("w, v = torch.linalg.eigh(data); return w, -v")).accepted
    verdict = hear(folder, submission("w, v = torch.linalg.eigh(data); return -w, v"))
    assert verdict["status"] == "wrong"
    assert "the residual is too large" in verdict.error["message"]


def test_objects_among_the_inputs_and_a_reference_that_changes_settings(hear, task, submission):
    reference = """
        import dataclasses

        @dataclasses.dataclass
        class Config:
            dtype: torch.dtype
            layer: torch.nn.Module

        def generate_input(size, seed):
            return torch.randn(4, size), Config(torch.float32, torch.nn.Linear(size, 5)), {"up": 2}

        def ref_kernel(data):
            os.environ["SET_BY_A_TASK"] = "1"
            torch.backends.cudnn.deterministic = True
            x, config, options = data
            layer = torch.nn.Linear(x.shape[1], 5, dtype=config.dtype)
            layer.weight = torch.nn.Parameter(config.layer.weight)
            layer.bias = torch.nn.Parameter(config.layer.bias)
            return layer(x) * options["up"]

        def check_implementation(data, output):
            return torch.allclose(output, ref_kernel(data), atol=1e-4), ""
    """
    kernel = submission("return data[1].layer(data[0]) * data[2]['up']")
    hear(task(reference), kernel).assert_is("accepted")


def test_a_reference_in_float64_takes_answers_in_the_inputs_dtype(hear, task, submission):
    wide = task(SCALING.replace("data[0] * FACTOR", "data[0].double() * FACTOR"))
    hear(wide, submission("return data[0] * 3")).assert_is("accepted")


def test_a_submission_must_define_custom_kernel(hear, task, judge):
    verdict = hear(task(), judge.file("submission.py", "import reference\n"))
    assert verdict["status"] == "build_failed"
    assert "does not define custom_kernel" in verdict.error["message"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"yaml": TASK + "multi_gpu: true\n"}, "task.yml: multi_gpu is set"),
        ({"yaml": TASK.replace('"py"', '"cu"')}, 'task.yml: lang is "cu"'),
        ({"yaml": TASK + "gpus: [\n"}, "is not valid YAML"),
        ({"yaml": TASK.replace("../utils", "../../../utils")}, "utils.py) lies outside"),
        ({"yaml": TASK.replace("../utils.py", "task.yml")}, "(task.yml) is not a Python file"),
        ({"yaml": TASK.replace("../utils", "gone")}, "files[2].source (gone.py) is not a file"),
        ({"yaml": TASK.replace("7", "{a: 1}")}, "tests[0].size must be a number"),
        ({"yaml": TASK.partition("tests:")[0]}, "tests and benchmarks are both empty"),
        ({"reference": SCALING.replace("def ref_", "def my_")}, "does not define ref_kernel"),
        ({"reference": SCALING.replace("= torch.allc", "= not torch.allc")}, "rejects its ref"),
        ({"device": "cuda"}, "needs a GPU, and the device is the CPU"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_task_that_cannot_be_judged_is_refused_with_the_cause(
    hear, task, submission, changes, cause
):
    verdict = hear(task(**changes), submission("return data[0] * 3"))
    assert verdict["status"] == "bad_problem"
    assert cause in verdict.error["message"]
