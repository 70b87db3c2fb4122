"""Grouping, timing and writing modules of many kinds, in this process, which saves its start."""

import os
import runpy
import subprocess
import sys
import types
from pathlib import Path

import pytest
import torch

from warpjudge._capture import CaptureError, UsageError, calls, example, timing
from warpjudge._capture.server import Requests

MODELS = Path(__file__).with_name("models.py")


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Loads and times a model, as the command does."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "argv", [])

    def study(function, depth=0):
        requests = Requests()
        requests.load(str(MODELS), function, on_gpu=False, keeps_modes=False)
        with torch.no_grad():
            requests.record(depth)
            modules = requests.time(budget_s=0)["modules"]

        def write(kind):
            (place,) = (place for place, one in enumerate(modules) if one["kind"] == kind)
            workloads = list(range(len(modules[place]["workloads"])))
            with torch.no_grad():
                requests.draft(place, workloads, str(tmp_path), kind)
            problem = types.SimpleNamespace(**runpy.run_path(str(tmp_path / f"{kind}.py")))
            problem.text = (tmp_path / f"{kind}.py").read_text()
            problem.draw = lambda: problem.get_inputs(**problem.get_workloads()[0])
            return problem

        return modules, write

    yield study
    sys.modules.pop("models", None)


def test_modules_that_differ_in_a_setting_stay_apart(study):
    modules, _ = study("three_norms")
    groups = [(one["path"], one["instances"]) for one in modules if one["is_offered"]]
    assert groups == [("0", 2), ("2", 1), ("3", 1), ("4", 1)]


def test_modules_that_make_tensors_of_other_numbers_stay_apart(study):
    assert [one["instances"] for one in study("numbered")[0] if one["is_offered"]] == [1, 2]


def test_time_goes_to_the_module_that_spends_it_and_to_those_around_it(study):
    modules, _ = study("sleeping")
    times = {one["path"]: one["workloads"][0] for one in modules}
    assert times["0.0"]["calls"] == 2
    assert times["0.0"]["own_us"] >= 39_000
    assert times["0"]["time_us"] - times["0"]["own_us"] >= 19_000
    assert times[""]["time_us"] == pytest.approx(sum(one["own_us"] for one in times.values()))


def test_the_least_work_counts_inputs_weights_outputs_and_products(study):
    modules, _ = study("decoder")
    (linear,) = (one for one in modules if one["path"] == "layers.0.both")
    assert linear["workloads"][0]["work"] == {
        "bytes": 2 * (24 * 32 + 32 * 64 + 64 + 24 * 64),
        "operations": {"bf16": 2 * 24 * 32 * 64},
    }


def test_tables_are_recorded_and_activations_drawn(study):
    problem = study("decoder", depth=1)[1]("Attention")
    first, second = problem.draw(), problem.draw()
    cos = torch.outer(torch.arange(12), torch.arange(32) / 7).cos().bfloat16()
    assert torch.equal(first["cos"], cos)
    assert torch.equal(first["mask"], torch.ones(12, 12, dtype=torch.bool).tril())
    assert not torch.equal(first[0], second[0])
    assert first[0].float().std().item() == pytest.approx(1, abs=0.2)
    assert problem.TARGET == "models.Attention"


def test_only_the_code_that_a_module_needs_is_copied(study):
    text = study("decoder", depth=1)[1]("Attention").text
    assert "def rotated(" in text
    assert "class Norm" not in text
    assert "A secret" not in text


def test_text_that_is_never_read_is_left_out(study):
    problem = study("private")[1]("Private")
    assert "A secret" not in problem.text
    assert problem.Model().train()(torch.tensor(-3.0)) == -2


def test_code_from_a_folder_that_the_example_adds_is_copied(study, tmp_path, monkeypatch):
    code = "import torch\nclass Far(torch.nn.Module):\n    def forward(self, x): return -x\n"
    (tmp_path / "far_away.py").write_text(code)
    monkeypatch.setenv("FOLDER_OF_CODE", str(tmp_path))
    assert "class Far(" in study("elsewhere")[1]("Far").text


def test_drawn_values_keep_to_the_domain_of_the_real_ones(study):
    chances, edges, shares = study("bounded")[1]("Bounded").draw()
    assert 0 <= chances.min() < chances.max() < 1
    assert (edges.diff() >= 0).all()
    torch.testing.assert_close(shares.sum(-1), torch.ones(4))


def test_code_that_cannot_be_copied_is_imported(study):
    problem = study("registered")[1]("Registered")
    assert "from models import Registered" in problem.text
    assert problem.Model()(torch.zeros(1)).item() == 1


