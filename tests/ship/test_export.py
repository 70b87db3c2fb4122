"""`warpjudge export`, and the packages that it writes."""

import copy
import importlib
import io
import json
import linecache
import shutil
import subprocess
import sys
import types

import pytest
import torch
from conftest import COMMAND
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import make_fx

from warpjudge._export.calls import CannotExport, Signature, describe_call
from warpjudge._worker.calling import Calling

PROBLEM = """
import torch
from torch import nn

CONFIG = {"power": 2, "unread": 1}

def mean_square(x):
    return x.pow(CONFIG["power"]).mean(-1, keepdim=True)

class Model(nn.Module):
    def __init__(self, width, eps=1e-3, label="unused"):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.eps, self.label = eps, label
        self.root, self.shifts = torch.rsqrt, [0.0]
        self.register_buffer("table", torch.ones(width), persistent=False)

    def forward(self, x, gain=1.0):
        scale = self.root(mean_square(x) + self.eps + self.shifts[0]) * self.table
        return x * scale * self.weight * gain

def get_init_inputs():
    return [16]

def get_workloads():
    return [{"rows": 3}, {"rows": 8}]

def get_inputs(rows):
    return [torch.randn(rows, 16)]
"""

# It renames the parameter, imports a module beside it, and reads a file from the working folder.
CANDIDATE = """
from norm_parts import normalised

EPS = float(open("eps.txt").read())

class ModelNew(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(width))

    def forward(self, x):
        return normalised(x, EPS) * self.scale
"""

PARTS = """
CALLS = []

def normalised(x, eps):
    CALLS.append(x.shape)
    return x / (x.square().mean(-1, keepdim=True) + eps).sqrt()
"""


def export(folder, name, *options, problem=PROBLEM, candidate=CANDIDATE, out="out"):
    files = {"problem.py": problem, "candidate.py": candidate, "norm_parts.py": PARTS}
    for file, text in (files | {"eps.txt": "1e-3"}).items():
        (folder / file).write_text(text)
    command = [COMMAND, "export", "problem.py", "candidate.py", "--name", name, "--out", out]
    command += ["--json", "--device=cpu", "--allow-pytorch", "--no-timing", "--trials=2", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout)


def imported(name, code):
    spec = importlib.util.spec_from_file_location(name, code / "__init__.py")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def model_class(text=PROBLEM):
    name = f"model_{abs(hash(text))}"
    module = sys.modules[name] = types.ModuleType(name)
    linecache.cache[f"<{name}>"] = (0, None, text.splitlines(keepends=True), f"<{name}>")
    exec(compile(text, f"<{name}>", "exec"), vars(module))
    return module.Model


Model = model_class()


@pytest.fixture(scope="module", autouse=True)
def shared_cache(cache):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPJUDGE_CACHE", str(cache))
        yield


@pytest.fixture(scope="module")
def package(tmp_path_factory, shared_cache):
    folder = tmp_path_factory.mktemp("export")
    code, verdict = export(folder, "fast_norm", "--backward")
    assert (code, verdict["package"]["requirements"]) == (0, ["numpy"]), verdict["findings"]
    assert verdict["package"]["coverage"][-1] == "It also holds copies of eps.txt, norm_parts.py."
    for file in ("candidate.py", "norm_parts.py", "eps.txt"):
        (folder / file).unlink()
    return imported("fast_norm", folder / "out/build/torch-cpu")


@pytest.fixture
def calls(package):
    """The shapes that the kernel has been called on."""
    package.Model(16)
    calls = sys.modules["fast_norm._private.norm_parts"].CALLS
    calls.clear()
    return calls


def two_layers():
    model = nn.Sequential(Model(16), nn.Linear(16, 16), Model(16, label="other"))
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    return model


