"""A teammate on Windows, which is simulated by hiding what it lacks from one process."""

import sys

import pytest

WITHOUT_POSIX = """
import asyncio, os, pathlib, runpy, signal, subprocess, sys, tempfile, psutil
sys.modules.update(dict.fromkeys(["fcntl", "resource", "termios", "pwd", "grp", "pty", "tty"]))
for module, names in [
    (os, "fork register_at_fork setsid killpg waitid pidfd_open sched_getaffinity WNOHANG O_PATH O_CLOEXEC"),
    (signal, "SIGKILL SIGALRM SIGRTMAX SIGRTMIN SIGHUP SIGCHLD SIGUSR1 SIGPIPE SIGQUIT setitimer alarm"),
]:
    for name in names.split():
        vars(module).pop(name, None)
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
"""
SUITE = """
import pytest
from harness import in_forked_child, in_threads, linearizable, no_leaks

@pytest.mark.harness_watch
def test_watched():
    with no_leaks():
        assert in_threads(int, int) == [0, 0]

@pytest.mark.explore(50)
def test_explored():
    pass

@pytest.mark.explore(50)
def test_needs_a_search():
    linearizable(list, list.clear, list.clear)

def test_needs_a_fork():
    in_forked_child(int)
"""
SCENARIOS = "from harness import scenario\nimport fcntl\n@scenario(cases=[1, 2])\ndef it(number):\n    assert False"


def as_on_windows(project, *words):
    return project.call([sys.executable, "-c", WITHOUT_POSIX, *words])


@pytest.mark.parametrize("options", [[], ["--harness-watch", "--harness-explore=5", "--harness-json=out.json"]])
def test_tests_run_as_plain_ones_and_scenarios_are_skipped(project, options):
    project.write("test_it.py", SUITE)
    project.write("hangs.py", SCENARIOS)
    done = as_on_windows(project, "pytest", "-p", "no:cacheprovider", "-rs", "--strict-markers", *options)
    assert done.status == 0
    assert "2 passed, 4 skipped" in done.out
    assert done.out.count("harness: warning") == (1 if options else 0)


def test_the_command_says_that_it_cannot_work(project):
    done = as_on_windows(project, "harness", "run", project.write("program.py", "pass"))
    assert (done.status, done.out, len(done.err.splitlines())) == (3, "", 1)
