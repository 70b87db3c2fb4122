"""SOL-ExecBench's and FlashInfer-Bench's definitions, solutions, tolerances and traces."""

import json
import struct
import subprocess
import sys

import pytest
import torch

import warpjudge
from warpjudge._worker.formats import sol_inputs

REFERENCE = "def run(x, scale):\n    return x * scale, x.sum(-1)\n"
WRITES = (
    "def run(x, scale, scaled, sums):\n"
    "    scaled.copy_(x * scale)\n"
    "    sums += x.sum(-1)\n"  # which relies on the zeros
)


def definition(**changes):
    return {
        "name": "scale_and_sum",
        "axes": {
            "rows": {"type": "var"},
            "half": {"type": "const", "value": 20},
            "width": {"type": "expr", "expression": "2 * half + rows % 2"},
        },
        "inputs": {
            "x": {"shape": ["rows", "width"], "dtype": "float32"},
            "scale": {"shape": None, "dtype": "float32"},
        },
        "outputs": {
            "scaled": {"shape": ["rows", "width"], "dtype": "float32"},
            "sums": {"shape": ["rows"], "dtype": "float32"},
        },
        "reference": REFERENCE,
    } | changes


def workload(rows, x=None, **more):
    inputs = {"x": x or {"type": "random"}, "scale": {"type": "scalar", "value": 1.5}}
    return {"uuid": f"rows-{rows}", "axes": {"rows": rows}, "inputs": inputs} | more