def test_apply_uses_each_modules_live_parameters(package, calls):
    model, x = two_layers().eval(), torch.randn(8, 16)
    plain, state = copy.deepcopy(model), torch.get_rng_state()
    assert (package.apply(model), package.apply(model)) == (2, 0)
    assert torch.equal(state, torch.get_rng_state())
    assert "norm_parts" not in sys.modules
    assert package.verdict["status"] == "accepted"
    plain.load_state_dict(two_layers().state_dict())
    model.load_state_dict(plain.state_dict())
    stored = io.BytesIO()
    torch.save(model, stored)
    stored.seek(0)
    with torch.inference_mode():
        for one in (model, copy.deepcopy(model), torch.load(stored, weights_only=False)):
            torch.testing.assert_close(one(x), plain(x))
    assert len(calls) == 6
    assert package.remove(model) == 2
    assert type(model[0]) is Model


def test_calls_that_were_not_judged_use_the_modules_own_forward(package, calls):
    module, x = package.Model(16), torch.randn(8, 16)
    assert package.uses_kernel(module, x=x, gain=1.0)
    others = [(x[:5],), (x.double(),), (torch.randn(16, 8).t(),), (x, 2.0), (x, torch.ones(()))]
    for arguments in others:
        assert torch.equal(module(*arguments), Model(16)(*arguments))
    with torch.autocast("cpu"):
        module(x)
    torch.vmap(module)(x[None])
    with forward_ad.dual_level():
        module(forward_ad.make_dual(x, x))
    assert copy.deepcopy(module).to("meta")(x.to("meta")).is_meta
    assert copy.deepcopy(module).double()(x).dtype == torch.float64
    module.eps = 0.5
    assert torch.equal(module(x), Model(16, 0.5)(x))
    assert calls == []


def test_other_modules_are_left_with_the_reason(package):
    with pytest.warns(UserWarning, match="left 0 as it is: its eps is 0.1, and the .* is 0.001"):
        assert package.apply(nn.Sequential(Model(16, 0.1), Model(16))) == 1
    with pytest.warns(UserWarning, match=r"its weight is of shape \[8\]"):
        assert package.apply(Model(8)) == 0
    for edit in (("+ self.eps", "- self.eps"), (".mean(", ".sum(")):
        with pytest.warns(UserWarning, match="its forward is not the code that was judged"):
            assert package.apply(model_class(PROBLEM.replace(*edit))(16)) == 0
    assert package.apply(model_class(PROBLEM.replace("* gain", "*gain  # edited"))(16)) == 1
    renamed = type("Norm", (Model,), {})
    with pytest.warns(UserWarning, match="found no module of class Model"):
        assert (package.apply(renamed(16)), package.apply(renamed(16), renamed)) == (0, 1)
    with pytest.warns(UserWarning, match=r"reads CONFIG\['power'\], which was judged with another"):
        assert package.apply(model_class(PROBLEM.replace('"power": 2', '"power": 4'))(16)) == 0
    assert package.apply(model_class(PROBLEM.replace('"unread": 1', '"unread": 2'))(16)) == 1


@pytest.mark.parametrize("compiles", [False, True])
@torch.no_grad()
def test_a_setting_that_changes_after_apply_is_noticed(package, calls, monkeypatch, compiles):
    module, x = Model(16), torch.randn(8, 16)
    package.apply(module)
    module = copy.deepcopy(module)
    options = {"dynamic": True, "fullgraph": True, "backend": "eager"}
    call = torch.compile(module, **options) if compiles else module
    changes = [
        lambda: monkeypatch.setattr(module, "root", torch.sqrt),
        lambda: monkeypatch.setitem(Model.forward.__globals__["CONFIG"], "power", 4),
        lambda: monkeypatch.setitem(module._buffers, "table", 2 * module.table),
        lambda: module.shifts.insert(0, 1.0),
    ]
    for change in changes:
        calls.clear()
        call(x)
        change()
        torch.testing.assert_close(call(x), Model.forward(module, x))
        assert len(calls) == 1
        monkeypatch.undo()
    torch._dynamo.reset()


