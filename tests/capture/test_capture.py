"""`warpjudge capture`, as a user runs it."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import Judge

MODELS = Path(__file__).with_name("models.py")
QUICK = ("--timing-budget", "0.1")


def capture(judge, function, *options, device="cpu"):
    return judge.run("capture", function, "--out", "out", "--device", device, *QUICK, *options)


@pytest.fixture(scope="module")
def captured(tmp_path_factory, cache):
    """The folder of problems and the JSON. The model's own file is gone."""
    judge = Judge(tmp_path_factory.mktemp("capture"))
    model = judge.folder / "größe-1.5.py"
    model.write_bytes(b"\xef\xbb\xbf" + MODELS.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPJUDGE_CACHE", str(cache))
        done = capture(judge, f"{model.name}:decoder", "--json")
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert (judge.folder / "out/capture.json").read_text() == done.stdout
    model.unlink()
    return judge.folder / "out/problems", json.loads(done.stdout)


def test_equal_modules_become_one_problem(captured):
    folder, result = captured
    counts = {
        module["name"]: (module["instances"], module["calls"]) for module in result["modules"]
    }
    assert counts == {
        "Attention": (2, 2),
        "Embedding": (1, 1),
        "Gate": (2, 2),
        "Linear_both": (2, 2),
        "Linear_qkv": (2, 2),
        "Norm": (3, 3),
        "Remembering": (1, 1),
    }
    assert {path.stem for path in folder.glob("*.py")} == counts.keys() - {"Remembering"}
    savings = [module["saving_us"] for module in result["modules"]]
    assert savings == sorted(savings, reverse=True)
    assert all(0 < module["floor_us"] <= module["time_us"] for module in result["modules"])
    assert {left["name"] for left in result["left"]} == {"Decoder", "Layer", "Dropout"}


def test_a_module_whose_arguments_cannot_be_stored_says_so(captured):
    (module,) = (one for one in captured[1]["modules"] if one["name"] == "Remembering")
    assert module["problem"] is None
    assert "its argument 1 holds a Cache, which cannot be stored" in module["notes"][0]


def test_a_problem_judges_a_subclass_on_the_real_shapes(captured, judge, hear):
    def with_norm(formula):
        text = f"class ModelNew(Model):\n    def forward(self, x):\n        return {formula}\n"
        return hear(captured[0] / "Norm.py", judge.file("kernel.py", text))

    right = with_norm("nn.functional.rms_norm(x, (32,), self.weight, self.eps)")
    assert right.accepted, right["findings"]
    assert [workload["axes"] for workload in right["workloads"]] == [
        {"shape": "2x12x32", "calls": 2},
        {"shape": "2x32", "calls": 1},
    ]
    assert with_norm("nn.functional.rms_norm(x, (32,), None, self.eps)")["status"] == "wrong"


STRIDED = """
class ModelNew(Model):
    def forward(self, gate, up):
        assert (gate.dtype, gate.stride()) == (torch.bfloat16, (768, 64, 1)), gate.stride()
        return super().forward(gate, up)
"""

RECORDED = """
class ModelNew(Model):
    def forward(self, x, *, cos, mask):
        causal = torch.ones(12, 12, dtype=torch.bool, device=x.device).tril()
        return super().forward(x, cos=cos, mask=causal)
"""


@pytest.mark.parametrize(("name", "kernel"), [("Gate", STRIDED), ("Attention", RECORDED)])
def test_a_kernel_gets_the_real_strides_and_masks(captured, judge, hear, name, kernel):
    verdict = hear(captured[0] / f"{name}.py", judge.file("kernel.py", kernel))
    assert verdict.accepted, verdict["findings"]


def test_an_edited_problem_is_kept_and_any_other_replaced(captured, judge):
    problems = shutil.copytree(captured[0], judge.folder / "out/problems")
    edited = (problems / "Norm.py").read_text().replace("1e-06", "1e-05")
    (problems / "Norm.py").write_text(edited)
    shutil.copy(problems / "Gate.py", problems / "Sequential.py")
    done = capture(judge, f"{MODELS}:norm")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Norm.py has been edited, and was left as it is" in " ".join(done.stdout.split())
    assert "2 problems in out/problems" in done.stdout
    assert (problems / "Norm.py").read_text() == edited
    assert "class Model(nn.Sequential)" in (problems / "Sequential.py").read_text()


def test_a_model_that_fails_names_the_cause_and_the_line(judge):
    done = capture(judge, f"{MODELS}:mismatched")
    assert done.returncode == 3
    assert "cannot be captured: RuntimeError: The size of tensor" in done.stderr
    assert f"models.py:{judge.line_of(MODELS, 'torch.rsqrt')}" in done.stderr


@pytest.mark.parametrize(
    ("function", "message"),
    [("model.py", "as FILE.py:FUNCTION"), ("none.py:f", "There is no file none.py")],
)
def test_a_badly_named_function_is_refused_before_anything_is_written(judge, function, message):
    done = capture(judge, function)
    assert done.returncode == 2
    assert message in done.stderr
    assert not (judge.folder / "out").exists()


def test_on_a_gpu_the_kernels_times_add_up_and_strides_are_kept(judge, gpu, hear):
    done = capture(judge, f"{MODELS}:decoder", "--json", device=gpu)
    assert done.returncode == 0, done.stdout
    result = json.loads(done.stdout)
    assert result["parts_us"] == pytest.approx(result["model_us"], rel=0.5)
    assert all(module["time_us"] > 0 for module in result["modules"])
    assert sum(module["problem"] is not None for module in result["modules"]) == 6
    for name, kernel in (("Gate", STRIDED), ("Attention", RECORDED)):
        problem = judge.folder / f"out/problems/{name}.py"
        verdict = hear(problem, judge.file("kernel.py", kernel), device=gpu)
        assert verdict.accepted, verdict["findings"]
