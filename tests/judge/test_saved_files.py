"""A file gives the same result however it was saved. All commands read files the same way."""

import json

import pytest

import warpjudge

CODE = '''\
import torch
from warpjudge import vrank

class ModelNew(torch.nn.Module):
    """The mean.

```python
class ModelNew: "an example, in a docstring"
```
    """
    def forward(self, x):
        return vrank.mean(x.half().float(), dim=0)
'''
PLAIN = CODE.replace("```", "")
DRAFT = "```python\nclass ModelNew(Draft:\n```\n"
INDENTED = "".join(f"   {line}" for line in f"```python\n{CODE}```\n".splitlines(keepends=True))

FORMS = {
    "clean": CODE,
    "byte-order mark": "\ufeff" + CODE,
    "CRLF": CODE.replace("\n", "\r\n"),
    "tabs": CODE.replace("    ", "\t"),
    "non-ASCII": "# Größe ≤ 平均 🙂\n" + CODE,
    "fence": f"```python\n{CODE}```",
    "fence on the last line": f"```python\n{CODE.rstrip()}```\nThat is all.",
    "prose": f"Here's the kernel:\n\n```Python\n{CODE}```\n\nIt's 2x as fast.\n",
    "no language": f"```\n{CODE}```\n",
    "tildes": f"Try:\n~~~py\n{CODE}~~~\n",
    "after a sentence": f"Here it is: ```python\n{CODE}```\n",
    "in a list": f"1. The code:\n{INDENTED}2. Run it.\n",
    "never closed": f"Sure.\n```python\n{CODE}",
    "only closed": f"{CODE}```\nThat is all.\n",
    "draft first": f"{DRAFT}No, rather:\n```python\n{CODE}```\n",
    "draft never closed": f"```python\nclass ModelNew(Draft:\n```python\n{CODE}```\n",
    "draft with an open string": f'```python\ns = """\n```\nAgain:\n```python\n{PLAIN}```\n',
    "usage last": f"```python\n{CODE}```\nUse:\n```python\nclass Model: ...\nModelNew()\n```\n",
    "other languages": f"```cpp\nint a;\n```\n```python\n{CODE}```\n```text\nclass ModelNew:\n```",
    "quotes in prose": f'Put sources in """ strings.\n```python\n{CODE}```\n',
    "all at once": "\ufeff" + f"Voilà:\n```python\n{CODE}```\n".replace("\n", "\r\n"),
}


def save(judge, text, name="my kernel.py"):
    path = judge.folder / name
    path.write_bytes(text.encode())
    return path


def findings(judge, text):
    verdict = json.loads(judge.run("lint", "--json", save(judge, text)).stdout)
    return [(finding["code"], finding["line"]) for finding in verdict["findings"]]


@pytest.mark.parametrize("form", FORMS)
def test_the_same_code_is_read_with_the_files_line_numbers(judge, form):
    text = FORMS[form]
    assert findings(judge, text) == [("half_cast", text[: text.index(".half")].count("\n") + 1)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("No model:\n```python\nx = 1\n```\n", ("no_model_new", None)),
        ("Only C++:\n```cpp\nint a;\n```\n", ("syntax_error", 1)),
        ('x = 1\n"""Never closed.\n```\ny = 2\n```\n', ("syntax_error", 2)),
        ("Broken:\n```python\nclass ModelNew(A:\n```\n", ("syntax_error", 3)),
    ],
)
def test_a_reply_without_good_code(judge, text, expected):
    assert findings(judge, text) == [expected]


def test_the_size_limit(judge):
    largest = CODE + "#" * (2**21 - len(CODE))
    assert findings(judge, largest) == [("half_cast", 12)]
    assert findings(judge, largest + "#") == [("unreadable_file", None)]
    assert findings(judge, '```\n\\"""\n```\n' * 100_000)[0][0] == "syntax_error"


def test_a_fenced_problem_and_candidate_are_judged(judge):
    problem = save(judge, f"The task:\r\n```python\r\n{judge.fixed.read_text()}```", "a problem.md")
    candidate = save(judge, FORMS["all at once"].replace(".half().float()", ""))
    verdict = warpjudge.check(problem, candidate, device="cpu", timing_budget=0.01)
    assert verdict.accepted, verdict.findings
