"""With --native, a search schedules native threads too, and splits native calls."""

import json
import shutil
from pathlib import Path

import pytest

SOURCES = Path(__file__).parents[1] / "programs" / "native_search"
COMPILERS = {
    ".cpp": ["g++", "-std=c++17", "-g1", "-O1", "-shared", "-fPIC", "-pthread", "-fopenmp"],
    ".rs": ["rustc", "-g", "-Copt-level=1", "--crate-type=cdylib"],
}
# For each function, its outcome and the functions that its story must name.
RACES = {
    ("races.cpp", "check_then_act"): "failed has_a_seat book_a_seat",
    ("races.cpp", "lost_update"): "failed count_a_visitor",
    ("races.cpp", "after_a_long_loop"): "failed add_up",
    ("races.cpp", "spurious_wake_up"): "failed fetch_mail",
    ("races.cpp", "lock_order"): "hung transfer",
    ("races.cpp", "upgrade"): "failed load_once",
    ("races.cpp", "posted_too_soon"): "crashed publish",
    ("races.cpp", "sleeps_and_hopes"): "failed sleeps_and_hopes",
    ("races.cpp", "in_openmp"): "failed claim_a_slot",
    ("races.rs", "overdraft"): "failed races::withdraw",
}
SOUND = """
    spins spin_lock blocking_io timed_waits first_uses barrier blocks_signals_and_throws forks leaves_a_heartbeat
    calls_back
""".split()  # noqa: SIM905
INTERRUPTED = """
    cancels signals_its_threads wakes_an_unchanged_futex traps_on_floating_point walks_the_libraries
    has_a_timers_thread yields_beside_a_limit
""".split()  # noqa: SIM905
TWO_THREADS = """
    import sys, threading, tally

    threads = [threading.Thread(target=lambda: getattr(tally, sys.argv[1])()) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert tally.value() == 2
"""

pytestmark = pytest.mark.usefixtures("c_compiler")


@pytest.fixture(scope="module")
def library(compiled):
    def build(source, *flags):
        return compiled("libcases.so", *COMPILERS[Path(source).suffix], *flags, SOURCES / source)

    return build


def search(project, budget, *words):
    return project.harness("run", "--native", "--explore", budget, *words)


def functions_in_the_story(done):
    return {step["at"]["function"] for step in done.result["exploration"]["story"] if step["at"]}


def build_the_extension(project, interpreter):
    ask = "import sysconfig; print(sysconfig.get_paths()['include'])"
    headers = project.call([interpreter, "-c", ask]).out.strip()
    compiler = ["gcc", "-g", "-O1", "-shared", "-fPIC", f"-I{headers}"]
    assert project.call([*compiler, SOURCES / "tally.c", "-o", "tally.so"]).status == 0


@pytest.mark.parametrize(("source", "function"), RACES)
def test_a_race_is_found_told_and_replayed_and_its_fix_passes(project, library, source, function):
    outcome, *names = RACES[source, function].split()
    call = SOURCES / "call.py", library(source), function
    found = search(project, 300, *call)
    assert found.outcome == outcome and set(names) <= functions_in_the_story(found)
    assert found.cause == ("lock_cycle" if outcome == "hung" else None)
    assert project.harness("replay", found.result["exploration"]["replay"]).outcome == outcome
    fixed = search(project, 12, *call, "fixed")
    assert fixed.outcome == "passed" and "native_code" in fixed.result["exploration"]["untried"]
    assert (fixed.result["exploration"]["schedules"], fixed.result["exploration"]["exhausted"]) == (12, False)


@pytest.mark.parametrize("function", SOUND)
def test_a_correct_program_passes(project, library, function):
    assert search(project, 8, SOURCES / "call.py", library("sound.cpp"), function).outcome == "passed"


@pytest.mark.parametrize("function", INTERRUPTED)
def test_a_correct_program_with_unusual_waits_passes(project, library, function):
    assert search(project, 8, SOURCES / "call.py", library("interrupted.cpp"), function).outcome == "passed"


@pytest.mark.parametrize("version", ["3.7", "3.14t"])
def test_a_call_that_keeps_the_gil_sees_the_programs_signals_and_not_ours(project, library, python, version):
    program = f"""
        import ctypes, signal

        calls = ctypes.PyDLL({str(library("interrupted.cpp"))!r})
        assert calls.polls() & 1
        try:
            calls.waits_for_ctrl_c()
        except KeyboardInterrupt:
            signal.signal(signal.SIGALRM, lambda *_: None)
            signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
            assert calls.sleeps_until_a_signal() & 1
            signal.setitimer(signal.ITIMER_REAL, 0)
    """
    assert search(project, 3, "--build", python(version), project.write("program.py", program)).outcome == "passed"


