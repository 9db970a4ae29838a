"""The HTML report, as a browser shows it."""

import http.server
import os
import re
import shutil
import threading
from dataclasses import replace

import pytest
import sample_reports as samples
from playwright.sync_api import sync_playwright

from harness.model.evidence import Failure, Frame
from harness.model.results import Matrix, Report, Step
from harness.reporting import document, html
from harness.reporting.plain import visible

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
# The lowest contrast of any text, against the nearest background behind it.
CONTRAST = """() => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(c => ((c / 255 + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = e => e.matches("text") ? getComputedStyle(e.parentNode.querySelector("rect")).fill
    : (c => c.startsWith("rgba") ? behind(e.parentElement) : c)(getComputedStyle(e).backgroundColor);
  return Math.min(...[...document.querySelectorAll("main *:not(title)")]
    .filter(e => [...e.childNodes].some(n => n.nodeType == 3 && n.data.trim()))
    .map(e => light(getComputedStyle(e)[e.matches("text") ? "fill" : "color"]) / light(behind(e)))
    .map(ratio => Math.max(ratio, 1 / ratio)));
}"""
SPILLING = """() => [...document.querySelectorAll(".graph text")].filter(
  text => text.getBoundingClientRect().right > text.parentNode.querySelector("rect").getBoundingClientRect().right
).length"""


