"""What `--explore` reports, and what it refuses to call a finding."""

import json
import shlex
import sys
from pathlib import Path

import pytest

LOST_UPDATE = """
    import threading

    total = 0

    def add():
        global total
        total += 1

    threads = [threading.Thread(target=add, name=f"adder-{n}") for n in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert total == 2
"""
RACY_LIBRARY = """
    cache = {}

    def get():
        if "it" not in cache:
            cache["it"] = object()
        return cache["it"]
"""
USES_IT = """
    import library
    from harness import in_threads, scenario

    @scenario(explore=200)
    def both_get_the_same():
        first, second = in_threads(library.get, count=2)
        assert first is second

    if __name__ == "__main__":
        both_get_the_same()
"""


def search(done):
    return done.result["exploration"]


def test_the_story_names_the_thread_and_the_line_of_its_one_preemption(project):
    story = search(project.run_source(LOST_UPDATE, "--explore", "500"))["story"]
    (pause,) = [step for step in story if step["preempted"]]
    assert pause["thread"].startswith("adder-")
    assert (pause["at"]["line"], pause["at"]["source"]) == (7, "total += 1")


def test_the_printed_command_repeats_the_finding(project):
    command = project.run_source(LOST_UPDATE, "--explore", "500").out.split("Run again:")[1]
    assert project.harness(*shlex.split(command)[1:]).outcome == "failed"


@pytest.mark.parametrize("workers", ["1", "2"])
def test_the_same_seed_gives_the_same_search(project, workers):
    first, second = (
        search(project.run_source(LOST_UPDATE, "--explore", "500", "--seed", "7", "-n", workers)) for _ in range(2)
    )
    assert (first["schedules"], first["replay_text"]) == (second["schedules"], second["replay_text"])


def test_a_spent_budget_is_not_an_exhausted_space(project):
    small = "import threading\nthread = threading.Thread(target=int)\nthread.start()\nthread.join()\n"
    spent, whole = (search(project.run_source(small, "--explore", budget)) for budget in ("2", "5000"))
    assert (spent["schedules"], spent["exhausted"]) == (2, False)
    assert whole["exhausted"]
    assert 2 < whole["schedules"] < 5000


def test_module_state_is_fresh_for_each_schedule_of_a_script(project):
    project.write("library.py", RACY_LIBRARY)
    assert project.run_source(USES_IT, "--explore", "200").outcome == "failed"


def test_a_scenario_that_races_on_first_use_gets_fresh_state_too(project):
    project.write("library.py", RACY_LIBRARY)
    assert project.harness("run", project.write("first_use.py", USES_IT) + "::both_get_the_same").outcome == "failed"


@pytest.mark.parametrize(
    ("option", "module", "outcome"),
    [
        ("--explore-skip", "library", "passed"),
        ("--explore-in", "threading", "passed"),
        ("--explore-in", "librar", "error"),
        ("--explore-in", "library", "failed"),
    ],
)
def test_the_scope_can_be_narrowed(project, option, module, outcome):
    project.write("library.py", RACY_LIBRARY)
    assert project.run_source(USES_IT, "--explore", "100", option, module).outcome == outcome


def test_hours_of_sleep_pass_on_every_clock(project):
    source = """
        import datetime, threading, time
        clocks = time.time, time.monotonic, lambda: datetime.datetime.now().timestamp()
        clocks += lambda: time.clock_gettime(time.CLOCK_MONOTONIC), lambda: int(time.strftime("%s"))
        began = [clock() for clock in clocks]
        thread = threading.Thread(target=time.sleep, args=[7200])
        thread.start()
        thread.join()
        waited = [clock() - start for clock, start in zip(clocks, began)]
        assert all(7199 <= seconds < 7300 for seconds in waited), waited
    """
    assert project.run_source(source, "--explore", "20").outcome == "passed"


def test_a_deadline_that_only_the_explorer_misses_is_an_error(project):
    source = """
        import sys
        while sys.modules["_harness_agent.explorer.core.scheduler"].controlled:  # as if tracing slowed work down
            pass
    """
    assert project.run_source(source, "--explore", "5", "--timeout", "2").outcome == "error"