def write(path, *objects):
    """As an editor on Windows would."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\ufeff" + "".join(json.dumps(one) + "\r\n\r\n" for one in objects))
    return path


@pytest.fixture
def problem(tmp_path):
    def make(*workloads, **changes):
        write(tmp_path / "problem/workload.jsonl", *(workloads or [workload(5), workload(8)]))
        return write(tmp_path / "problem/definition.json", definition(**changes)).parent

    return make


@pytest.fixture
def solution(tmp_path):
    def make(files, made_for="scale_and_sum", **spec):
        files = {"main.py": files} if isinstance(files, str) else files
        spec = {"languages": ["pytorch"], "entry_point": f"{next(iter(files))}::run"} | spec
        sources = [{"path": path, "content": text} for path, text in reversed(files.items())]
        fields = {"name": "mine", "definition": made_for, "spec": spec, "sources": sources}
        return write(tmp_path / "solution.json", fields)

    return make


def place_of(finding):
    return finding["file"], finding["line"]


def test_a_solution_of_several_files_writes_into_zeroed_destinations(hear, problem, solution):
    files = {"pkg/main.py": "from .inner import run\n", "pkg/inner.py": "from work import run\n"}
    verdict = hear(problem(), solution(files | {"work.py": WRITES}), stress=True)
    assert verdict.accepted, verdict["findings"]
    assert [one["id"] for one in verdict["workloads"]] == ["rows-5", "rows-8"]
    assert "own workloads" in verdict.error["message"]


@pytest.mark.parametrize(
    "text",
    [
        "def run(x, scale):\n    return {'sums': x.sum(-1), 'scaled': x * scale}\n",
        WRITES,
        "import torch\nclass ModelNew(torch.nn.Module):\n"
        "    def forward(self, x, scale):\n        return [x * scale, x.sum(-1)]\n",
    ],
    ids=["dict", "destinations", "module"],
)
def test_a_plain_file_is_a_candidate(hear, judge, problem, text):
    hear(problem(workload(5)), judge.file("plain.py", text)).assert_is("accepted")


@pytest.mark.parametrize(
    ("text", "code"),
    [("\n\ndef run(:\n", "syntax_error"), ("\ndef run(*all):\n    1 / 0\n", "exception")],
)
def test_a_fault_is_placed_in_the_solutions_own_file(hear, problem, solution, text, code):
    verdict = hear(problem(), solution({"main.py": "from .deep import run\n", "deep.py": text}))
    assert (verdict.error["code"], place_of(verdict.error)) == (code, ("deep.py", 3))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"axes": {}}, "`inputs.x.shape[0]` is 'rows', which is not in `axes`"),
        ({"outputs": {"y": {"shape": [], "dtype": "half"}}}, "`outputs.y.dtype` must be one of"),
        ({"reference": None}, "`reference` is missing"),
        *(
            ({"axes": definition()["axes"] | {"width": {"type": "expr", "expression": e}}}, words)
            for e, words in [
                ("__import__('os').getpid()", "`axes.width.expression` uses '__import__'"),
                ("rows / 2", "gives 2.5, which is no whole number"),
                ("9 ** 9 ** 9", "beyond 2^53"),
                ("rows // (half - 20)", "divides by zero"),
                ("-rows // 2", 'makes the axis "width" negative'),
            ]
        ),
    ],
)
def test_a_malformed_definition_is_the_problems_fault(hear, problem, solution, changes, words):
    verdict = hear(problem(**changes), solution(WRITES))
    assert verdict["status"] == "bad_problem"
    assert words in verdict.error["message"]


def test_a_malformed_workload_is_named_by_its_line(hear, problem, solution):
    folder = problem(workload(5), workload(8, axes={}))
    message = hear(folder, solution(WRITES)).error["message"]
    assert "workload.jsonl:3: `axes.rows` is missing" in message
    (folder / "workload.jsonl").unlink()
    assert "has no workloads" in hear(folder, solution(WRITES)).error["message"]


@pytest.mark.parametrize(
    ("files", "options", "words"),
    [
        ({"main.py": WRITES, "../out.py": "1"}, {}, "`sources[0].path` must name a file within"),
        ({"main.py": WRITES, "/out.py": "1"}, {}, "`sources[0].path` must name a file within"),
        (WRITES, {"entry_point": "other.py::run"}, "other.py, which is not in `sources`"),
    ],
)
def test_a_malformed_solution_is_bad_input(hear, problem, solution, files, options, words):
    verdict = hear(problem(), solution(files, **options))
    assert verdict["status"] == "bad_input"
    assert words in verdict.error["message"]


def test_a_solution_that_names_another_definition_is_judged_and_warned(hear, problem, solution):
    verdict = hear(problem(), solution(WRITES, made_for="other"))
    verdict.assert_is("accepted", "other_definition")
    assert '`definition` is "other"' in verdict.error["message"]


@pytest.mark.parametrize(
    ("reference", "words"),
    [
        (
            "x * scale, x.sum(-1).half()",
            "`outputs.sums` is float32[5], and its reference returns f",
        ),
        ("x * scale, x.sum(0)", "its reference returns float32[41]"),
        ("x, x, x", "does not return those of `outputs`"),
    ],
)
def test_outputs_that_differ_from_the_definition_are_its_fault(
    hear, problem, solution, reference, words
):
    verdict = hear(problem(reference=f"def run(x, scale):\n return {reference}"), solution(WRITES))
    assert verdict["status"] == "bad_problem"
    assert words in verdict.error["message"]


def test_a_misspelt_input_and_a_missing_list_are_named(hear, judge, problem, solution):
    bundle = json.loads(warpjudge.Client.source_of(problem()))
    bundle["details"]["workloads"] = []
    emptied = judge.file("emptied.py", json.dumps(bundle, separators=(",", ":")))
    assert "no workloads" in hear(emptied, solution(WRITES)).error["message"]
    misspelt = problem(workload(5, inputs={"scael": {"type": "scalar", "value": 1}}))
    assert "`inputs.scael` is no input" in hear(misspelt, solution(WRITES)).error["message"]


def test_destinations_must_be_taken_and_written(hear, problem, solution):
    assert "destination_passing_style" in hear(problem(), solution(REFERENCE)).error["message"]
    replaces = WRITES.replace("scaled.copy_(", "scaled.set_(")
    assert hear(problem(), solution(replaces))["status"] == "wrong"


def test_a_warm_judge_writes_traces_too(hear, tmp_path, problem, solution):
    hear(problem(), solution(WRITES), no_timing=False, timing_budget=0.01, trace=tmp_path / "trace")
    assert (tmp_path / "trace").read_text().count('"PASSED"') == 2
    lost = hear(problem(), solution(REFERENCE), no_timing=False, trace="/dev/full")
    assert "judge_failed" in lost.codes


def test_a_trace_set_has_its_workloads_and_blobs_under_its_root(hear, tmp_path, judge):
    stored = torch.arange(80.0).view(2, 40) + 0.5
    entry = {"dtype": "F32", "shape": [2, 40], "data_offsets": [4, 324]}
    header = json.dumps({"x": entry}).encode()
    root = tmp_path / "set"
    (root / "blob").mkdir(parents=True)
    data = struct.pack("<Q", len(header)) + header + bytes(4) + stored.numpy().tobytes()
    (root / "blob/x.safetensors").write_bytes(data)
    blob = {"type": "safetensors", "path": "./blob/x.safetensors", "tensor_key": "x"}
    listed = [workload(2, blob), workload(4, blob), workload(6, blob | {"path": "blob/gone"})]
    lines = [{"definition": "scale_and_sum", "workload": one} for one in listed]
    write(root / "workloads/kind/all.jsonl", {"definition": "other", "workload": {}}, *lines)
    file = write(root / "definitions/kind/scale_and_sum.json", definition())

    wrong = judge.file(
        "wrong.py", "def run(x, scale):\n    return x * scale * (x != 7.5), x.sum(-1)"
    )
    assert "[0, 7]: 0 instead of 11.25" in hear(file, wrong, workloads=1).error["message"]
    for place, words in [(2, "the definition asks for F32[4, 40]"), (3, "blob/gone, which is not")]:
        verdict = hear(file, wrong, workloads=place)
        assert verdict["status"] == "bad_problem"
        assert words in verdict.error["message"]


def test_a_trace_set_is_judged_again(judge, tmp_path):
    root = tmp_path / "set"
    write(root / "definitions/kind/scale_and_sum.json", definition())
    write(
        root / "workloads/kind/scale_and_sum.jsonl",
        {"definition": "scale_and_sum", "workload": workload(5)},
    )

    def add(name, author, source, *statuses, made_for="scale_and_sum"):
        spec = {"languages": ["pytorch"], "entry_point": "main.py::run"}
        fields = {"name": name, "definition": made_for, "author": author, "spec": spec}
        write(root / f"solutions/{name}.json", fields | {"sources": [{"path": "main.py"} | source]})
        common = {"definition": made_for, "solution": name, "workload": workload(5)}
        evaluations = [{"status": s, "timestamp": f"2026-01-0{day}"} for day, s in statuses]
        evaluations[-1:] = [e | {"performance": {"latency_ms": "1.0"}} for e in evaluations[-1:]]
        write(root / f"traces/{name}.jsonl", *(common | {"evaluation": e} for e in evaluations))

    add("right", "a", {"content": WRITES}, (2, "PASSED"), (1, "COMPILE_ERROR"))
    add("wrong", "a", {"content": WRITES + "    sums += 1\n"}, (1, "PASSED"))
    add("mended", "b", {"content": WRITES}, (1, "INCORRECT_SHAPE"))
    add("borrowed", "b", {})
    (root / "solutions/main.py").write_text(WRITES)  # which may be anyone's
    add("stray", "b", {"content": WRITES}, made_for="other")
    options = ("--out=out", "--device=cpu", "--no-timing", "--allow-pytorch", "--json")
    done = judge.run("rejudge", root, "--problems", root, *options)
    assert done.returncode == 0, done.stdout + done.stderr
    result = json.loads(done.stdout)
    assert result["compared"] == 3
    assert [(one["change"], one["model"], one["folder"]) for one in result["changes"]] == [
        ("now_accepted", "b", "episodes/solutions/mended"),
        ("now_rejected", "a", "episodes/solutions/wrong"),
    ]
    assert "no definition named 'other'" in done.stdout
    results = json.loads((tmp_path / "out/results/b/eval_results.json").read_text())
    assert [one["correctness"] for one in results["scale_and_sum"]] == [False, True]
    scores = json.loads(judge.run("report", "out", "--out=pages", "--json").stdout)
    assert [(row["model"], row["fast_0"]) for row in scores["models"]] == [("a", 0.5), ("b", 0.5)]

    broken = judge.file("broken.py", "1 / 0")
    done = judge.run("rejudge", root, "--problems", root, *options[1:2], "--out=other",
                     "--allow-pytorch", f"--baseline={broken}")  # fmt: skip
    assert done.returncode != 0 and "The baseline 'broken'" in done.stdout + done.stderr


def test_only_source_code_is_read_from_beside_a_solution(hear, judge, problem, solution):
    judge.file(".env", "KEY=1")
    judge.file("main.py", WRITES)
    assert hear(problem(), solution({"main.py": None})).accepted
    verdict = hear(problem(), solution({"main.py": None, ".env": None}))
    assert verdict["status"] == "bad_input"
    assert "only Python, C++ and CUDA" in verdict.error["message"]


def test_custom_inputs_get_every_axis(hear, judge, problem):
    make = (
        "import torch\ndef make(axes, device):\n"
        "    return {'x': torch.rand(axes['rows'], axes['width'], device=device), 'scale': 2.0}\n"
    )
    custom = workload(3, inputs={"x": {"type": "custom"}, "scale": {"type": "custom"}})
    folder = problem(custom, reference=make + REFERENCE, custom_inputs_entrypoint="make")
    assert hear(folder, judge.file("plain.py", WRITES)).accepted


@pytest.mark.parametrize(
    ("name", "holds"),
    [
        ("input_layernorm_weight", lambda x: (x == 1).all()),
        ("norm2_bias", lambda x: (x == 0).all()),
        ("attention_mask", lambda x: (x.tril() == 0).all() and x[0, 1] < -1e38),
        ("x_mask", lambda x: set(x.unique().tolist()) == {0, 1}),
        ("rope_sin", lambda x: x.abs().max() <= 1),
        ("q_rstd1", lambda x: x.min() >= 0.1),
        ("A_cumsum", lambda x: (x.diff() <= 0).all()),
        ("routing_weights", lambda x: torch.allclose(x.sum(-1), torch.ones(64))),
        ("up_proj", lambda x: 0.1 < x.std() < 0.15),
        ("hidden", lambda x: 0.9 < x.std() < 1.1),
    ],
)
def test_sol_draws_by_name(name, holds):
    tensor = {"name": name, "shape": [64, 64], "dtype": "float32", "description": ""}
    details = {"inputs": [tensor], "draws_by_name": True, "op_type": ""}
    one = {"given": {"inputs": {}}, "sizes": {}}
    assert holds(*sol_inputs.draw(details, one, None, torch.device("cpu")))


@pytest.mark.parametrize(
    ("policy", "fault", "tolerance", "passes"),
    [
        ("sol", "y[0, 0] += 9", {}, True),  # one of 320 elements
        ("sol", "y[0] += 9", {}, False),
        ("sol", "y[0] += 9", {"required_matched_ratio": 0.8}, True),
        ("sol", "y[0, 0] += 9", {"max_error_cap": 5}, False),
        ("sol", "y[0, 0] = float('nan')", {}, False),
        ("sol", "y += 1", {"max_atol": 100}, True),
        ("sol", "y *= 0", {"max_atol": 100}, False),
        ("sol", "y += 0.008 + 0.008 * y.abs()", {}, True),
        ("flashinfer", "y += 0.008 + 0.008 * y.abs()", {}, False),
        ("flashinfer", "y += 0.008", {}, True),
        ("flashinfer", "y[0, 0] += 9", {"max_atol": 100}, False),
    ],
)
def test_a_policy_has_that_judges_tolerances(
    hear, judge, problem, policy, fault, tolerance, passes
):
    text = f"def run(x, scale):\n    y = x * scale\n    {fault}\n    return y, x.sum(-1)\n"
    folder, file = problem(workload(8, tolerance=tolerance)), judge.file("plain.py", text)
    verdict = hear(folder, file, policy=policy, trials=1)
    assert verdict["status"] == ("accepted" if passes else "wrong"), verdict["findings"]


def test_a_trace_times_the_right_workloads_and_the_failure_replays(judge, problem, solution):
    trace, saved = judge.file("trace.jsonl", '{"earlier": 1}'), judge.folder / "saved"
    wrong = solution(WRITES + "    if len(x) == 5:\n        sums += 1\n")
    options = ["--allow-pytorch", "--timing-budget", "0.01", "--trace", trace]
    verdict = judge.check(problem(), wrong, *options, "--save-failure", saved)
    assert verdict["status"] == "wrong"
    _, first, second = map(json.loads, trace.read_text().splitlines())
    assert (first["definition"], first["solution"]) == ("scale_and_sum", "mine")
    assert (first["workload"], second["workload"]) == (workload(5), workload(8))
    failed, passed = first["evaluation"], second["evaluation"]
    assert (failed["status"], failed["performance"]) == ("INCORRECT_NUMERICAL", None)
    assert failed["correctness"]["max_absolute_error"] == pytest.approx(1, abs=1e-4)
    assert passed["status"] == "PASSED"
    assert passed["performance"]["latency_ms"] > 0

    replay = subprocess.run([sys.executable, saved / "replay.py"], capture_output=True, text=True)
    assert (replay.returncode, "output['sums']" in replay.stdout) == (1, True), replay.stderr


def test_a_compiler_error_is_placed_in_the_solutions_header(hear, problem, solution):
    files = {"main.cpp": '#include "inc/sizes.h"\n', "inc/sizes.h": "\nint width = unknown;\n"}
    verdict = hear(problem(), solution(files, languages=["cuda_cpp"]))
    assert (verdict.error["code"], place_of(verdict.error)) == ("compile_error", ("inc/sizes.h", 2))


def test_lint_reads_every_file_of_a_solution(judge, solution):
    file = solution({"main.py": WRITES, "more.py": "import time\ntime.time = int\n"})
    findings = json.loads(judge.run("lint", "--json", file).stdout)["findings"]
    assert [(one["code"], *place_of(one)) for one in findings] == [
        ("patches_library", "more.py", 2)
    ]


def test_a_cuda_solution_runs(hear, gpu, problem, solution):
    source = """
    #include <torch/extension.h>
    __global__ void rows(const float* x, float scale, float* scaled, float* sums, int width) {
        float sum = 0;
        for (int i = blockIdx.x * width; i < (blockIdx.x + 1) * width; ++i) {
            scaled[i] = x[i] * scale;
            sum += x[i];
        }
        sums[blockIdx.x] = sum;
    }
    void run(torch::Tensor x, double scale, torch::Tensor scaled, torch::Tensor sums) {
        rows<<<x.size(0), 1>>>(x.data_ptr<float>(), scale, scaled.data_ptr<float>(),
                               sums.data_ptr<float>(), x.size(1));
    }
    PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }
    """
    file = solution({"main.cu": source}, languages=["cuda_cpp"])
    verdict = hear(problem(), file, device=gpu, allow_pytorch=False, no_timing=False)
    assert verdict.accepted, verdict["findings"]


def test_a_precision_holds_for_an_output_that_the_reference_keeps_wide(hear, problem, solution):
    folder = problem(workload(5), reference=REFERENCE.replace("x.sum(-1)", "x.float().sum(-1)"))
    hear(folder, solution(WRITES), precision="bf16").assert_is("accepted")