def test_the_class_may_be_called_model(study):
    problem = study("named_model")[1]("Model")
    assert problem.Model.__base__.__name__ == "Model"
    assert problem.Model()(torch.ones(1)) == torch.ones(1).sin()


def test_attributes_keep_their_types(study):
    model = study("configured")[1]("Configured").Model()
    assert (model.mode.name, model.range.high) == ("SUBTRACT", float("inf"))
    assert (model.scales["größe"], model.scales["new"]) == (2, 0)
    assert model.activation.keywords == {"approximate": "tanh"}
    assert torch.equal(model.table, torch.linspace(0, 1, 32))


def test_channels_stay_last_and_variances_positive(study):
    problem = study("convolution", depth=1)[1]("Sequential")
    convolution, norm, _ = problem.Model()
    for tensor in (convolution.weight, *problem.draw()):
        assert tensor.is_contiguous(memory_format=torch.channels_last)
    assert not norm.training
    assert norm.running_var.min() > 0


def test_indices_are_drawn_if_nothing_else_varies_and_offsets_kept(study):
    problem = study("bags")[1]("EmbeddingBag")
    (ids, offsets), (other_ids, _) = problem.draw(), problem.draw()
    assert not torch.equal(ids, other_ids)
    assert 0 <= ids.min() < ids.max() < 100
    assert torch.equal(offsets, torch.arange(20) * 3)


def test_a_tensor_that_is_passed_twice_stays_one(study):
    query, key, value = study("self_attention")[1]("MultiheadAttention").draw()
    assert query is key is value


@pytest.mark.parametrize(
    ("function", "kind", "cause"),
    [
        ("with_lambda", "Applying", "self.function needs .*<lambda>, which is not defined at the"),
        ("local_class", "Inner", "it needs .*Inner, which is not defined at the top level"),
        ("private", "LoggedIn", "api_key, which looks like a secret"),
        ("difference", "Difference", "NaN on drawn inputs"),
        ("swapped", "Norm", "it holds the exported kernel fast_norm"),
        ("hooked", "Norm", "it has hooks"),
        ("blind", "Blind", "its output is the same whatever values are drawn"),
    ],
)
def test_a_module_that_cannot_be_written_names_the_cause(study, function, kind, cause):
    with pytest.raises(CaptureError, match=cause):
        study(function)[1](kind)


@pytest.mark.parametrize(
    ("function", "cause"), [("growing", "arguments change"), ("mixed", "autocast")]
)
def test_a_call_that_the_judge_cannot_make_names_the_cause(study, function, cause):
    modules, _ = study(function)
    assert cause in modules[-1]["workloads"][0]["obstacle"]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("absent", "has no function absent"),
        ("only_a_model", r"must return \(model, arguments\)"),
        ("no_module", "must return an nn.Module first"),
    ],
)
def test_a_function_that_returns_something_else_is_refused(study, function, message):
    with pytest.raises(UsageError, match=message):
        study(function)


@pytest.mark.skipif(not os.path.exists("/proc/self/schedstat"), reason="needs the kernel's count")
def test_a_core_that_other_work_holds_is_noticed():
    model = torch.nn.Linear(128, 128)
    given = example.Example(model, ((torch.ones(512, 128),), {}), torch.device("cpu"), [])
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    with subprocess.Popen(["yes"], stdout=subprocess.DEVNULL) as other:
        try:
            times = timing.measure(given, calls.follow(given), budget_s=0.2)
        finally:
            other.kill()
            os.sched_setaffinity(0, cores)
    assert 0.2 < times.waiting_share < 1


def test_a_kernel_goes_to_the_call_whose_operator_launched_it():
    """The profile is real, and the kernels that a GPU would add to it are made up."""
    model = torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Sequential(torch.nn.Sigmoid()))
    cpu = torch.device("cpu")
    with calls.wrapping(model, timing.with_span):
        events = timing.profile(example.Example(model, ((torch.ones(1),), {}), cpu, []))
    ids = {event.name(): event.correlation_id() for event in events}

    def kernel(launcher, duration_us):
        return types.SimpleNamespace(
            device_type=lambda: torch.autograd.DeviceType.CUDA,
            is_user_annotation=lambda: False,
            linked_correlation_id=lambda: ids[launcher],
            duration_ns=lambda: 1000 * duration_us,
        )

    in_no_operator = kernel(f"warpjudge::{id(model[1])}", 5)
    kernels = [kernel("aten::tanh", 1), kernel("aten::tanh", 2), kernel("aten::sigmoid", 7)]
    called, own_us = timing.device_time_by_call([*events, *kernels, in_no_operator])
    assert called == [id(module) for module in model.modules()]
    assert own_us == [0, 3, 5, 7]
