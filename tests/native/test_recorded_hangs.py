"""With --native, hangs among native threads get their causes, and what only looks like them does not."""

import sys
from pathlib import Path

import pytest

from harness.inspection.native import libdw

SOURCES = Path(__file__).parents[1] / "programs" / "native_threads"
COMPILERS = {
    "pools.cpp": ["g++", "-std=c++17", "-shared", "-fPIC", "-pthread"],
    "workers.c": ["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-pthread"],
    "openmp.c": ["gcc", "-shared", "-fPIC", "-fopenmp"],
    "workers.rs": ["rustc", "--crate-type=cdylib"],
}
# For each exported function, its cause and the names that the cause must give.
CASES = {
    "pools.cpp": {
        "submit_after_shut_down": "worker_exited Pool::take_jobs Pool::shut_down Pool::Pool",
        "first_use_after_shut_down": "worker_exited Pool::shut_down",
        "shut_down_drops_a_job": "worker_exited Pool::shut_down",
        "submit_after_many_pools": "worker_exited submit_after_shut_down",
        "submit_in_a_child": "lost_at_fork Pool::take_jobs Pool::Pool",
        "job_awaits_a_job_on_the_only_worker": "self_wait",
        "jobs_await_jobs_on_all_workers": "pool_exhausted",
        "job_drains_its_pool": "self_wait Pool::drain",
        "first_job_drains_its_pool": "self_wait Pool::drain",
        "job_forks_with_the_gil": "self_wait Pool::drain",
        "job_needs_the_callers_mutex": "lock_cycle settings",
        "job_writes_what_the_caller_reads": "lock_cycle cache",
        "upgrade_beside_a_pool": "self_wait cache",
        "reader_ends": "owner_exited cache",
        "reader_is_lost": "lock_held_at_fork cache",
        "initialiser_is_lost": "lock_held_at_fork loaded",
        "shut_down_wakes_only_one": "never_signalled Pool::take_jobs Pool::shut_down",
        "child_renews_the_lock_of_a_lost_reader": "unknown",
        "notification_comes_first": "never_signalled opened",
        "job_awaits_a_forgotten_promise": "never_signalled await_the_promise",
        "forgotten_promise_after_shut_down": "never_signalled",
        "forgotten_promise_in_a_child": "never_signalled",
        "notifier_ends_with_the_mutex": "owner_exited gate",
        "parent_holds_a_shared_mutex": "lock_cycle",
        "producer_has_finished": "never_signalled",
        "job_takes_more_than_another_has_put": "unknown",
        "job_submits_to_another_pool_after_its_end": "worker_exited Pool::shut_down",
        "job_submits_in_a_child": "lost_at_fork Pool::take_jobs",
        "stopped_pool_is_forgotten": "unknown",
        "forgotten_promise_after_a_lost_job": "unknown",
        "forgotten_promise_after_a_job_in_a_child": "unknown",
        "forgotten_promise_beside_a_held_up_job": "unknown",
    },
    "openmp.c": {"team_in_a_child": "lost_at_fork", "child_takes_its_lock_twice": "unknown"},
    "workers.c": {
        "worker_gives_up": "worker_exited serve",
        "one_answer_too_many": "never_signalled serve",
        "ask_in_a_child": "lost_at_fork serve",
        "semaphore_is_only_a_lock": "never_signalled",
        "barrier_has_lost_a_thread": "worker_exited take_one_step",
        "barrier_lacks_a_thread": "never_signalled",
        "second_read_behind_a_writer": "lock_cycle write_the_table",
        "once_joins_its_second_caller": "lock_cycle start_a_helper",
        "upgrade_after_a_release_in_a_handler": "self_wait",
    },
    "workers.rs": {
        "ask_after_close": "worker_exited Engine::serve Engine::close",
        "ask_in_a_child": "lost_at_fork used_engine",
        "sender_is_never_dropped": "never_signalled",
        "producer_has_finished": "never_signalled",
        "mutex_is_never_released": "unknown",
    },
}

pytestmark = pytest.mark.skipif(not libdw.load(), reason="it needs libdw")


@pytest.fixture(scope="module")
def calling(compiled):
    """Give a line of Python that calls one function of a library."""

    def build(source, flags):
        return str(compiled("libcases.so", *COMPILERS[source], *flags.split(), SOURCES / source))

    def calling(source, function, flags=""):
        usual = {"pools.cpp": "-g1 -O1", "workers.rs": "-g -O"}.get(source, "-g -O2")
        return f"import ctypes; ctypes.CDLL({build(source, flags or usual)!r}).{function}()"

    return calling


