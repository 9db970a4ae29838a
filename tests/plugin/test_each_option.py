"""Each option and ini setting of the plugin changes what happens to the same suite."""

from types import SimpleNamespace

import pytest

from harness import plugin

STUCK = "import threading\ndef test_it(): threading.Event().wait()"
HEARTBEAT = """
    import threading, time

    def beat():
        while True: time.sleep(eval("0.01"))  # it could do anything

    for name in ("beat-1", "pulse"):
        threading.Thread(target=beat, name=name, daemon=True).start()
"""
RACE = "import counter\ndef test_it(): counter.count()"
SCENARIO = """
    from harness import scenario

    @scenario
    def it(): pass
"""
BACKGROUND = {
    "option": ["--harness-background=beat-*", "--harness-background", "pulse"],
    "ini": ["-o", "harness_background=beat-*\npulse"],
    "both": ["--harness-background=beat-*", "-o", "harness_background=pulse"],
}
SHOWN = {}  # the test of each option and ini setting


def shows(*names):
    def note(test):
        SHOWN.update(dict.fromkeys(names, test))
        return test

    return note


def test_none_is_missing_from_this_file():
    names = []

    def add(name, *_, **__):
        names.append(name)

    plugin.pytest_addoption(SimpleNamespace(addini=add, getgroup=lambda *_: SimpleNamespace(addoption=add)))
    assert sorted(names) == sorted(SHOWN)


@shows("--harness-watch", "harness_watch")
def test_watch(suite):
    suite.write("test_it.py", STUCK)
    for words in (["--harness-watch"], ["-o", "harness_watch=true"]):
        assert suite.run("--timeout=30", *words).findings == {"test_it": ("hung", "never_signalled")}
    ran = suite.run("--timeout=0.2", "-o", "harness_watch=false")
    assert (ran.tests, ran.findings) == ({"test_it": "Failure"}, {})


@shows("--harness-stall", "harness_stall")
def test_stall(project):
    """Also for a scenario, which the runner watches. test_watching_without_a_proof.py has the ini setting."""
    project.write("test_it.py", SCENARIO.replace("pass", "__import__('time').sleep(0.8)"))
    assert "STALLED  test_it.py::it" in project.pytest("--harness-stall=0.3").err
    assert "0 for never" in project.pytest("--harness-stall=soon").err


@shows("--harness-background", "harness_background")
@pytest.mark.parametrize(
    ("given", "words"),
    [*((name, ["--harness-watch"]) for name in BACKGROUND), ("option", ["--harness-watch", "-n2"]), ("option", [])],
    ids=[*BACKGROUND, "xdist", "marker"],
)
def test_background(suite, given, words):
    marker = "@pytest.mark.harness_watch" * (not words)
    suite.write("beats.py", HEARTBEAT)
    suite.write(
        "test_it.py", f"import pytest, threading\n{marker}\ndef test_it(): import beats; threading.Event().wait()"
    )
    assert suite.run("--timeout=20", *words, *BACKGROUND[given]).findings["test_it"][0] == "hung"


def test_background_covers_only_the_threads_that_it_names(suite):
    suite.write("conftest.py", HEARTBEAT)
    suite.write("test_it.py", STUCK)
    ran = suite.run("--harness-watch", "--timeout=0.5", "--harness-background=pulse")
    assert ran.findings["test_it"][0] == "timed_out"


def test_background_holds_before_the_options_are_parsed(suite):
    suite.write("conftest.py", HEARTBEAT + "\n    threading.Event().wait()")
    ran = suite.run("--harness-watch", *BACKGROUND["option"])
    assert ran.status == 1 and "never_signalled" in ran.out


@shows("--harness-leaks")
def test_leaks(suite):
    suite.write("test_it.py", "import subprocess\ndef test_it(): subprocess.Popen(['sleep', '1000'])")
    assert [list(suite.run(word).findings) for word in ("--harness-watch", "--harness-leaks")] == [[], ["test_it"]]


@shows("--harness-explore", "--harness-seed")
def test_explore_and_seed(suite):
    suite.write_counter()
    suite.write("test_it.py", RACE)
    assert suite.run("--harness-seed=7").findings == {}
    ran = suite.run("--harness-explore=100", "--harness-seed=7")
    assert (ran.tests, ran.report["results"][0]["exploration"]["seed"]) == ({"test_it": "Failure"}, 7)


@shows("--harness-thread-safety")
def test_thread_safety(suite):
    suite.write("test_it.py", "def test_it(): pass")
    ran = suite.run("--harness-thread-safety")
    assert [one["status"] for one in ran.report["thread_safety"]] == ["nothing_shared"]


@shows("--harness-native")
def test_native(suite, c_compiler):
    has_it = "assert 'harness-native' in open('/proc/self/maps').read()"
    suite.write("test_it.py", f"import pytest\n@pytest.mark.explore(1)\ndef test_it(): {has_it}")
    assert suite.run("--harness-native").tests == {"test_it": "Passed"}


@shows("--harness-max-delay", "--harness-budget")
def test_max_delay_and_budget(suite):
    suite.write_counter()
    waits = "from concurrent.futures import *\ndef test_a(): ThreadPoolExecutor(1).submit(int).result(2)"
    suite.write("test_it.py", f"{waits}\nimport counter\ndef test_b(): counter.count(3, locked=True)")
    assert suite.run("--harness-explore=50", "--harness-max-delay=2", "-ktest_a").tests == {"test_a": "Failure"}
    ran = suite.run("--harness-explore=50", "--harness-budget=0.001", "-ktest_b")
    assert ran.tests == {"test_b": "Passed"} and ran.report["results"][0]["exploration"]["out_of_time"]


@shows("--harness-build")
def test_build(suite):
    suite.write("s.py", SCENARIO)
    assert [one["build"] for one in suite.run("--harness-build=reference").report["results"]] == ["reference"]


@shows("--harness-json", "--harness-html", "--harness-markdown")
def test_report_files(suite):
    suite.write("test_it.py", STUCK)
    beginnings = {"json": "{", "html": "<!doctype html", "markdown": "#"}
    suite.run("--harness-watch", *(f"--harness-{name}=out/{name}" for name in beginnings))
    for name, beginning in beginnings.items():
        text = (suite.folder / "out" / name).read_text()
        assert text.lower().startswith(beginning) and "test_it" in text
