"""The pages, opened from disk in headless Chromium."""

import json
import random
import shutil
import subprocess

import pytest
from conftest import COMMAND
from report import made_up

HOSTILE = (
    "</pre></title></script>\"'><img src=x onerror=alert(1)><!-- rows -->{{name}}&amp;" + "W" * 99
)
EPISODES = 60


def write_hostile_episode(folder):
    text = HOSTILE
    wrong = made_up.rejected("wrong", text, f"{text}\n{text}")
    opening = made_up.opening(text, path=text.replace("/", ""), source=text)
    opening |= {"settings": {text: text}, "hardware": text, "system_prompt": text}
    words = {"prompt": text, "reasoning": text, "text": f"```\n{text}\n```", "output": text}
    first = made_up.turn(text, text, made_up.profiled(2.0, text), **words)
    second = made_up.turn(text, f"'''#include {text}'''", wrong, **words)
    made_up.write(folder, opening, *first, *second, made_up.ending(text, wrong))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    run, rng = tmp_path_factory.mktemp("run"), random.Random(0)
    for n in range(EPISODES - 2):
        model = ["alpha", "beta"][n % 2]
        verdict = (
            made_up.rejected(*made_up.FAILURES[1]) if n % 3 == 1 else made_up.accepted(n + 0.5)
        )
        opening = made_up.opening(model, 1 + n // 30, n)
        if n < 6:
            opening["settings"]["recorded"] = {"compiled": True, "correctness": True}
        made_up.write(run / str(n), opening, made_up.ending("k", verdict))
    turns = made_up.long_episode(rng, 6, made_up.accepted(3.0))
    made_up.write(run / "long", made_up.opening("alpha", 1, 100), *turns)
    write_hostile_episode(run / "hostile")
    (run / "sweep.json").write_text(json.dumps({"format": 1, "name": HOSTILE, "items": 99}))
    out = run / "a report #1"
    subprocess.run([COMMAND, "report", run, "--out", out], check=True, capture_output=True)
    return {name: out / f"{name}.html" for name in ("index", "problems")} | {
        name: next(out.glob(f"pages/{name}-*")) for name in ("long", "hostile")
    }


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    run = tmp_path_factory.mktemp("study")
    made_up.write_study(run, {"strong": 0.9, "twin": 0.88, HOSTILE: 0.2}, problems=30, samples=2)
    verdict = made_up.with_workloads([0.8, 2.0, 4.0])
    record = made_up.write(run / ".lone", made_up.opening(), made_up.ending("k", verdict))
    for source, out in ((run, run), (record, record.parent)):
        subprocess.run([COMMAND, "report", source, "--out", out], check=True, capture_output=True)
    return {
        "study": run / "index.html",
        "figure": run / "figures/pass_at_k.svg",
        "workloads": run / ".lone/index.html",
    }


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium: apt-get install chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, report, study):
    """Opens a page. The test fails if it complains, or asks for anything but a page."""
    complaints, pages = [], []

    def on_request(request):
        if request.resource_type != "document" or not request.url.startswith("file://"):
            complaints.append(request.url)

    def open_page(name, **options):
        page = browser.new_page(offline=True, **options)
        pages.append(page)
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("dialog", complaints.append)
        page.on("request", on_request)
        page.goto((report | study)[name].as_uri())
        return page

    open_page.complaints = complaints
    yield open_page
    for page in pages:
        page.close()
    assert complaints == []


def column(page, heading):
    headings = page.locator(".episodes th").all_text_contents()
    return page.locator(
        f".episodes td:nth-child({headings.index(heading) + 1})"
    ).all_text_contents()


def test_the_table_sorts_and_pages(visit):
    page = visit("index")
    assert page.text_content("#range") == f"1 to 50 of {EPISODES}"
    page.get_by_role("button", name="speedup").click()
    assert column(page, "speedup")[:2] == ["57.5x", "56.5x"]
    page.get_by_role("button", name="speedup").click()
    assert column(page, "speedup")[:4] == ["0.50x", "2.50x", "3.00x", "3.50x"]
    page.click("#next")
    assert column(page, "speedup") == [""] * 10
    page.get_by_role("button", name="problem").click()
    assert column(page, "problem")[9:12] == ["8_mean.py", "9_mean.py", "10_mean.py"]


