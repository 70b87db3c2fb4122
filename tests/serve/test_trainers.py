"""From the rows of `dataset problems` to rewards, called as TRL and verl call them."""

import functools
import json
import subprocess
import types

import pytest
import test_gpu_mode
import test_sol
from conftest import COMMAND
from serve.load import PROBLEM, RIGHT, WRONG

from warpjudge import ServiceError, reward
from warpjudge.reward import compute_score, compute_score_batch, trl_reward

UNFIT = PROBLEM.replace("x.mean(dim=0)", "x.mean(dim=0) * 0")


def rows_for(source, *options):
    out = source.parent / "prompts.jsonl"
    command = [COMMAND, "dataset", "problems", source, "--out", out, "--backend=cpu"]
    subprocess.run([*command, "--hardware=a CPU", *options], check=True, capture_output=True)
    return [json.loads(line) for line in out.read_bytes().splitlines()]


def block(code):
    return f"Here it is:\n\n```python\n{code}```\n"


def said(text, **more):
    return [{"role": "assistant", "content": text} | more]


def as_trl(function, rows, completions, step=0):
    """The rewards, and what was logged."""
    logged = {}
    rewards = function(
        prompts=[row["prompt"] for row in rows],
        completions=completions,
        completion_ids=[[1]] * len(rows),
        trainer_state=types.SimpleNamespace(global_step=step),
        log_metric=logged.__setitem__,
        log_extra=logged.__setitem__,
        **{name: [row[name] for row in rows] for name in rows[0] if name != "prompt"},
    )
    return rewards, logged


def findings_for(service, row, replies):
    count = len(replies)
    rewards = compute_score_batch(
        [row["data_source"]] * count,
        replies,
        [row["reward_model"]["ground_truth"]] * count,
        [row["extra_info"]] * count,
        url=service.url,
        no_timing=True,
    )
    assert not any(one["masked"] for one in rewards), rewards
    return [(one["score"], one["finding"]) for one in rewards]


@pytest.fixture
def untimed(service):
    return functools.partial(trl_reward, url=service.url, no_timing=True)


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/1_mean.py").write_text(PROBLEM)
    (tmp_path / "set/2_unfit.py").write_text(UNFIT)
    return rows_for(tmp_path / "set")


@pytest.fixture
def requests(monkeypatch):
    """Stands in for the service, which accepts every kernel that does not ask it to fail."""
    bodies = []

    async def run_job(service, path, body, key):
        bodies.append(body)
        if "# fail" not in body["kernel_code"]:
            return {"status": "accepted", "findings": []}
        return {"status": "judge_error", "findings": [{"code": "judge_failed", "message": "Oh."}]}

    monkeypatch.setattr(reward, "run_job", run_job)
    return bodies


def test_trl_gets_scores_and_none_for_an_unfit_problem(untimed, rows):
    fit, unfit = rows
    replies = [said(block(RIGHT)), said(block(WRONG)), said("I give up."), said(block(RIGHT))]
    rewards, logged = as_trl(untimed, [fit, fit, fit, unfit], replies)
    assert rewards == [0.3, 0, 0, None]
    assert logged["status"] == ["accepted", "wrong", "build_failed", "bad_problem"]
    assert (logged["warpjudge/accepted"], logged["warpjudge/unscored"]) == (0.25, 0.25)


def test_only_the_models_own_last_answer_is_judged(untimed, requests, rows):
    completions = [
        block(RIGHT),
        said(block(RIGHT), reasoning_content="Hm."),
        said([{"type": "text", "text": block(RIGHT)}], thinking="Hm."),
        said("", reasoning_content=block(RIGHT)),
        [*said(None), {"role": "tool", "content": block(RIGHT)}],
    ]
    assert as_trl(untimed, rows[:1] * 5, completions)[0] == [0.3, 0.3, 0.3, 0, 0]
    thinking = functools.partial(untimed, thinking=True)
    assert as_trl(thinking, rows[:1] * 5, completions)[0] == [0, 0.3, 0.3, 0, 0]


def test_processes_share_a_prompts_seed_for_one_step(untimed, requests, rows):
    for row, step in [(0, 1), (0, 1), (0, 2), (1, 1)]:
        as_trl(untimed, [rows[row]], [RIGHT], step)
    for _ in range(2):
        assert untimed(completions=[RIGHT] * 2, code=[PROBLEM] * 2, level=[1, 1]) == [0.3, 0.3]
    groups = [body["group"] for body in requests]
    assert [groups.index(group) for group in groups] == [0, 0, 2, 3, 4, 4, 6, 6]


def test_a_judge_that_fails_gives_none_unless_it_fails_on_all(untimed, requests):
    score = functools.partial(untimed, ground_truth=[PROBLEM] * 2, patience=0.01)
    assert score(completions=[RIGHT, RIGHT + "# fail"]) == [0.3, None]
    with pytest.raises(ServiceError, match="Oh"):
        score(completions=[RIGHT + "# fail"] * 2)


