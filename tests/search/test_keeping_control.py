"""Other tools, signals and busy threads neither blind the search nor give it a false finding."""

import textwrap

import pytest

RACE = """
import threading
total = 0

def add():
    global total
    {in_thread}
    seen = total
    total = seen + 1

threads = [threading.Thread(target=add) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
"""


def race(before="", in_thread="", after="assert total == 2"):
    return "import sys, threading\n" + textwrap.dedent(before) + RACE.format(in_thread=in_thread) + after


def explore(project, source, *options, budget=300):
    return project.run_source(source, "--explore", budget, "--timeout", "20", *options)


@pytest.mark.parametrize("version", ["3.7", "3.11", "3.13"])
@pytest.mark.parametrize(
    "source",
    [
        race("threading.settrace(lambda *event: None)"),
        race("def trace(*event): return trace\nsys.settrace(trace); threading.settrace(trace)"),
        race(in_thread="sys.settrace(None)"),
    ],
    ids=["in new threads", "everywhere", "switched off"],
)
def test_a_race_is_found_beside_a_trace_function(project, python, version, source):
    assert explore(project, source, "--build", python(version)).outcome == "failed"


def test_a_race_is_found_beside_a_profile_function(project):
    assert explore(project, race("threading.setprofile(lambda *event: None)")).outcome == "failed"


def test_a_race_is_found_under_coverage(project):
    before = "import coverage\ncoverage.Coverage(data_file=None).start()"
    done = explore(project, race(before), "--explore-skip", "coverage")
    assert [failure["kind"] for failure in done.result["failures"]] == ["AssertionError"]


def test_a_trace_function_still_gets_its_events(project, python):
    before = """
        events = []
        def trace(frame, event, argument):
            if frame.f_code.co_name == "add":
                events.append(event)
                return trace
        threading.settrace(trace)
    """
    after = "assert sorted(events) == sorted(['call', 'line', 'line', 'line', 'return'] * 2), events"
    source = race(before, "assert sys.gettrace() is trace", after)
    assert explore(project, source, "--build", python("3.11"), budget=20).outcome == "passed"


def test_a_trace_function_set_by_native_code_is_an_error(project, python):
    before = "import ctypes\nnative = ctypes.PYFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 4)(lambda *event: 0)"
    source = race(before, "ctypes.pythonapi.PyEval_SetTrace(native, ctypes.py_object(native))")
    assert explore(project, source, "--build", python("3.11")).outcome == "error"


@pytest.mark.parametrize("version", ["3.7", "3.11"])
@pytest.mark.parametrize("lapse", ["ctypes.pythonapi.PyEval_SetTrace(None, None)", "overflow()"])
def test_a_race_does_not_pass_where_tracing_has_lapsed(project, python, version, lapse):
    before = """
        import ctypes
        def descend():
            descend()
        def overflow():
            try:
                descend()
            except RecursionError:
                pass
    """
    assert explore(project, race(before, lapse), "--build", python(version), budget=5).outcome == "error"


@pytest.mark.parametrize("version", ["3.12", "3.14"])
@pytest.mark.parametrize(
    ("before", "outcome"),
    [
        ("sys.monitoring.use_tool_id(4, 'mine')", "failed"),
        ("for tool in range(5): sys.monitoring.use_tool_id(tool, 'mine')", "failed"),
        ("for tool in range(6): sys.monitoring.use_tool_id(tool, 'mine')", "error"),
    ],
    ids=["one", "five", "all"],
)
def test_the_program_may_take_tool_ids(project, python, version, before, outcome):
    done = explore(project, race(before), "--build", python(version))
    assert done.outcome == outcome
    assert all(failure["kind"] == "AssertionError" for failure in done.result["failures"])


def test_a_tool_id_may_be_taken_at_start_up(project, python):
    project.write("site/sitecustomize.py", "import sys\nsys.monitoring.use_tool_id(4, 'mine')\n")
    source = race("if sys.monitoring.get_tool(4) != 'mine': sys.exit()")
    words = "--explore", "300", "--build", python("3.12")
    assert project.run_source(source, *words, env={"PYTHONPATH": str(project.folder / "site")}).outcome == "failed"


@pytest.mark.parametrize(("arguments", "outcome"), [("", "error"), ("thread=False, queue=False", "passed")])
def test_gevent_gives_no_finding(project, arguments, outcome):
    source = f"from gevent import monkey\nmonkey.patch_all({arguments})\n" + race(after="assert total")
    assert explore(project, source, budget=10).outcome == outcome


POLLER = """
import queue, threading
lock, jobs, event, stop = threading.Lock(), queue.Queue(), threading.Event(), False

def take():
    try:
        return jobs.get_nowait()
    except queue.Empty:
        return False

def poll():
{loop}

thread = threading.Thread(target=poll)
thread.start()
with lock:
    stop = True
jobs.put(True)
event.set()
thread.join()
"""
LOOPS = {
    "flag": "while not stop: pass",
    "under a lock": "while True:\n    with lock:\n        if stop: return",
    "lock held at the jump": "lock.acquire()\nwhile not stop:\n    lock.release(); lock.acquire()\nlock.release()",
    "loop under a lock": "while not stop:\n    with lock:\n        for _ in range(400): pass",
    "queue": "while not take(): pass",
    "zero timeout": "while not event.wait(0): pass",
    "native loop": "any(iter(take, None))",
}


@pytest.mark.parametrize("name", LOOPS)
def test_a_thread_that_polls_starves_nobody(project, name):
    source = POLLER.format(loop=textwrap.indent(LOOPS[name], "    "))
    done = explore(project, source, budget=25)
    assert (done.outcome, done.result["exploration"]["disclosures"]) == ("passed", [])


INTERRUPTS = {
    "raised": "raise KeyboardInterrupt",
    "signal": "import os, signal; os.kill(os.getpid(), signal.SIGINT)",
    "interrupt_main": "import _thread; _thread.interrupt_main()",
}


@pytest.mark.parametrize("name", INTERRUPTS)
def test_a_keyboard_interrupt_in_one_schedule_fails(project, name):
    assert explore(project, race(after=f"if total != 2: {INTERRUPTS[name]}")).outcome == "failed"


def test_a_keyboard_interrupt_while_the_main_thread_waits_fails(project):
    source = race(in_thread=f"if total: {INTERRUPTS['signal']}", after="")
    assert explore(project, source).outcome == "failed"


def test_a_keyboard_interrupt_in_a_test_fails(project):
    project.write("racy.py", race(after="if total != 2: raise KeyboardInterrupt"))
    project.write("test_it.py", "def test_it():\n    exec(compile(open('racy.py').read(), 'racy.py', 'exec'), {})\n")
    assert project.harness("run", "--explore", "300", "--", "pytest", "test_it.py").outcome == "failed"