def check(done, expected):
    kind, *names = expected.split()
    assert (done.outcome, done.cause) == ("hung", kind)
    assert [name for name in names if name not in done.result["cause"]["summary"]] == []


@pytest.mark.parametrize(("source", "function"), [(source, name) for source in CASES for name in CASES[source]])
def test_cause(project, calling, source, function):
    check(project.run_source(calling(source, function), "--native"), CASES[source][function])


def test_a_correct_program_passes(project, calling):
    assert project.run_source(calling("workers.c", "correct_handler_posts"), "--native").outcome == "passed"


@pytest.mark.parametrize("function", ["worker_gives_up", "ask_in_a_child"])
def test_a_stripped_library_gets_the_same_kind(project, calling, function):
    done = project.run_source(calling("workers.c", function, "-O0 -s"), "--native")
    assert done.cause == CASES["workers.c"][function].split()[0]


@pytest.mark.parametrize("function", ["job_takes_more_than_another_has_put", "first_job_drains_its_pool"])
def test_a_stripped_worker_is_not_told_from_its_jobs(project, calling, function):
    check(project.run_source(calling("pools.cpp", function, "-O1 -s"), "--native"), "unknown")


@pytest.mark.parametrize("obstacle", ["lock.acquire()", "1 / 0"])
def test_no_signal_is_called_forgotten_if_a_python_thread_did_not_get_to_it(project, calling, obstacle):
    source = "import threading\nlock, begun = threading.Lock(), threading.Event()\nlock.acquire()\n"
    source += f"def arrive():\n    begun.set()\n    {obstacle}\n    {calling('workers.c', 'barrier_lacks_a_thread')}\n"
    source += "threading.Thread(target=arrive).start()\nbegun.wait()\n" + calling("workers.c", "barrier_lacks_a_thread")
    check(project.run_source(source, "--native"), "unknown")


def test_no_event_is_called_forgotten_if_a_native_job_would_set_it(project, calling):
    call = calling("pools.cpp", "call_back_after_shut_down").replace("()", "(ctypes.CFUNCTYPE(None)(done.set))")
    source = f"import threading\ndone = threading.Event()\n{call}\ndone.wait()"
    check(project.run_source(source, "--native"), "unknown")


def test_no_event_is_called_forgotten_beside_lost_threads_that_were_not_recorded(project, calling):
    call = calling("pools.cpp", "call_back_in_a_child").removesuffix("()")
    source = f"import os, threading\n{call}(None)\nif os.fork():\n    os.wait()\ndone = threading.Event()\n"
    check(project.run_source(f"{source}{call}(ctypes.CFUNCTYPE(None)(done.set))\ndone.wait()"), "unknown")


def test_it_needs_no_agent(project, calling):
    done = project.harness("run", "--native", "--", "python", "-I", "-c", calling("pools.cpp", "submit_in_a_child"))
    check(done, CASES["pools.cpp"]["submit_in_a_child"])


def test_an_unknown_cause_gives_the_command_that_explains_it(project, calling):
    unknown = project.run_source(calling("workers.c", "worker_gives_up"))
    assert unknown.cause == "unknown"
    done = project.harness(*unknown.result["next_step"].partition(": harness ")[2].split())
    check(done, "worker_exited")
    assert "--native" in done.result["command"]


def test_a_search_that_saw_native_threads_gives_the_command_that_schedules_them(project, calling):
    source = calling("workers.c", "correct_worker_stays")
    done = project.run_source(source, "--explore", "3")
    assert done.outcome == "passed"
    assert done.result["next_step"].endswith("harness run --native --explore 3 program.py")


def test_a_watched_pytest_starts_again_with_the_library(project, calling):
    project.write("test_it.py", f"def test_hangs():\n    {calling('workers.c', 'worker_gives_up')}")
    unknown = project.pytest("--harness-watch", "--harness-json=report.json")
    assert "pytest --harness-native --harness-watch" in unknown.result["next_step"]
    done = project.call(
        [sys.executable, "-m", "pytest", "--harness-watch", "--harness-native", "--harness-json=report.json"]
    )
    check(done, "worker_exited serve")
    assert "--harness-native" in done.result["command"]