def test_filters_combine_and_survive_a_visit_to_an_episode(visit):
    page = visit("index")
    page.click("#failures a:has-text('wrong_values')")
    assert column(page, "outcome") == ["wrong"] * 19
    page.select_option("[name=model]", "beta")
    page.fill("[name=search]", "3_MEAN bound")
    assert column(page, "problem") == ["13_mean.py", "43_mean.py"]
    page.click("text=43_mean.py")
    page.wait_for_selector("h1:has-text('43_mean.py wrong')")
    page.go_back()
    assert column(page, "problem") == ["13_mean.py", "43_mean.py"]
    assert page.input_value("[name=model]") == "beta"
    page.fill("[name=search]", "nothing")
    assert page.text_content("#range") == "No episode matches."


def test_changed_verdicts_lead_to_their_rows_and_reasons(visit):
    page = visit("index")
    assert page.text_content("#changes h2") == "2 of 6 recorded verdicts changed"
    page.select_option("[name=model]", "beta")
    page.click("#changes a:has-text('Recorded as correct, and rejected')")
    assert column(page, "problem") == ["4_mean.py", "1_mean.py"]
    page.click("text=4_mean.py")
    page.wait_for_selector(".card:has-text('now_rejected')")


def test_scores_have_intervals_and_only_clear_differences_stand_out(visit, study):
    scores = json.loads(study["study"].with_name("scores.json").read_text())
    page = visit("study")
    best = scores["models"][0]
    assert page.locator("#leaderboard .strong").first.text_content() == (
        f"{best['fast_1']:.1%} {100 * best['fast_1_low']:.1f} to {best['fast_1_high']:.1%}"
    )
    rows = page.locator("#comparisons tbody tr").all()
    assert [row.locator(".strong").count() for row in rows] == [0, 3, 3]
    assert f"${best['cost_usd']:.2f}" in page.locator("#expenses tbody tr").first.text_content()
    titles = ["fast_p", "Correct and fast", "fast_1 by cost", "pass@k", "speedup@k"]
    assert page.locator("[id^=figure-] h2").all_text_contents() == titles
    for link in page.locator("[id^=figure-] a, footer a").all():
        assert (study["study"].parent / link.get_attribute("href")).is_file()
    assert page.locator("img").count() == 0


def test_the_table_of_problems_keeps_its_headings_in_sight_and_leads_to_episodes(visit):
    page = visit("study", viewport={"width": 320, "height": 480})
    page.click("nav >> text=Problems")
    assert page.locator("thead th").last.text_content() == HOSTILE
    row = page.locator("tbody tr").last
    row.locator("a").last.focus()
    for heading in (row.locator("th"), page.locator("thead th").last):
        box = heading.bounding_box()
        assert 0 <= box["x"] < 320
        assert box["y"] > page.locator(".matrix").bounding_box()["y"]
    cell = page.locator("td.twice a").first
    speedup = cell.text_content().split()[0]
    cell.click()
    page.wait_for_selector(f".tiles dd:text-is('{speedup}')")


def test_a_figure_stands_alone_and_holds_all_its_text(visit):
    page = visit("figure")
    assert page.locator("circle").count() == 3 * (2 + 1)  # two values of k, and the legend
    frame = page.locator("svg").bounding_box()
    for text in page.locator("text").all():
        box = text.bounding_box()
        assert 0 <= box["y"] <= frame["height"] - box["height"], text.text_content()
        assert 0 <= box["x"] <= frame["width"] - box["width"], text.text_content()


def test_workloads_are_plotted_by_size_beside_the_passes(visit):
    page = visit("workloads", viewport={"width": 360, "height": 640})
    marks = page.locator(".card:has-text('Speedup by size') .c0 circle").all()
    assert (
        marks[2].text_content() == "batch=16 width=1024: 4.00x (3.80x to 4.20x) against reference"
    )
    for side, rises in (("x", True), ("y", False)):
        places = [mark.bounding_box()[side] for mark in marks]
        assert places == sorted(set(places), reverse=not rises)
    passes = page.locator(".card:has-text('Forward and backward') [scope=row]")
    assert passes.all_text_contents() == ["forward", "backward"]
    count_lines = """cell => {
        const range = new Range();
        range.selectNodeContents(cell);
        return range.getClientRects().length;
    }"""
    assert passes.last.evaluate(count_lines) == 1
    first_workload = page.locator(".wide tr").nth(1).locator("td").all_text_contents()
    assert first_workload[:2] == ["right", "0.80x (0.76x to 0.84x)"]