@pytest.fixture(scope="module")
def browser():
    name = os.environ.get("HARNESS_TEST_BROWSER", "chromium")
    if not (path := shutil.which(name)):
        pytest.skip(f"{name} is not on PATH: install it, or name another Chromium in HARNESS_TEST_BROWSER")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def show(browser, tmp_path):
    """Open a report, or the page.html that is there. It may load nothing else, and cause no error."""
    page, path, seen = browser.new_page(), tmp_path / "page.html", []
    page.on("request", lambda request: seen.append(request.url))
    page.on("console", lambda message: seen.append(message.text))

    def open_it(report=None):
        if report is not None:
            path.write_text(html.dumps(report), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield open_it
    page.close()
    assert set(seen) == {path.as_uri()}


def test_a_real_fork_hang_is_drawn_with_its_lost_threads(project, show):
    done = project.harness("compare", "--html", "page.html", "scenarios/fork_hang.py::backward_works_in_a_forked_child")
    page, (hang, _) = show(), done.report["results"]
    assert page.locator("#overview tbody .badge").all_inner_texts() == ["✕ hung", "✓ passed", "✓ fixed"]
    boxes = page.locator(".process .name").all_text_contents()
    assert boxes == [f"Process {process['pid']}" for process in hang["processes"]]
    lost, child = page.locator(".card.lost"), page.locator(".process").nth(1).bounding_box()
    assert all(word in lost.text_content() for word in ("LOST", "autograd-0", "autograd-1"))
    assert child["x"] < lost.bounding_box()["x"] < child["x"] + child["width"]
    shown = page.locator("#evidence-0").inner_text()
    for fact in ("lost_at_fork", "(x * x).backward()", hang["command"], hang["installed"]["python"]):
        assert fact in shown


def test_the_keyboard_leads_from_a_cell_to_its_evidence_and_back(show):
    page = show(samples.compared(samples.fork_hang(f"s.py::case_{n}", word=f"thread_{n}") for n in range(5)))
    assert page.locator("article:visible").count() == 0
    for key in ("Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.locator("#overview").wait_for(state="hidden")
    assert "thread_1" in page.locator("article:visible").inner_text()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    page.locator("#overview").wait_for()
    assert page.evaluate("document.activeElement.hash") == "#evidence-2"


@pytest.mark.parametrize("command", ["run", "compare", "matrix", "bisect"])
def test_awkward_text_stays_text_and_every_link_leads_somewhere(show, command):
    elements = "() => [...new Set([...document.querySelectorAll('*')].map(e => e.localName))].sort()"
    expected = show(samples.of_every_command("a_word")[command]).evaluate(elements)
    page = show(samples.of_every_command(samples.AWKWARD)[command])
    assert page.evaluate(elements) == expected
    assert page.locator("pre.output").first.text_content() == visible(samples.AWKWARD)
    assert not re.search("[\x00\x1b\u202e]", page.content())
    assert page.evaluate("[...document.links].every(a => document.querySelectorAll(a.hash).length == 1)")
    assert page.locator("#overview a").count() == page.locator("article").count() > 1


def test_a_race_has_one_lane_for_each_thread(show):
    page = show(Report((samples.race(),)))
    assert page.locator(".lanes thead th").all_inner_texts() == ["Step", "add-0", "add-1", "add-1 in child 1"]
    assert page.locator(".step").evaluate_all("all => all.map(e => e.parentNode.cellIndex)") == [1, 1, 2, 2, 3, 1]
    assert ["PREEMPTED" in text for text in page.locator(".step").all_inner_texts()] == [0, 1, 0, 0, 0, 0]
    found = samples.race().exploration
    assert all(text in page.text_content("article") for text in (found.summary, found.replay_text, *found.disclosures))


def test_a_delay_is_marked_in_words(show):
    race = samples.race()
    story = (Step("event loop", "is 5 ms late", late=True), Step("task", "ends"))
    page = show(Report((replace(race, exploration=replace(race.exploration, story=story)),)))
    assert [step.locator(".tag").count() for step in page.locator(".step").all()] == [1, 0]


def test_it_is_legible_in_light_and_dark_and_on_a_narrow_screen(show):
    page = show(samples.compared([samples.fork_hang("s.py::" + "W" * 200, word="W" * 200), samples.race()]))
    backgrounds = set()
    for scheme, width in (("light", 1400), ("dark", 360)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate(CONTRAST) >= 4.5
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(SPILLING) == 0
    assert len(backgrounds) == 2


def test_repeated_runs_show_their_rate_and_each_ending_once(show):
    hang = samples.fork_hang()
    page = show(Report((hang,) * 500 + (samples.passed(hang, hang.build),) * 1500))
    assert "500 of 2000 (25%; 95% interval 23% to 27%)" in page.inner_text("#overview")
    assert (page.locator(".ending").count(), page.locator(".graph").count()) == (2, 1)


@pytest.mark.parametrize("scripts", [True, False])
def test_a_large_report_builds_evidence_on_demand_and_works_without_scripts(browser, tmp_path, monkeypatch, scripts):
    monkeypatch.setattr(html, "_ALL_UNPACKED", 20)
    word = "</noscript>" + samples.AWKWARD
    report = Report(tuple(samples.fork_hang(f"s.py::case_{n}", word=word) for n in range(21)))
    (path := tmp_path / "page.html").write_text(html.dumps(report), encoding="utf-8")
    with browser.new_page(java_script_enabled=scripts) as page:
        page.goto(f"{path.as_uri()}#evidence-7")
        page.click("#evidence-7 .back")
        page.click("#cell-20")
        assert page.text_content("#evidence-20 pre.output") == visible(word)
        assert page.locator(".graph:visible").count() == 1 and page.locator("img").count() == 0
        assert page.locator(".graph").count() == (2 if scripts else 21)


def test_tab_reaches_the_command_past_any_number_of_threads_and_selects_it(show):
    page = show(Report((replace(samples.ring(50, 20), command="harness run ring.py"),)))
    for _ in range(12):
        page.keyboard.press("Tab")
    assert page.evaluate("getSelection().toString()").strip() == "harness run ring.py"


def test_the_matrix_is_one_stop_for_tab_and_its_headers_stay_in_view(show):
    builds = [f"build_{n}" for n in range(14)]
    cells = [samples.passed(samples.fork_hang(f"s.py::case_{n}"), build) for n in range(14) for build in builds]
    cells[1] = samples.fork_hang(cells[1].target, cells[1].build)
    page = show(Report(tuple(cells), matrix=Matrix(tuple(builds))))
    page.set_viewport_size({"width": 500, "height": 450})
    assert page.evaluate("document.documentElement.scrollHeight") > page.locator(".matrix").bounding_box()["height"]
    for key in ["Tab"] + ["ArrowDown", "ArrowRight"] * 12:
        page.keyboard.press(key)
    assert page.evaluate("document.activeElement.hash") == f"#evidence-{12 * 14 + 13}"
    on_top = "e => (r => e.contains(document.elementFromPoint(r.x + r.width / 2, r.y + r.height / 2)))"
    for part in (":focus", ".matrix thead th:last-child", "tr:has(:focus) th"):
        assert page.locator(part).evaluate(on_top + "(e.getBoundingClientRect())")
    page.keyboard.press("Tab")
    assert page.locator(".matrix :focus").count() == 0


def test_in_a_narrow_window_every_step_is_in_view_and_names_its_thread(show):
    page = show(Report((samples.race(),)))
    assert page.locator(".who:visible").count() == 0
    page.set_viewport_size({"width": 360, "height": 800})
    assert page.locator(".step").evaluate_all("all => all.every(e => e.getBoundingClientRect().right <= 360)")
    names = [name.split()[0] for name in page.locator(".who:visible").all_inner_texts()]
    assert names == [step.thread for step in samples.race().exploration.story]


@pytest.mark.parametrize("sandbox", ["sandbox allow-same-origin; ", ""])
def test_a_server_that_forbids_styles_and_scripts_leaves_it_readable(browser, monkeypatch, sandbox):
    monkeypatch.setattr(html, "_ALL_UNPACKED", 0)
    policy = f"{sandbox}default-src 'none'; img-src 'self'; style-src 'self'"

    class Strict(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Security-Policy", policy)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(html.dumps(Report((samples.fork_hang(),))).encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Strict) as server, browser.new_page() as page:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()
        assert page.evaluate("getComputedStyle(document.body).margin") != "0px"  # the policy is in force
        paints = "all => all.map(e => getComputedStyle(e)).map(style => [style.fill, style.stroke != 'none'])"
        assert page.locator(".graph rect, .arrow").evaluate_all(paints) == [["none", True]] * 7
        assert page.locator(".graph").is_visible() and page.evaluate(SPILLING) == 0


def test_locals_and_the_partial_mark_are_shown(show):
    frame = Frame("s.py", 1, "it", locals=(("tag", "'<b>'"),))
    failed = replace(samples.race(), failures=(Failure(1, "MainThread", "KeyError", (frame,)),))
    assert "partial" not in show(Report((failed,))).inner_text("#overview")
    page = show(Report((failed,), partial=True))
    assert "partial" in page.inner_text("#overview") and page.inner_text(".locals") == "tag = '<b>'"


def test_a_leaked_thread_is_listed_once_with_the_line_that_started_it(project, show):
    done = project.run_source("""
        import threading, harness
        def begin():
            threading.Thread(target=threading.Event().wait, name="poller", daemon=True).start()
        with harness.no_leaks():
            begin()
    """)
    shown = show(Report((document.decode_result(done.result),))).inner_text("article")
    assert shown.count("poller") == 1 and re.search(r"poller \(started at \S+:\d+ in begin\)", shown)