def test_a_row_is_judged_by_the_rules_that_its_prompt_states(untimed, requests, tmp_path):
    (tmp_path / "mean.py").write_text(PROBLEM)
    (tmp_path / "mean_today.py").write_text(RIGHT)
    baselines = f"--baseline=tf32,{tmp_path}/{{problem}}_today.py"
    rows = rows_for(tmp_path / "mean.py", "--precision=bf16", baselines)
    as_trl(functools.partial(untimed, precision="bf16", baseline=("tf32",)), rows, [RIGHT])
    (body,) = requests
    assert body["baseline_code"] == {"mean_today": RIGHT}
    wanted = {"precision": "bf16", "baseline": "tf32", "allow_pytorch": False, "device": "cpu"}
    assert body["options"].items() >= wanted.items()
    with pytest.raises(ValueError, match="precision is 'fp16', but the prompt was written for"):
        compute_score("mean", RIGHT, PROBLEM, rows[0]["extra_info"], precision="fp16")


def test_a_wrong_call_from_trl_raises(untimed):
    with pytest.raises(TypeError, match="remove_unused_columns"):
        untimed(completions=[RIGHT])
    with pytest.raises(TypeError, match="precison"):
        untimed(completions=[RIGHT], code=[PROBLEM], precison="bf16")
    with pytest.raises(TypeError, match="baselines"):
        untimed(completions=[RIGHT], code=[PROBLEM], baselines=("compile",))
    with pytest.raises(TypeError, match="url is a setting"):
        untimed(completions=[RIGHT], code=[PROBLEM], url=["http://127.0.0.1:1"])


def test_a_definition_is_rewarded_from_its_row(service, tmp_path):
    test_sol.write(tmp_path / "sol/workload.jsonl", test_sol.workload(5), test_sol.workload(8))
    test_sol.write(tmp_path / "sol/definition.json", test_sol.definition())
    (row,) = rows_for(tmp_path / "sol")
    assert "`run(x, scale)`" in row["prompt"][-1]["content"]
    own = "from warpjudge import vrank\n" + test_sol.REFERENCE.replace(
        "x.sum(-1)", "vrank.sum(x, dim=1)"
    )
    solution = {
        "name": "mine",
        "definition": "scale_and_sum",
        "spec": {
            "languages": ["pytorch"],
            "entry_point": "main.py::run",
            "destination_passing_style": False,
        },
        "sources": [{"path": "main.py", "content": own}],
    }
    replies = {
        block(own) + "To try it:\n" + block("run(x, 2)\n"): (0.3, ""),
        json.dumps(solution): (0.3, ""),
        block(own.replace("x * scale", "x")): (0, "wrong_values"),
        block(test_sol.REFERENCE): (0, "no_own_kernel"),
        block("def kernel(x, scale): ...\n"): (0, "no_model_new"),
        json.dumps(solution | {"sources": 3}): (0, "bad_solution"),
    }
    assert findings_for(service, row, list(replies)) == list(replies.values())
    unfit = row["reward_model"]["ground_truth"].replace("x * scale,", "x * missing,")
    assert compute_score_batch(["sol"], [json.dumps(solution)], [unfit], url=service.url)[0][
        "masked"
    ]


def test_a_task_is_rewarded_from_its_row(service, tmp_path):
    folder = tmp_path / "family/sum"
    folder.mkdir(parents=True)
    (folder.parent / "utils.py").write_text("DEVICE = 'cpu'\n")
    (folder / "task.py").write_text("input_t = object\n")
    (folder / "task.yml").write_text(test_gpu_mode.TASK)
    (folder / "reference.py").write_text(
        "import torch\nfrom utils import DEVICE\n"
        "def generate_input(size, seed):\n"
        "    return torch.randn(4, size, generator=torch.Generator(DEVICE).manual_seed(seed))\n"
        "def ref_kernel(data):\n    return data.sum(0)\n"
        "def check_implementation(data, output):\n"
        "    return torch.allclose(output, ref_kernel(data), atol=1e-4), 'too far off'\n"
    )
    (row,) = rows_for(folder.parent)
    assert "`custom_kernel(data)`" in row["prompt"][-1]["content"]
    top = "from task import input_t\nfrom warpjudge import vrank\n"
    replies = {
        "return vrank.sum(data, dim=0)": (0.3, ""),
        "return vrank.mean(data, dim=0)": (0, "wrong_values"),
        "return vrank.sum(data, dim=0)[:3]": (0, "output_mismatch"),  # The checker would raise.
        "import reference; return reference.ref_kernel(data)": (0, "no_own_kernel"),
    }
    blocks = [block(f"{top}def custom_kernel(data: input_t):\n    {body}\n") for body in replies]
    assert findings_for(service, row, blocks) == list(replies.values())


def test_no_json_in_a_reply_has_it_masked(service, rows):
    replies = [
        '{"spec": "class ModelNew"}',
        '{"reference": "class ModelNew"}',
        '{"warpjudge_bundle": 9, "format": "class ModelNew"}',
        '\ufeff\x0b{"spec": "class ModelNew"}',
        block('{"warpjudge_bundle": 9, "format": "class ModelNew"}\n'),
    ]
    assert [score for score, _ in findings_for(service, rows[0], replies)] == [0] * len(replies)
