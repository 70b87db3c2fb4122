"""Problems from tables, prompts for trainers, and conversations for fine-tuning."""

import json
import shutil

import pytest
from conftest import ROOT

import warpjudge

STORED = ROOT / "tests/stored/0.1.0"
MEAN = (ROOT / "problems/rank_mean_fixed.py").read_text()
SUM = MEAN.replace("x.mean(", "x.sum(")
ELSEWHERE = "--hardware=NVIDIA H100"  # which also saves starting PyTorch
KERNELBENCH = [
    {"code": SUM, "level": 2, "name": "1_Σum", "problem_id": 1},
    {"code": MEAN, "level": 1, "name": "10_Mean_", "problem_id": 10},
    {"code": SUM, "level": 1, "name": "2_Sum", "problem_id": 2},
]


def table(path, rows):
    """JSON lines as an editor on Windows would leave them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        parquet = pytest.importorskip("pyarrow.parquet")
        parquet.write_table(pytest.importorskip("pyarrow").Table.from_pylist(rows), path)
    else:
        lines = (json.dumps(row, ensure_ascii=False) + "\r\n\r\n" for row in rows)
        path.write_text("\ufeff" + "".join(lines))
    return path


@pytest.fixture
def dataset(judge):
    def write(*arguments, out="out/rows.jsonl"):
        done = judge.run("dataset", *arguments, "--out", out, "--json")
        assert done.returncode == 0, done.stdout
        summary, file = json.loads(done.stdout), judge.folder / out
        if file.suffix == ".parquet":
            rows = pytest.importorskip("pyarrow.parquet").read_table(file).to_pylist()
        else:
            rows = [json.loads(line) for line in file.read_bytes().splitlines()]
        assert summary["rows"] == len(rows)
        assert not list(file.parent.glob(".*"))
        write.notes = summary["notes"]
        return rows

    return write


@pytest.fixture
def refusal(judge):
    def ask(*arguments, out="kept.jsonl"):
        kept = judge.file("kept.jsonl", "earlier")
        done = judge.run("dataset", *arguments, "--out", out)
        assert (done.returncode, kept.read_text()) == (2, "earlier"), done.stderr
        assert not list(judge.folder.glob(".*"))
        return done.stderr

    return ask


def places(rows):
    return [tuple(row["extra_info"][k] for k in ("level", "problem_id", "problem")) for row in rows]


@pytest.mark.parametrize(
    ("extension", "written"), [("jsonl", "jsonl"), ("json", "jsonl"), ("parquet", "parquet")]
)
def test_kernelbenchs_table_becomes_prompts_in_order(dataset, tmp_path, extension, written):
    source = table(tmp_path / f"problèmes.{extension}", KERNELBENCH)
    rows = dataset("problems", source, ELSEWHERE, out=f"out/prompts.{written}")
    assert places(rows) == [(1, 2, "2_Sum"), (1, 10, "10_Mean_"), (2, 1, "1_Σum")]
    assert [row["reward_model"]["ground_truth"] for row in rows] == [SUM, MEAN, SUM]
    assert [row["extra_info"]["index"] for row in rows] == [0, 1, 2]
    assert rows == dataset("problems", source, ELSEWHERE)


def test_a_folder_of_levels_tables_is_one_set_unless_it_has_problems_too(dataset, tmp_path):
    table(tmp_path / "hub/data/level_1-00000-of-00001.jsonl", KERNELBENCH[1:])
    table(tmp_path / "hub/data/level_2-00000-of-00001.jsonl", KERNELBENCH[:1])
    assert len(dataset("problems", "hub", ELSEWHERE)) == 3
    assert places(dataset("problems", "hub", ELSEWHERE, "--levels=2")) == [(2, 1, "1_Σum")]
    (tmp_path / "hub/mine.py").write_text(MEAN)
    assert places(dataset("problems", "hub", ELSEWHERE)) == [(None, None, "mine")]


def test_a_row_needs_only_code_and_its_name_is_no_path(dataset, tmp_path):
    rows = [
        {"code": MEAN},
        {"code": MEAN, "name": "../../x", "level": None},
        {"code": MEAN, "name": "7_seven.py", "level": "3"},
        {"code": MEAN, "name": "9_nine", "level": 3.0, "problem_id": 8},
    ]
    assert places(dataset("problems", table(tmp_path / "t.jsonl", rows), ELSEWHERE)) == [
        (None, 1, "1_problem"),
        (None, 2, "2_.._.._x"),
        (3, 7, "7_seven"),
        (3, 8, "8_9_nine"),
    ]


def test_a_name_that_starts_with_a_number_displaces_no_other_problem(dataset, judge, tmp_path):
    names = ["relu", "softmax", "2_layer_mlp"]
    rows = [{"code": MEAN, "name": name, "score": float("nan")} for name in names]
    written = places(dataset("problems", table(tmp_path / "t.json", rows), ELSEWHERE))
    assert [name for _, _, name in written] == ["1_relu", "2_softmax", "3_2_layer_mlp"]
    (tmp_path / "mine").mkdir()
    for name in names:
        judge.file(f"mine/{name}.py", MEAN)
    judge.file("mine/helper.py", "SIZE = 3")
    assert {name for _, _, name in places(dataset("problems", "mine", ELSEWHERE))} == set(names)


def test_a_damaged_copy_in_the_cache_is_written_again(dataset, tmp_path, cache):
    source = table(tmp_path / "t.jsonl", [{"code": MEAN, "name": "damaged"}])
    before = dataset("problems", source, ELSEWHERE)
    (copy,) = cache.glob("problems/*/1_damaged.py")
    copy.write_text(SUM)
    assert dataset("problems", source, ELSEWHERE) == before


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("t.jsonl", '{"code": "x"}\n\n{"code": "cut', "t.jsonl, line 3: "),
        ("t.jsonl", '{"source": "x"}', "line 1: it has no `code`"),
        ("t.jsonl", '{"code": 3}', "`code` is not text"),
        ("t.jsonl", '["code"]', "is not an object"),
        ("t.jsonl", '{"code": "x", "level": -1}', "`level` must be a whole number, not -1"),
        ("t.jsonl", '{"code": "x", "problem_id": 1}\n' * 2, "the id of t.jsonl, line 1"),
        ("t.jsonl", "\n", "it has no rows"),
        ("t.parquet", "version https://git-lfs", "Cannot read t.parquet: "),
        ("t.csv", "code\nget_inputs", "a table must be a .parquet or a .jsonl file"),
        ("t.py", "print(1)", "has no `get_inputs`"),
    ],
)
def test_a_bad_source_is_refused_by_its_place(refusal, judge, name, text, words):
    judge.file(name, text)
    assert words in refusal("problems", name, ELSEWHERE)


def test_bad_options_are_refused_and_nothing_is_lost(refusal, judge):
    assert "must end in .parquet or .jsonl" in refusal("problems", "suite", out="p.csv")
    assert "Cannot write" in refusal("problems", "suite", out="kept.jsonl/p.jsonl")
    assert "is the source" in refusal("problems", "./kept.jsonl")
    assert "a record's name" in refusal("episodes", STORED, out="episode.jsonl")
    assert "There is no absent" in refusal("problems", "absent")
    assert "There is no absent" in refusal("episodes", "absent")
    assert "no level 3" in refusal("problems", "suite", "--levels=3")
    assert "--seed" in refusal("problems", "suite", "--seed=3")
    assert "gone.py" in refusal("problems", "suite", ELSEWHERE, "--baseline=gone.py")
    assert "problems or episodes" in judge.run("dataset").stderr
    assert "acepted" in refusal("episodes", STORED, "--outcome=acepted")


def test_runs_and_audits_take_a_table_too(judge, tmp_path):
    source = table(tmp_path / "t.jsonl", KERNELBENCH)
    planned = judge.run(
        "sweep", STORED / "sweep.toml", "--problems", source, "--out=run", "--dry-run"
    )
    assert "3 items" in planned.stdout, planned.stderr
    flat = {"code": MEAN.replace("x.mean(dim=0)", "x * 0"), "level": 3}
    done = judge.run("audit", table(source, [KERNELBENCH[1], flat]), "--device=cpu", "--json")
    assert [one["status"] for one in json.loads(done.stdout)["problems"]] == [
        "accepted",
        "bad_problem",
    ]


def test_a_prompt_has_the_problem_the_rules_and_no_turns(dataset, judge):
    options = ("--backend=triton", "--precision=bf16", "--baseline=compile")
    (row,) = dataset("problems", judge.fixed, ELSEWHERE, *options)
    assert [message["role"] for message in row["prompt"]] == ["system", "user"]
    system, task = (message["content"] for message in row["prompt"])
    for words in ("Triton", "NVIDIA H100\n\n# The kernel", "bfloat16", "torch.compile", "the GPU"):
        assert words in system
    assert MEAN.strip() in task
    assert not any(word in system + task for word in ("tool call", "submit", " turn", "DONE"))
    stated = json.loads(row["extra_info"]["judge_options"])
    assert (stated["precision"], stated["baseline"], stated["stress"]) == ("bf16", "compile", False)

    same = {"hardware": "NVIDIA H100", "backend": "triton", "precision": "bf16"}
    assert warpjudge.prompt(judge.fixed, baseline=["compile"], **same) == row["prompt"]
    assert warpjudge.prompt(problem_code=MEAN, baseline="compile", **same) == row["prompt"]
    with pytest.raises(ValueError, match="holds 12 problems"):
        warpjudge.prompt("suite", **same)
    with pytest.raises(ValueError, match="precision"):
        warpjudge.prompt(judge.fixed, precision="fp7")


def test_a_prompt_describes_this_machine_by_default(judge, checkup, device):
    system, _ = warpjudge.prompt(judge.fixed, device=device)
    assert ("- Compute capability" if device == "cuda" else " core") in system["content"]
    assert "- PyTorch 2." in system["content"]


@pytest.fixture
def run(tmp_path):
    """An accepted episode, a wrong one, and what else a folder of runs may hold."""
    folder = tmp_path / "run"
    shutil.copytree(STORED / "rejudged", folder / "rejudged")
    lines = [json.loads(line) for line in (STORED / "episode/episode.jsonl").open()]

    def put(name, lines):
        (folder / name).mkdir()
        (folder / name / "episode.jsonl").write_text("".join(json.dumps(x) + "\n" for x in lines))

    put("a", lines)
    failed = {"reason": "out_of_turns", "verdict": lines[2]["verdict"]}
    cut_call = lines[1]["calls"][0] | {"arguments": '{"kernel_code": "cut'}
    reply = lines[1] | {"reasoning": "Hm.", "calls": [cut_call, cut_call | {"id": "unanswered"}]}
    put("b", [lines[0], reply, lines[2], lines[-1] | failed])
    put("c", lines[:-1])
    put("d", [lines[0], "damaged", *lines[1:]])
    (folder / "trajectory.json").write_text('{"outcome": "correct", "model_name": "theirs"}')
    return folder


def test_accepted_episodes_become_conversations(dataset, run):
    (row,) = dataset("episodes", run)
    roles = [message["role"] for message in row["messages"]]
    assert roles == ["system", "user", *["assistant", "tool"] * 3]
    (call,), result = row["messages"][-2]["tool_calls"], row["messages"][-1]
    kernel = (STORED / "episode/kernel.py").read_text()
    assert call["function"] == {"name": "submit_kernel", "arguments": {"kernel_code": kernel}}
    assert result["tool_call_id"] == call["id"]
    assert result["content"].startswith("submit_kernel PASSED")
    assert "submit_kernel" in [tool["function"]["name"] for tool in row["tools"]]
    assert (row["kernel"], row["record"]) == (kernel, "a/episode.jsonl")
    assert (row["speedup"], row["least_speedup"]) == pytest.approx((2.5224, 2.3304), abs=1e-4)
    assert json.loads(row["verdict"])["status"] == row["outcome"] == "accepted"
    assert "d/episode.jsonl" in dataset.notes[0]
    assert dataset.notes[1:] == [
        "Left out: 1 episode with another judge's verdict.",
        "Left out: 1 episode with the outcome wrong.",
        "Left out: 2 episodes without a conversation.",
        "Left out: 1 episode without an ending.",
    ]


def test_episodes_are_chosen_by_outcome_and_by_the_low_end_of_their_speedup(dataset, refusal, run):
    assert [row["outcome"] for row in dataset("episodes", run, "--outcome=all")] == [
        "accepted",
        "wrong",
    ]
    (row,) = dataset("episodes", run, "--outcome=wrong,crashed")
    reply = row["messages"][2]
    assert (row["speedup"], reply["reasoning_content"]) == (None, "Hm.")
    assert [call["function"]["arguments"] for call in reply["tool_calls"]] == [{}]
    assert len(dataset("episodes", run, "--outcome=all", "--min-speedup=2.3")) == 1
    assert "1 episode without a sure speedup of 2.4" in refusal(
        "episodes", run, "--min-speedup=2.4"
    )


def test_an_episode_in_plain_text_has_no_calls(dataset, judge):
    lines = [json.loads(line) for line in (STORED / "episode/episode.jsonl").open()]
    lines[0]["settings"]["plain_text"] = True
    for reply in lines[1:-1:2]:
        reply["text"], reply["calls"][0]["id"] = "A kernel.", "from_text"
    record = judge.file("episode.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    (row,) = dataset("episodes", record)
    assert (row["tools"], len(row["messages"])) == ([], 7)
    assert row["messages"][2::2] == [{"role": "assistant", "content": "A kernel."}] * 3
    assert row["messages"][3] == {"role": "user", "content": lines[2]["output"]}


def test_parquet_holds_the_same_conversations(dataset, run):
    pytest.importorskip("pyarrow")
    rows = dataset("episodes", run, "--outcome=all", out="out/all.parquet")
    for row in rows:
        row |= {name: [json.loads(one) for one in row[name]] for name in ("messages", "tools")}
    assert rows == dataset("episodes", run, "--outcome=all")