def tab_to(page, selector):
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate("selector => document.activeElement.matches(selector)", selector):
            assert page.evaluate("getComputedStyle(document.activeElement).outlineStyle") != "none"
            return
    pytest.fail(f"Tab never reaches {selector}")


def test_the_keyboard_is_enough(visit):
    page = visit("index")
    tab_to(page, "[name=search]")
    page.keyboard.type("100_")
    tab_to(page, "th button")
    page.keyboard.press("Space")
    assert page.locator("th[aria-sort=ascending]").text_content() == "problem"
    tab_to(page, "td a")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    tab_to(page, "#turn-2 > summary")
    page.keyboard.press("Enter")
    assert page.locator("#turn-2 del").first.inner_text().strip() == "#pragma unroll 2"
    assert page.locator("#turn-2 ins").first.inner_text().strip() == "#pragma unroll 3"
    tab_to(page, "#turn-2 .diff")


def test_an_episode_has_every_section_and_its_whole_kernel(visit):
    page = visit("long")
    assert set(page.locator(".card h3").all_text_contents()) >= {
        *("Speed by turn", "Timing", "Distributions", "Precision", "Peak memory"),
        *("Speed of light", "Roofline", "Occupancy", "Top stalls"),
    }
    assert page.text_content("#kernel pre") == made_up.kernel(2)
    assert page.text_content("#reference pre") == made_up.PROBLEM
    marks = page.locator(".card:has-text('Speed by turn') circle")
    heights = {mark.text_content()[:6]: mark.bounding_box()["y"] for mark in marks.all()}
    assert sorted(heights, key=heights.get) == ["Final:", "Turn 5", "Turn 3", "Turn 1"]
    page.click("#profile a")
    page.wait_for_selector("#turn-5[open]")
    page.click("#unfold")
    assert page.locator(".turn[open]").count() == 6


@pytest.mark.parametrize("name", ["index", "long", "hostile", "study", "problems", "workloads"])
def test_nothing_scrolls_sideways_on_a_phone(visit, name):
    page = visit(name, viewport={"width": 320, "height": 640})
    page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def contrast(*colours):
    def luminance(colour):
        shares = [int(part) / 255 for part in colour[4:-1].split(",")]
        red, green, blue = (((share + 0.055) / 1.055) ** 2.4 for share in shares)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    return luminance(colours[0]) / luminance(colours[1])


def test_all_text_is_legible_in_light_and_dark(visit):
    page = visit("long")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        background = page.evaluate("getComputedStyle(document.body).backgroundColor")
        colours = page.evaluate(
            "[...document.body.querySelectorAll('*')].map(one => getComputedStyle(one).color)"
        )
        for colour in set(colours):
            pair = (background, colour) if scheme == "light" else (colour, background)
            assert contrast(*pair) >= 4.5, (scheme, colour)


def test_hostile_text_stays_text(visit):
    page = visit("index")
    assert page.text_content("h1") == HOSTILE
    page.select_option("[name=model]", HOSTILE)
    assert column(page, "cause") == [HOSTILE]
    assert page.locator("img").count() == 0
    page = visit("hostile")
    for selector in ("#kernel pre", "#reference pre", "#turn-1 .output", "#turn-1 .reasoning"):
        assert page.text_content(selector).strip() == HOSTILE
    assert HOSTILE in page.title()
    assert page.locator("img").count() == 0


def test_the_policy_would_stop_a_script_that_got_in(visit):
    page = visit("long")
    with page.expect_console_message():
        page.evaluate("""document.body.append(
            Object.assign(document.createElement('script'), {text: 'window.ran = true'}))""")
    assert page.evaluate("window.ran") is None
    assert "Content Security Policy" in visit.complaints.pop()


def test_without_scripts_everything_can_be_read(visit):
    page = visit("index", java_script_enabled=False)
    assert page.locator(".episodes tbody tr:visible").count() == EPISODES
    assert page.locator("button:visible, input:visible").count() == 0
    page.click("text=100_mean.py")
    page.click("#turn-2 > summary")
    assert page.is_visible("#turn-2 .diff")