def test_a_lazily_negated_view_reaches_the_kernel_with_its_values(package, monkeypatch):
    module, x = package.Model(16), torch.randn(8, 16)
    candidate = sys.modules["fast_norm._private._candidate"]
    monkeypatch.setattr(candidate, "normalised", lambda x, eps: torch.from_numpy(x.numpy()))
    with torch.no_grad():
        assert torch.equal(module(x._neg_view()), -x)


def test_two_packages_share_a_module(package, tmp_path):
    code = shutil.copytree(package.__path__[0], tmp_path / "code")
    judged = json.loads((code / "judged.json").read_text())
    (code / "judged.json").write_text(
        json.dumps(judged | {"name": "few", "cases": judged["cases"][:1]})
    )
    few, module, stored = imported("few", code), Model(16), io.BytesIO()
    assert [one.apply(module) for one in (package, few, package)] == [1, 1, 0]
    torch.save(module, stored)
    stored.seek(0)
    module = torch.load(stored, weights_only=False)

    def users(rows):
        return [one for one in (package, few) if one.uses_kernel(module, torch.ones(rows, 16))]

    assert (users(3), users(8)) == ([few], [package])
    assert (package.remove(module), users(3), users(8)) == (1, [few], [])
    assert (few.remove(module), type(module), vars(module).keys()) == (
        1,
        Model,
        vars(Model(16)).keys(),
    )


@pytest.mark.parametrize("compiles", [False, True])
def test_gradients_and_compiling(package, calls, compiles):
    model = two_layers()
    plain = copy.deepcopy(model)
    package.apply(model)
    call = torch.compile(model, fullgraph=True, backend="aot_eager") if compiles else model
    for rows, uses_kernel in ((3, True), (5, False), (8, True)):
        calls.clear()
        x = torch.randn(rows, 16)
        ours, theirs = call(x), plain(x)
        torch.testing.assert_close(ours, theirs)
        torch.testing.assert_close(
            torch.autograd.grad(ours.sum(), [*model.parameters()]),
            torch.autograd.grad(theirs.sum(), [*plain.parameters()]),
            rtol=1e-4,
            atol=1e-4,
        )
        assert bool(calls) == uses_kernel


@pytest.mark.parametrize("has_gradients", [False, True])
def test_a_tracer_records_the_operator(package, calls, has_gradients):
    module, x = package.Model(16), torch.randn(3, 16)
    with torch.set_grad_enabled(has_gradients):
        with FakeTensorMode(allow_non_fake_inputs=True) as mode:
            module(mode.from_tensor(x))
        assert calls == []
        assert "fast_norm.forward" in make_fx(module)(x).code


def test_the_operator_keeps_pytorchs_rules(package):
    tensors = [torch.randn(3, 16, requires_grad=True), torch.randn(16, requires_grad=True)]
    tensors.append(torch.ones(16))
    checks = ("test_schema", "test_faketensor", "test_autograd_registration")
    torch.library.opcheck(package.ops.forward, (tensors, 0), test_utils=checks)
    with pytest.raises(ValueError, match="where it was judged with"):
        package.ops.forward(tensors, 1)


STATEFUL = """
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.BatchNorm1d(4)

    def forward(self, x, total):
        total += x
        return {"y": self.norm(x), "nothing": None, "total": total}

ModelNew = Model

def get_init_inputs():
    return []

def get_inputs():
    return {0: torch.randn(32, 4), "total": torch.randn(32, 4)}
"""


