"""`warpjudge optimize --population`, and a model without tools, under the real judge."""

import json
import shutil
import subprocess

import pytest
from model_server import Hang, ModelServer, Say, Status

# Far from the floor at any of its speeds.
KERNEL = """\
import torch
WASTE = {}
class ModelNew(torch.nn.Module):
    def forward(self, x):
        sum(range(WASTE))  # </pre><img src=x onerror=alert(1)>
        return x.mean(0)
"""


def test_a_killed_search_goes_on_to_a_faster_kernel_and_has_a_page(optimize):
    start = optimize.judge.file("mine.py", KERNEL.format(100_000))
    prompt = optimize.judge.file("notes.md", "\ufeffKeep\r\nit short.\r\n")
    hang = Hang()

    def waste_less(request):
        waste = int(request.prompts[0].partition("WASTE = ")[2].split()[0])
        if waste < 100_000 and not hang.released.is_set():
            return hang
        return Say(calls=[("submit_kernel", {"kernel_code": KERNEL.format(waste // 10)})])

    options = ["--population", 2, "--attempt-turns", 1, "--max-turns", 3, "--start", start]
    options += ["--prompt", prompt, "--allow-pytorch", "--trials", 1]
    with ModelServer(waste_less) as server:
        command = optimize.command(server, *options)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
            assert hang.reached.wait(120)
            first.kill()
            assert "attempt 2 from yours" in first.stdout.read()
        hang.release()
        assert (optimize.folder / "kernel.py").read_text() == KERNEL.format(10_000)
        result = optimize(server, *options)
        assert "holds a search" in optimize(server)["findings"][0]["message"]

    summary = [result["search"][key] for key in ("outcome", "reason", "best_attempt", "turns")]
    assert (result.exit_code, summary) == (0, ["accepted", "out_of_turns", 3, 3])
    assert result.kernel == KERNEL.format(1000)
    assert len(server.requests) == 4
    assert "profile_kernel PASSED" in server.requests[-1].prompts[0]
    assert server.requests[-1].system.endswith("floor.\n\nKeep\nit short.")
    attempts = json.loads((optimize.folder / "search.json").read_text())["attempts"]
    assert result["seed"] not in [attempt["kernel"]["verdict"]["seed"] for attempt in attempts]

    assert optimize.judge.run("report", optimize.folder, "--out", "pages").returncode == 0
    look_at_page(optimize.judge.folder / "pages/index.html", attempts[3]["parent"])


def look_at_page(path, parent_of_best):
    if not shutil.which("chromium"):
        pytest.skip("the search is right, and its page needs Chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, complaints = browser.new_page(offline=True), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, complaints.append)
        page.goto(path.as_uri())
        names = [text.strip("│├└\xa0") for text in page.locator("#tree tbody th").all_inner_texts()]
        assert names[0] == "your kernel"
        assert names[names.index(f"attempt {parent_of_best}") + 1] == "attempt 3 best"
        over_time = page.get_by_role("img", name="The best speedup over time")
        steps = over_time.locator("polyline").get_attribute("points").split()
        heights = [-float(step.split(",")[1]) for step in steps]
        assert heights[0] < heights[-1] and over_time.locator("circle").count() == 4
        assert "<img src=x" in page.locator("#kernel > .code").inner_text()
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        page.get_by_role("link", name="attempt 3").click()
        page.locator("a.home").click()
        assert page.url == path.as_uri() and complaints == []


def test_a_model_without_tools_has_its_constants_tuned(optimize):
    kernel = KERNEL.format(100_000) + 'TUNE = {"WASTE": [100000, 10, None]}\n'
    with ModelServer([Say(f"Try:\n```python\n{kernel}```"), Say("DONE")]) as server:
        episode = optimize(server, "--plain-text", "--allow-pytorch", "--trials", 1)
    episode.assert_ended(0, "accepted", "submitted")
    assert episode.kernel == kernel.replace("WASTE = 100000", "WASTE = 10")
    last = server.requests[-1]
    assert "tools" not in last.body and last.results == []
    assert last.prompts[1].startswith("tune_kernel PASSED: ")
    assert "is WASTE=10." in last.prompts[1] and "1 dropped" in last.prompts[1]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--population", "0"], "at least 1"),
        (["--population", "65"], "at most 64"),
        (["--attempt-turns", "2"], "needs --population"),
        (["--start", "absent.py"], "Cannot read absent.py"),
        (["--prompt", "absent.md"], "absent.md cannot be read"),
        (["--plain-text", "--tools", "static_check"], "excludes"),
    ],
)
def test_bad_search_options_are_named_and_nothing_is_written(optimize, options, complaint):
    with ModelServer([]) as server:
        result = optimize(server, *options)
    assert result.exit_code == 2 and complaint in result["findings"][0]["message"]
    assert not optimize.folder.exists()


def test_a_paused_search_names_its_cost_and_what_the_start_did_not_get(optimize):
    start = optimize.judge.file("mine.py", KERNEL.format("len(os.getenv('PYTEST_VERSION', ''))"))
    start.write_text("import os\n" + start.read_text())
    look = Say(calls=[("static_check", {"kernel_code": KERNEL.format(1)})])
    with ModelServer([look, Status(401)]) as server:
        command = optimize.command(server, "--start", start, "--allow-pytorch", "--trials", 1)
        text = subprocess.run(command, capture_output=True, text=True).stdout
    assert "PAUSED" in text and "took 1 turn" in text
    assert "WARPJUDGE_SANDBOX_ENV=PYTEST_VERSION" in text
    assert "WARPJUDGE_SANDBOX_ENV" not in server.requests[0].prompts[0]
