"""A search finds the races that hide between accesses, and claims nothing about what it has left untried."""

import json
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import ctypes, os, queue, sys, tempfile, threading, time, weakref

def both(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

def module(name, text):
    with open(os.path.join(folder.name, name + ".py"), "w") as file:
        file.write(text)

folder, log, lock, done = tempfile.TemporaryDirectory(), [], threading.Lock(), threading.Event()
sys.path.insert(0, folder.name)
"""
FINALIZER = """
    total = 0
    class Counted:
        def __del__(self):
            global total
            total += 1
    def drop():
        thing = Counted()
        thing = None
    def closing_over(value):
        def drop_in_a_closure():
            thing = Counted()
            del thing
            return value
        return drop_in_a_closure
    both(drop, closing_over(1))
    assert total == 2
"""
RACES = {
    "half imported": """
        module("plugin", "LIMIT = 3")
        both(lambda: __import__("plugin"), lambda: "plugin" in sys.modules and sys.modules["plugin"].LIMIT)
    """,
    "alive after its last step": """
        thread = threading.Thread(target=done.set)
        thread.start()
        done.wait()
        assert threading.active_count() == 1
    """,
    "started twice": """
        worker = threading.Thread()
        both(*[lambda: worker.ident or worker.start()] * 2)
    """,
    "inside a queue": """
        jobs = queue.Queue()
        items = jobs.queue
        jobs.put(1)
        def take():
            try:
                jobs.get_nowait()
            except queue.Empty:
                pass
        both(take, lambda: items.clear())
    """,
    "inside a print": """
        import io
        reading, writing = os.pipe()
        out = io.TextIOWrapper(io.FileIO(writing, "w"), write_through=True)
        both(*[lambda: print("a", file=out)] * 2)
        assert os.read(reading, 9) == b"a\\na\\n"
    """,
    "half started": """
        def join_the_others():
            for thread in threading.enumerate():
                if thread.name == "late":
                    thread.join()
        both(lambda: threading.Thread(name="late").start(), join_the_others)
    """,
    "with an ident and not started": """
        worker = threading.Thread()
        both(worker.start, lambda: worker.ident and worker.join())
    """,
    "a timer is cancelled too late": """
        timer = threading.Timer(0.01, log.append, [1])
        timer.start()
        timer.cancel()
        seen = len(log)
        timer.join()
        assert len(log) == seen
    """,
    "a wait for no time": """
        condition = threading.Condition(lock)
        def change():
            with condition:
                log.append(1)
        def look():
            with condition:
                seen = len(log)
                condition.wait(0)
                assert len(log) == seen
        both(change, look)
    """,
    "a barrier that is full": """
        barrier = threading.Barrier(2)
        both(barrier.wait, barrier.wait, lambda: 1 / (2 - barrier.n_waiting))
    """,
    "a module that is not written yet": """
        both(lambda: module("late", ""), lambda: __import__("late"))
    """,
    "on the real clock": """
        file = tempfile.TemporaryFile()
        before = os.fstat(file.fileno()).st_mtime_ns
        time.sleep(0.02)
        os.write(file.fileno(), b"x")
        assert os.fstat(file.fileno()).st_mtime_ns > before
        both(lambda: log.append(1), lambda: log.append(2))
        assert log == [1, 2], "the race"
    """,
}
UNTRIED = {
    "timeout": "both(done.set, lambda: done.wait(5))",
    "sleep": "both(int, lambda: time.sleep(1))",
    "clock": "both(int, lambda: time.monotonic())",
    "loop": "both(int, lambda: [one for one in range(400)])",
    "import": "both(int, lambda: __import__('colorsys'))",
    "native_call": "memset, out = ctypes.CDLL(None).memset, bytes(9); both(*[lambda: memset(out, 0, 1)] * 2)",
    "insides": "condition = threading.Condition(); both(int, lambda: len(condition._waiters))",
    "signal": "import signal; signal.signal(10, lambda *_: None); os.kill(os.getpid(), 10); time.sleep(0)",
    "death": """
        class Cycle:
            def __del__(self):
                log.append(1)
        def leave_one():
            one = Cycle()
            one.itself = one
        both(leave_one, int)
    """,
    "child": "os.waitpid(os.fork() or os._exit(0), 0)",
    "native_thread": """
        both(int, int)
        libc, handle = ctypes.CDLL(None), ctypes.c_ulong()
        libc.pthread_create(ctypes.byref(handle), None, libc.getpid, None)
        libc.pthread_join(handle, None)
    """,
}
EXHAUSTED = {
    "the result of a native target": """
        class Returning(threading.Thread):
            def run(self):
                self.result = self._target(*self._args)
        thread = Returning(target=sum, args=([1, 2],))
        thread.start()
        thread.join()
        assert thread.result == 3
    """,
    "a join of a thread that has surely started": """
        first, second = threading.Thread(target=done.wait), threading.Thread()
        first.start()
        second.start()
        both(second.join)
        done.set()
    """,
    "printing": "both(lambda: print('a', 1), lambda: print('b', file=sys.stderr))",
    "timing the whole": "began = time.time(); both(int, int); print(time.time() - began)",
    "a short timeout": "both(lambda: done.wait(0.01))",
}


def explore(project, body, *options, budget=500):
    return project.run_source(PRELUDE + textwrap.dedent(body), "--explore", budget, *options)


@pytest.mark.parametrize("name", RACES)
def test_a_hidden_race_is_found_and_replays(project, name):
    found = explore(project, RACES[name])
    assert found.outcome == "failed" and found.result["exploration"]["schedules"] > 1
    again = project.harness("replay", found.result["exploration"]["replay"])
    assert again.result["failures"][0]["frames"][-1]["line"] == found.result["failures"][0]["frames"][-1]["line"]


@pytest.mark.parametrize("version", ["3.7", "3.11", "3.13"])
def test_a_finalizer_has_switch_points(project, python, version):
    assert explore(project, FINALIZER, "--build", python(version)).outcome == "failed"


@pytest.mark.parametrize("gap", UNTRIED)
def test_what_was_not_tried_withdraws_the_claims(project, gap):
    done = explore(project, UNTRIED[gap], budget=12)
    search = done.result["exploration"]
    assert (done.outcome, search["exhausted"], search["bound"]) == ("passed", False, None)
    assert gap in search["untried"]


@pytest.mark.parametrize("call", ["open(path, 'a', 1).writelines(['a\\n', 'b\\n'])", "os.write(number, bytes(99999))"])
def test_so_does_a_call_that_the_kernel_sees_in_parts(project, call):
    body = f"number, path = tempfile.mkstemp(dir=folder.name)\nboth(lambda: {call}, lambda: os.stat(path))"
    assert explore(project, body, budget=3).result["exploration"]["untried"] == ["native_call"]


def test_so_does_a_narrowed_scope(project):
    assert explore(project, "both(int)", "--explore-skip", "json", budget=2).result["exploration"]["untried"] == [
        "scope"
    ]


def test_a_lock_around_a_native_call_leaves_no_gap(project):
    body = """
        memset, out = ctypes.CDLL(None).memset, bytes(9)
        def clear():
            with lock:
                memset(out, 0, 1)
        both(clear, clear)
    """
    assert explore(project, body, budget=12).result["exploration"]["untried"] == []


def test_without_the_gil_a_shared_iterator_is_a_gap(project, python):
    body = "numbers = iter(range(9)); both(*[lambda: sum(numbers)] * 2)"
    done = explore(project, body, "--build", python("3.14t"), budget=3)
    assert done.result["exploration"]["untried"] == ["native_call"]


@pytest.mark.parametrize("name", EXHAUSTED)
def test_an_ordinary_program_is_still_exhausted(project, name):
    assert explore(project, EXHAUSTED[name]).result["exploration"]["exhausted"]


@pytest.mark.parametrize(
    "body",
    [
        "began = os.times().elapsed; time.sleep(0.5)\nassert os.times().elapsed - began > 0.45",
        "import hashlib; began = time.monotonic(); hashlib.pbkdf2_hmac('sha1', b'', b'', 9000)\n"
        "assert time.monotonic() - began > 0.0005",
    ],
    ids=["virtual time is ahead", "virtual time lags"],
)
def test_a_program_that_virtual_time_fails_is_searched_on_the_real_clock(project, body):
    done = explore(project, body)
    assert done.outcome == "passed"
    if "hashlib" not in body:  # on a busy machine, that call is long enough to count in virtual time too
        assert len(done.result["exploration"]["disclosures"]) == 1


@pytest.mark.parametrize("forks", ["", "os.waitpid(os.fork() or os._exit(0), 0)"])
def test_a_failure_that_was_seen_is_never_a_pass(project, forks):
    body = f"with open('log', 'a') as file: file.write('x')\n{forks}\nassert os.path.getsize('log') != 1"
    assert explore(project, body).outcome == "error"


@pytest.mark.parametrize(("mode", "keyword"), [("normal", "lazy "), ("all", "")])
def test_a_lazy_import_has_switch_points(project, python, monkeypatch, mode, keyword):
    monkeypatch.setenv("PYTHON_LAZY_IMPORTS", mode)
    project.write("plugin.py", "LIMIT = 3")
    body = (
        f"{keyword}import plugin\nboth(lambda: plugin, lambda: 'plugin' in sys.modules and sys.modules['plugin'].LIMIT)"
    )
    done = explore(project, body, "--build", python("3.15"))
    assert (done.outcome, done.result["failures"][0]["kind"]) == ("failed", "AttributeError")


def test_a_missing_module_is_still_an_error(project):
    assert explore(project, "both(int, lambda: __import__('missing'))").outcome == "error"


def test_a_failure_that_a_long_skip_may_have_caused_is_no_finding(project):
    body = "file = tempfile.mkstemp(dir=folder.name)[1]; time.sleep(99); open(file, 'w').write('x')\n"
    assert explore(project, body + "assert time.time() - os.path.getmtime(file) < 9").outcome == "error"


def test_nor_is_one_in_a_process_that_is_used_again(project):
    source = """
        import os
        from harness import in_threads, scenario

        @scenario(explore=50)
        def appends():
            with open("log", "a") as file:
                file.write("x")
            in_threads(int, count=2)
            assert os.path.getsize("log") != 6
    """
    assert project.harness("run", project.write("it.py", source) + "::appends").outcome == "error"


def test_a_replay_goes_by_places_and_not_by_steps(project):
    path = Path(explore(project, RACES["started twice"]).result["exploration"]["replay"])
    saved = json.loads(path.read_text())
    for turn in saved["turns"]:
        turn["steps"] += 7 if "place" in turn else 0
    path.write_text(json.dumps(saved))
    done = project.harness("replay", path)
    assert done.outcome == "failed" and "was followed" in done.result["exploration"]["summary"]


def test_a_test_that_starts_a_native_thread_has_more_than_one_schedule(project):
    source = """
        import ctypes

        def test_native():
            libc, handle = ctypes.CDLL(None), ctypes.c_ulong()
            libc.pthread_create(ctypes.byref(handle), None, libc.getpid, None)
            libc.pthread_join(handle, None)

        def test_plain():
            pass
    """
    project.write("test_it.py", source)
    project.pytest("--harness-explore", "5", "--harness-json", "report.json")
    results = json.loads((project.folder / "report.json").read_text())["results"]
    assert [one["exploration"]["untried"] for one in results] == [["native_thread"], []]