def test_a_nudge_leaves_nothing_that_would_spoil_the_proof_of_a_hang(project):
    program = """
        import threading

        busy = threading.Thread(target=sum, args=[range(3_000_000)])  # It keeps the GIL, and so is nudged.
        busy.start()
        threading.Event().wait()
    """
    assert search(project, 1, project.write("program.py", program)).outcome == "hung"


def test_a_search_without_threads_is_not_exhaustive_either(project):
    done = search(project, 5, project.write("program.py", "pass"))
    assert (done.result["exploration"]["schedules"], done.result["exploration"]["exhausted"]) == (1, False)


@pytest.mark.parametrize("options", [(), ("--explore", 2)])
@pytest.mark.parametrize(("call", "outcome"), [("harness_native_byte_at", "error"), ("pthread_mutex_lock", "crashed")])
def test_a_crash_in_our_own_workings_is_no_finding(project, options, call, outcome):
    program = project.write("program.py", f"import ctypes; ctypes.CDLL(None).{call}(8)")
    assert project.harness("run", "--native", *options, program).outcome == outcome


def test_a_replay_sets_no_breakpoint_in_another_build_of_the_library(project, library):
    shutil.copy(library("races.cpp"), project.folder / "libcases.so")
    found = search(project, 300, SOURCES / "call.py", "./libcases.so", "lost_update")
    path = Path(found.result["exploration"]["replay"])
    saved = json.loads(path.read_bytes())
    moved = [name.replace("+0x", " ").split() for name in saved["loops"]["instructions"]]
    saved["loops"]["instructions"] = [f"{file}+{int(offset, 16) + 1:#x} {check}" for file, offset, check in moved]
    path.write_text(json.dumps(saved))
    assert moved and project.harness("replay", path).outcome == "error"


def test_a_pool_from_an_import_is_scheduled(project, library):
    project.write(
        "engine.py", f"import ctypes; calls = ctypes.CDLL({str(library('sound.cpp'))!r}); calls.leaves_a_heartbeat()"
    )
    done = search(project, 5, project.write("program.py", "import engine; engine.calls.leaves_a_heartbeat()"))
    assert done.outcome == "passed" and "native_thread" not in done.result["exploration"]["untried"]


@pytest.mark.parametrize("version", ["3.7", "3.13", "3.14t"])
def test_the_gil_keeps_threads_apart_as_far_as_it_really_does(project, python, version):
    build_the_extension(project, python(version))
    project.write("program.py", TWO_THREADS)
    has_a_gil = not version.endswith("t")
    expected = {
        "add": "passed" if has_a_gil else "failed",
        "add_without_the_gil": "failed",
        "add_around_a_wait": "failed",
        "add_in_a_critical_section": "passed",
        "flush": "hung" if has_a_gil else "passed",
    }
    budgets = {name: 15 if outcome == "passed" else 200 for name, outcome in expected.items()}
    found = {name: search(project, budgets[name], "--build", python(version), "program.py", name) for name in expected}
    assert {name: done.outcome for name, done in found.items()} == expected
    assert found["flush"].cause == ("lock_cycle" if has_a_gil else None)


def test_linearizable_sees_a_race_in_an_extension(project, python):
    build_the_extension(project, python("3.11"))
    scenarios = """
        import tally
        from harness import linearizable, scenario

        class Counter:
            def __init__(self):
                self.start = tally.value()

            def add(self, name):
                getattr(tally, name)()

        @scenario(native=True, explore=30, cases=["add", "add_around_a_wait"])
        def counts(name):
            linearizable(Counter, lambda c: c.add(name), lambda c: c.add(name), then=lambda c: tally.value() - c.start)
    """
    done = project.harness("run", "--build", python("3.11"), project.write("counting.py", scenarios))
    assert [result["outcome"] for result in done.report["results"]] == ["passed", "failed"]


def test_a_suite_without_threads_shows_a_race_in_an_extension(project, library):
    suite = f"""
        import ctypes

        weigh = ctypes.CDLL({str(library("races.cpp"))!r}).weigh

        def test_shared_scratch():
            for weight in (1, 2):
                assert weigh(weight, False) == 4 * weight

        def test_own_scratch():
            for weight in (1, 2):
                assert weigh(weight, True) == 4 * weight
    """
    options = "--harness-thread-safety", "--harness-native", "--harness-budget=600", "--harness-json=report.json"
    done = project.call([shutil.which("pytest"), *options, project.write("test_scales.py", suite)])
    assert done.result["race"]["name"] == "libcases:weigh"
    assert sorted(one["status"] for one in done.report["thread_safety"]) == ["nothing_shared", "searched"]
    assert project.harness("replay", done.result["exploration"]["replay"]).outcome == "failed"
