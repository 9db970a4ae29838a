"""The eight outcomes and their precedence, for each kind of target."""

import textwrap

import pytest

STATUS = {"passed": 0, "skipped": 0, "error": 3}
PRELUDE = """\
import os, signal, subprocess, sys, threading, time, unittest
def in_thread(source):
    thread = threading.Thread(target=exec, args=(source, globals()))
    thread.start()
    thread.join()
"""
ORPHAN = "subprocess.Popen(['sleep', '600'])"
EACH = {
    "passed": "pass",
    "skipped": "raise unittest.SkipTest('no GPU')",
    "leaked": ORPHAN,
    "failed": "raise ValueError",
    "timed_out": "while True: time.sleep(0.01)",
    "hung": "threading.Event().wait()",
    "crashed": "os.kill(os.getpid(), signal.SIGKILL)",
    "error": "import not_installed_anywhere",
}


@pytest.mark.parametrize("kind", ["script", "scenario", "command"])
@pytest.mark.parametrize("outcome", EACH)
def test_each_outcome(project, kind, outcome):
    body = EACH[outcome]
    if kind == "scenario":
        body = f"from harness import scenario\n@scenario\ndef it():\n{textwrap.indent(body, '    ')}"
    project.write("it.py", PRELUDE + body)
    target = {"script": ["it.py"], "scenario": ["it.py::it"], "command": ["--", "python", "it.py"]}[kind]
    done = project.harness("run", *["--timeout", "0.3"] * (outcome == "timed_out"), *target)
    assert (done.outcome, done.status) == (outcome, STATUS.get(outcome, 1))
    if outcome == "hung":
        (thread,) = done.result["processes"][0]["threads"]
        assert any(frame["file"].endswith("it.py") for frame in thread["frames"])


@pytest.mark.parametrize(
    ("earlier", "later", "outcome"),
    [
        ("error", EACH["crashed"], "error"),
        ("error", EACH["hung"], "error"),
        ("failed", EACH["crashed"], "crashed"),
        ("failed", EACH["hung"], "hung"),
        ("failed", ORPHAN, "failed"),
        ("failed", EACH["skipped"], "failed"),
        ("skipped", "sys.exit(1)", "failed"),
        ("skipped", ORPHAN, "leaked"),
        ("leaked", "sys.exit(4)", "failed"),
    ],
)
def test_the_first_outcome_that_applies_wins(project, earlier, later, outcome):
    assert project.run_source(f"{PRELUDE}in_thread({EACH[earlier]!r})\n{later}").outcome == outcome


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        (["no-such-program"], "error"),
        (["sh", "-c", "no-such-program"], "error"),
        (["python", "-m", "no_such_module"], "error"),
        (["python", "no_such_file.py"], "error"),
        (["sh", "-c", "python -c 'import no_such_module'"], "error"),
        (["sh", "-c", "exit 127"], "failed"),
    ],
)
def test_a_command_that_cannot_start_is_no_finding(project, command, outcome):
    assert project.harness("run", "--", *command).outcome == outcome


def test_a_scenario_that_cannot_be_loaded_or_called_is_an_error(project):
    head = "from harness import scenario\n"
    sources = [
        head + "@scenario\ndef it(:",
        head + "raise ValueError\n@scenario\ndef it(): pass",
        head + "exit(0)\n@scenario\ndef it(): pass",
        head + "@scenario\ndef it(): pass\ndel it",
        head + "@scenario\ndef it(*, size): pass",
        head + "@scenario(cases=[...])\ndef it(size): assert 0",
        head + "@scenario\ndef it(): yield",
        "@scenario\ndef it(): pass",
    ]
    done = project.harness(
        "compare",
        "--buggy",
        "current",
        "--fixed",
        "current",
        *(project.write(f"s{number}.py", source) for number, source in enumerate(sources)),
    )
    assert (done.verdicts, done.status) == (["error"] * len(sources), 3)


def test_a_signal_to_the_keeper_is_not_the_targets_crash(project):
    source = "import os, time\nos.kill(os.getppid(), 15)\nwhile True: time.sleep(1)"
    assert project.run_source(source).outcome == "error"


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_an_import_that_is_missing_inside_a_test_is_an_error(project, runner):
    project.write("test_it.py", "import unittest\nclass It(unittest.TestCase):\n    def test_it(self): import nowhere")
    assert project.harness("run", "--", "python", "-m", runner, "test_it.py").outcome == "error"


@pytest.mark.parametrize(("then", "outcome"), [("threading.Event().wait()", "error"), ("pass", "passed")])
def test_an_import_that_is_missing_in_a_worker_is_no_hang(project, then, outcome):
    source = f"""
        import multiprocessing, threading
        worker = multiprocessing.get_context("fork").Process(target=lambda: __import__("nowhere"))
        worker.start()
        worker.join()
        {then}
    """
    assert project.run_source(source).outcome == outcome
