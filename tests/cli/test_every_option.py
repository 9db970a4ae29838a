"""Each option changes what happens, in every command that takes it."""

import importlib.metadata
import json

import pytest
from workshop import offline_workshop  # noqa: F401  (the `shop` fixture)

from harness.cli import arguments

BUGGY, OTHER = "reference+global_hooks", "reference+shared_stream"
SCENARIOS = """
    import os, threading, time
    import library
    from harness import in_threads, scenario

    def fail_if_buggy():
        assert not os.environ.get("REFERENCE_ENGINE_BUGS"), "the bug shows"

    @scenario(catches="global_hooks")
    def plain():
        fail_if_buggy()

    @scenario
    def sleeps():
        seconds = 600
        time.sleep(seconds)

    @scenario
    def waits_beside_a_poller():
        def poll():
            while True: time.sleep(eval("0.05"))  # it could do anything
        threading.Thread(target=poll, name="poller", daemon=True).start()
        threading.Event().wait()

    @scenario(timeout=20)
    def needs_company():
        open(f"here-{os.getpid()}", "w").close()
        while sum(name.startswith("here-") for name in os.listdir()) < 2: time.sleep(0.01)

    @scenario
    def races():
        library.total = 0
        in_threads(library.add, count=2)
        assert library.total == 2
"""
LIBRARY = "def add():\n    global total\n    total += 1\n"
BUILDS = {
    "run": ["--build", BUGGY],
    "compare": ["--buggy", BUGGY, "--fixed", "reference"],
    "matrix": ["--build", BUGGY],
}
RUNNING = "--timeout --stall --locals --runs -n --background --explore --seed --explore-in --explore-skip"
RUNNING += " --budget --max-delay"  # These two are shown in tests/search/test_time_limits.py.
RUNNING += " --native"  # It is shown in tests/native/.
REPORTING = "--json --junit --html --markdown -v --verbose"
# The options of `builds` are shown in tests/builds/test_build_cache.py, and those of `attach` in
# tests/running/test_attaching.py.
SHOWN = {
    "run": f"{RUNNING} {REPORTING} --build",
    "compare": f"{RUNNING} {REPORTING} --buggy --fixed",
    "bisect": f"{RUNNING} {REPORTING} --buggy --fixed",
    "matrix": f"{RUNNING} {REPORTING} --build --fixed",
    "replay": f"{REPORTING} --build --timeout --runs",
    "attach": f"{REPORTING} --timeout --locals",
    "report": REPORTING,
    "new": "--kind --from --buggy --fixed",
    "builds": "--prune --older-than",
    "doctor": "",
}
each_command = pytest.mark.parametrize("command", BUILDS)


@pytest.fixture(autouse=True)
def files(project):
    project.write("s.py", SCENARIOS)
    project.write("library.py", LIBRARY)


def call(project, command, scenario, *words):
    return project.harness(command, *BUILDS[command], *words, f"s.py::{scenario}")


def outcomes(done):
    return {result["outcome"] for result in done.report["results"]}


def test_no_option_is_missing_from_this_file():
    for name, parser in arguments._parsers()[1].items():
        assert {flag for one in parser._actions for flag in one.option_strings} == {
            *SHOWN[name].split(),
            *("-h", "--help"),
        }


@each_command
def test_timeout_stall_and_locals(project, command):
    done = call(project, command, "sleeps", "--timeout", "0.8", "--stall", "0.3", "--locals", "-n", "2")
    assert "STALLED" in done.err and '"seconds": "600"' in json.dumps(done.report)
    assert outcomes(done) == {"timed_out"} and all(0.8 <= one["seconds"] < 60 for one in done.report["results"])


@each_command
def test_builds_and_runs(project, command):
    results = call(project, command, "plain", "--runs", "2").report["results"]
    expected = [(BUGGY, "failed")] + [("reference", "passed")] * (command != "run")
    assert sorted((one["build"], one["outcome"]) for one in results) == sorted(expected * 2)


@pytest.mark.parametrize("command", ["compare", "matrix"])
def test_fixed(project, command):
    done = call(project, command, "plain", "--fixed", OTHER)
    assert (done.status, {one["build"] for one in done.report["results"]}) == (1, {BUGGY, OTHER})


