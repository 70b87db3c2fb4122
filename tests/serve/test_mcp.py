"""`warpjudge serve --mcp`, driven by the official SDK."""

import asyncio
import os

import pytest
from serve.load import PROBLEM, RIGHT, WRONG

mcp = pytest.importorskip("mcp")


def talk(judge, mode, conversation, *options):
    server = mcp.StdioServerParameters(
        command=judge.command,
        args=["serve", "--mcp", "--device=cpu", "--timing-budget=0.05", *options],
        env=dict(os.environ),
        cwd=judge.folder,
    )

    async def connect():
        async with mcp.Client(server, mode=mode) as client:
            return await conversation(client)

    return asyncio.run(connect())


def test_the_sdk_lists_and_calls_every_tool(judge):
    judge.file("problem.py", PROBLEM)
    judge.file("my kernel.py", RIGHT + 'BLOCK = 1\nTUNE = {"BLOCK": [1]}\n')
    reports = []

    async def note(progress, total, message):
        reports.append(message)

    async def call_each(client):
        assert client.protocol_version == "2026-07-28"
        results = {}
        for tool in (await client.list_tools()).tools:
            files = {"kernel_path": "my kernel.py", "problem_path": "problem.py"}
            arguments = files if tool.input_schema["properties"] else {}
            results[tool.name] = await client.call_tool(tool.name, arguments, None, note)
        judge.file("my kernel.py", RIGHT + "# edited\n")
        return results, await client.call_tool("profile_kernel", files)

    results, again = talk(judge, "auto", call_each)
    assert len(results) == 9
    for name, result in results.items():
        assert not result.is_error and result.content[0].text.startswith(f"{name} PASSED: ")
    assert "against previous_kernel.py" in again.content[0].text
    assert any(report.startswith("time: ") for report in reports), reports


def test_a_profile_is_compared_with_the_last_when_only_an_included_file_has_changed(judge):
    judge.file("ops.py", "def twice(x):\n    return 2 * x\n")
    source = (
        "#include <unistd.h>\n"
        "torch::Tensor twice(torch::Tensor x) {\n"
        "    usleep(20000);\n"
        "    const auto in = x.contiguous();\n"
        "    auto out = torch::empty_like(in);\n"
        "    for (int64_t i = 0; i < in.numel(); ++i)\n"
        "        out.data_ptr<float>()[i] = 2 * in.data_ptr<float>()[i];\n"
        "    return out;\n"
        "}\n"
    )
    judge.file("twice.cpp", source)
    made = judge.run("init", "ops.py:twice", "twice.cpp", "--input", "8x33", "--out", "work")
    assert made.returncode == 0, made.stderr
    files = {"kernel_path": "work/twice_candidate.py", "problem_path": "work/twice_problem.py"}

    async def edit(client):
        await client.call_tool("profile_kernel", files)
        judge.file("twice.cpp", source.replace("usleep(20000);", ""))
        return await client.call_tool("profile_kernel", files)

    assert "against previous_kernel.py: better" in talk(judge, "auto", edit).content[0].text


def test_the_last_kernel_runs_on_its_old_files_or_is_not_compared(judge):
    async def profile_around_an_edit(client, path):
        judge.candidate(
            "if PAUSE_S: time.sleep(PAUSE_S)\nreturn vrank.mean(x, dim=0)",
            top=f"PAUSE_S = float(open({path}).read())",
        )
        for pause_s in ("0.02", "0"):
            judge.file("pause.txt", pause_s)
            result = await client.call_tool("profile_kernel", {"kernel_path": "candidate.py"})
        return result.content[0].text

    async def edit(client):
        paths = ("'pause.txt'", "os.getcwd() + '/pause.txt'")
        return [await profile_around_an_edit(client, path) for path in paths]

    plain, computed = talk(judge, "auto", edit, "--problem", str(judge.fixed))
    assert "against previous_kernel.py: better" in plain
    assert "against previous_kernel.py" not in computed and "the old pause.txt" in computed


def test_the_older_revision_takes_text_and_a_default_problem(judge):
    async def submit(client):
        assert client.protocol_version == "2025-11-25"
        assert len((await client.list_tools()).tools) == 9
        missing = await client.call_tool("submit_kernel", {"kernel_path": "absent.py"})
        return missing, await client.call_tool("submit_kernel", {"kernel_code": WRONG})

    missing, wrong = talk(judge, "legacy", submit, "--problem", str(judge.fixed))
    assert missing.is_error and "There is no file absent.py" in missing.content[0].text
    assert wrong.is_error and "wrong_values" in wrong.content[0].text


def test_the_servers_rules_reach_every_call(judge):
    limited = RIGHT.replace("        return", "        assert x.shape[2] == 48\n        return")

    async def check(client):
        return await client.call_tool("run_correctness", {"kernel_code": limited})

    result = talk(judge, "legacy", check, "--problem", str(judge.fixed), "--stress")
    assert result.is_error and "AssertionError" in result.content[0].text