def test_a_module_that_writes_and_has_modes(tmp_path):
    (tmp_path / "out").mkdir()
    code, verdict = export(tmp_path, "stateful", problem=STATEFUL, candidate=STATEFUL)
    assert code == 0, verdict["findings"]
    package = imported("stateful", tmp_path / "out/build/torch-cpu")
    module, plain, x = package.Model(), model_class(STATEFUL)(), torch.randn(32, 4)
    ours, theirs = torch.ones(32, 4), torch.ones(32, 4)
    assert not package.uses_kernel(module, x, ours)  # since its gradients were not judged
    with torch.no_grad():
        assert package.uses_kernel(module, x, ours)
        for call in (module, torch.compile(module, fullgraph=True, backend="aot_eager")):
            output = call(x, ours)
            torch.testing.assert_close(output, plain(x, theirs))
            assert output["total"] is ours
        torch.testing.assert_close((ours, module.state_dict()), (theirs, plain.state_dict()))
        assert not package.uses_kernel(module.eval(), x, ours)
        module.train().norm.register_forward_hook(lambda *_: None)
        assert not package.uses_kernel(module, x, ours)

    class BatchNorm1d(nn.BatchNorm1d):
        def forward(self, x):
            return -super().forward(x)

    plain.norm = BatchNorm1d(4)
    with pytest.warns(UserWarning, match=r"its norm\.forward is not the code"):
        assert package.apply(plain) == 0


LINEAR = """
import torch
from torch import nn

class Model(nn.Linear):
    def forward(self, x):
        return x @ self.weight.t()

def get_init_inputs():
    return [8, 8, False]

def get_inputs():
    return [torch.randn(4, 8)]
"""

KEEPS_TRANSPOSE = """
class ModelNew(Model):
    packed = None

    def forward(self, x):
        if self.packed is None:
            self.packed = self.weight.t().contiguous()
        return x @ self.packed
"""


def test_a_kernel_that_keeps_what_it_derived_from_parameters_is_refused(tmp_path):
    code, verdict = export(tmp_path, "stale", problem=LINEAR, candidate=KEEPS_TRANSPOSE)
    assert (code, (tmp_path / "out").exists()) == (2, False)
    assert "must read its parameters in every call" in verdict["findings"][0]["fix"]


def test_a_reference_that_returns_a_view_is_refused():
    model, way = nn.Flatten(0), Calling([])
    with pytest.raises(CannotExport, match="returns a view of an argument"):
        describe_call(model, Signature(model), [], [torch.ones(2, 2)], way)


def test_a_rejected_kernel_is_not_exported(tmp_path):
    code, verdict = export(tmp_path, "wrong", candidate=CANDIDATE.replace("* self", "+ self"))
    assert (code, verdict["status"], verdict["package"]) == (1, "wrong", None)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "out", "words"),
    [
        ("Fast-Norm", "out", "a name to import"),
        ("n", "out", "a name to import"),
        ("json", "out", "Python or PyTorch has taken"),
        ("pytest", "out", "already imports"),
        ("fine", ".", "an earlier export"),
        ("fine", "problem.py", "an earlier export"),
    ],
)
def test_bad_names_and_folders_are_refused(tmp_path, name, out, words):
    code, verdict = export(tmp_path, name, out=out)
    assert (code, words in verdict["findings"][0]["message"]) == (2, True)
    assert (tmp_path / "problem.py").read_text() == PROBLEM


def test_a_cuda_graph_replays_the_kernel(gpu, judge):
    problem, candidate = judge.root / "problems/rms_norm.py", judge.examples / "rms_norm_triton.py"
    done = judge.run("export", problem, candidate, "--name=gpu_norm", "--out=out", "--backward")
    assert done.returncode == 0, done.stdout + done.stderr
    package = imported("gpu_norm", judge.folder / "out/build/torch-cuda")
    module, graph = package.Model(2048).cuda(), torch.cuda.CUDAGraph()
    x = torch.randn(37, 2048, dtype=torch.bfloat16, device=gpu)
    with torch.no_grad():
        module(x)
        with torch.cuda.graph(graph):
            assert package.uses_kernel(module, x)
            output = module(x)
        x.normal_()
        graph.replay()
        assert torch.equal(output, module(x))
        assert torch.equal(output, torch.compile(module, fullgraph=True)(x))