@each_command
def test_workers(project, command):
    assert outcomes(call(project, command, "needs_company", "--runs", "2", "-n", "2")) == {"passed"}


@each_command
def test_background(project, command):
    assert outcomes(call(project, command, "waits_beside_a_poller", "--background", "poll*")) == {"hung"}


@each_command
def test_explore_and_seed(project, command):
    done = call(project, command, "races", "--explore", "200", "--seed", "41")
    assert outcomes(done) == {"failed"} and {one["exploration"]["seed"] for one in done.report["results"]} == {41}


@each_command
@pytest.mark.parametrize("scope", [["--explore-in", "json"], ["--explore-skip", "library"]], ids=["in", "skip"])
def test_the_scope_of_a_search(project, command, scope):
    project.write("s.py", SCENARIOS.replace("import os,", "import json, os,"))
    assert outcomes(call(project, command, "races", "--explore", "40", *scope)) == {"passed"}


def check_formats(project, command, *words, naming):
    starts = {"--json": "{", "--junit": "<?xml", "--html": "<!doctype html", "--markdown": "#"}
    project.harness(command, *(word for option in starts for word in (option, f"out/{option[2:]}")), *words)
    for option, start in starts.items():
        text = (project.folder / "out" / option[2:]).read_text(encoding="utf-8")
        assert text.lower().startswith(start) and naming in text


@each_command
def test_formats(project, command):
    check_formats(project, command, *BUILDS[command], "s.py::plain", naming="plain")


def test_the_options_of_bisect(shop):
    shop.release("1", "import time\ntime.sleep(600)")
    shop.release("2")
    ends = "--buggy", "pip:lib==1", "--fixed", "pip:lib==2"
    check_formats(
        shop.project, "bisect", *ends, "--timeout", "1", "--runs", "2", "-n", "2", "check.py", naming="lib==2"
    )
    results = json.loads((shop.folder / "out/json").read_text())["results"]
    assert sorted(one["outcome"] for one in results) == ["passed", "passed", "timed_out", "timed_out"]
    assert all(one["seconds"] < 60 for one in results)


def test_verbose_and_the_options_of_report(project):
    # Up to three comparisons show their evidence anyway.
    bugs = ["global_hooks", "shared_stream", "fork_loses_workers", "finish_stops_workers"]
    project.write("s.py", SCENARIOS.replace('"global_hooks"', repr(bugs)))
    quiet, verbose = (
        project.harness("compare", "--json", "saved.json", *words, "s.py") for words in ([], ["--verbose"])
    )
    assert "the bug shows" in verbose.out and "the bug shows" not in quiet.out
    check_formats(project, "report", "saved.json", naming="plain")
    quiet, verbose = (project.harness("report", "saved.json", "--html", "it.html", *words) for words in ([], ["-v"]))
    assert "the bug shows" in verbose.out and not quiet.out


def test_the_options_of_replay(project):
    project.write("library.py", "import os\nif os.path.exists('spin'): sum(range(10**15))\n" + LIBRARY)
    file = call(project, "run", "races", "--explore", "200").result["exploration"]["replay"]
    results = project.harness("replay", file, "--runs", "2", "--build", OTHER).report["results"]
    assert [(one["build"], one["outcome"]) for one in results] == [(OTHER, "failed")] * 2
    check_formats(project, "replay", file, naming="races")
    project.write("spin", "")
    assert 0.2 <= project.harness("replay", file, "--timeout", "0.2").result["seconds"] < 60


def test_the_options_of_new(project):
    project.write("repro.py", "print('from the reporter')")
    project.harness("new", "default")
    project.harness("new", "forking", "--kind", "fork")
    project.harness("new", "converted", "--from", "repro.py", "--buggy", BUGGY, "--fixed", OTHER)
    default, forking, converted = (
        (project.folder / "scenarios" / f"{name}.py").read_text() for name in ("default", "forking", "converted")
    )
    assert "in_forked_child" in forking and "in_forked_child" not in default
    assert all(text in converted for text in ("from the reporter", f'buggy="{BUGGY}"', f'fixed="{OTHER}"'))


def test_version(project):
    assert project.harness("--version").out.split() == ["harness", importlib.metadata.version("concurrency-harness")]