def test_a_thread_other_than_the_main_one_can_fork(project):
    source = """
        import os, threading
        statuses = []
        def fork():
            statuses.append(os.waitpid(os.fork() or os._exit(0), 0)[1])
        thread = threading.Thread(target=fork)
        thread.start()
        thread.join()
        assert statuses == [0]
    """
    assert project.run_source(source, "--explore", "10", "--timeout", "20").outcome == "passed"


def test_a_thread_that_native_code_starts_is_disclosed(project):
    source = """
        import ctypes, threading
        libc, handle, done = ctypes.CDLL(None), ctypes.c_ulong(), threading.Event()
        body = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(lambda _: done.set())
        libc.pthread_create(ctypes.byref(handle), None, body, None)
        done.wait()
        libc.pthread_join(handle, None)
    """
    done = project.run_source(source, "--explore", "5")
    assert (done.outcome, search(done)["exhausted"]) == ("passed", False)
    assert any("native code started" in sentence for sentence in search(done)["disclosures"])


def test_a_program_that_fails_only_because_it_ran_before_is_an_error(project):
    source = LOST_UPDATE.replace("assert total == 2", "open('leftover', 'x').close()")
    assert project.run_source(source, "--explore", "50").status == 3


@pytest.mark.parametrize("source", ["def broken(:\n", "import no_such_module\n"])
def test_a_program_that_cannot_start_is_an_error(project, source):
    assert project.run_source(source, "--explore", "50").outcome == "error"


def test_a_fault_of_the_explorer_is_an_error(project):
    breaks_it = "import sys; sys.modules['_harness_agent.explorer.core.choosing'].Chooser.choose = None; total = 0"
    done = project.run_source(LOST_UPDATE.replace("total = 0", breaks_it), "--explore", "50")
    assert done.outcome == "error"
    assert "explorer failed" in done.result["message"]


def test_only_python_can_be_explored(project):
    done = project.harness("run", "--explore", "5", "--", "true")
    assert done.outcome == "error"
    assert "--runs" in done.result["message"]


def test_the_failing_line_is_right_where_tracing_has_ended(project, python):
    done = project.run_source(LOST_UPDATE, "--explore", "500", "--build", python("3.8"))
    assert done.result["failures"][0]["frames"][0]["source"] == "assert total == 2"


def test_compare_searches_both_builds(project):
    project.write("old/library.py", RACY_LIBRARY)
    project.write("new/library.py", "cache = {}\ndef get():\n    return cache.setdefault('it', object())\n")
    builds = "".join(
        f"[tool.harness.builds.{name}]\npython = {json.dumps(sys.executable)}\nenv = {{ PYTHONPATH = '{name}' }}\n"
        for name in ("old", "new")
    )
    project.write("pyproject.toml", builds)
    words = "--explore", "100", "--buggy", "old", "--fixed", "new", project.write("repro.py", USES_IT)
    assert project.harness("compare", *words).verdicts == ["fixed"]


class TestReplay:
    @pytest.fixture
    def saved(self, project):
        return search(project.run_source(LOST_UPDATE, "--explore", "500"))["replay"]

    def test_lines_may_move(self, project, saved):
        project.write("program.py", "    # a comment\n" + LOST_UPDATE)
        done = project.harness("replay", saved)
        assert done.outcome == "failed"
        assert "was followed" in search(done)["summary"]

    def test_a_pass_of_changed_code_names_the_step_and_proves_nothing(self, project, saved):
        locked = LOST_UPDATE.replace("total = 0", "total, lock = 0, threading.Lock()")
        project.write("program.py", locked.replace("total += 1", "with lock: total += 1"))
        done = project.harness("replay", saved)
        assert done.outcome == "error"
        assert "diverged at step" in done.result["message"]

    @pytest.mark.parametrize(
        ("old", "new", "hint"),
        [
            ('"harness_replay": 3', '"harness_replay": 4', "Upgrade"),
            ('"harness_replay": 3', '"harness_replay": "2"', "damaged"),
            ('"harness_replay": 3', '"harness_replay": null', "damaged"),
            ('"seed"', '"sead"', "damaged"),
            ("{", "", "not a"),
        ],
    )
    def test_a_bad_file_is_wrong_usage(self, project, saved, old, new, hint):
        Path(saved).write_text(Path(saved).read_text().replace(old, new, 1))
        done = project.harness("replay", saved)
        assert done.status == 2
        assert hint in done.err
