"""What a result says beside its cause: threads, holders, forks, obstacles and assumptions."""

import shutil
from pathlib import Path

import pytest

HUNG = Path(__file__).parent.parent / "programs" / "hung"
HEARTBEAT = """
    import threading, time
    def beat():
        while True:
            time.sleep(eval("0.03"))  # it could do anything
    threading.Thread(target=beat, name="pulse", daemon=True).start()
    threading.Event().wait()
"""


def threads(done, process=0):
    return {thread["name"]: thread for thread in done.result["processes"][process]["threads"]}


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_threads_of_a_child_have_their_names(project, method):
    source = f"""
        import multiprocessing, threading
        def child():
            thread = threading.Thread(target=threading.Event().wait, name="flusher")
            thread.start()
            thread.join()
        if __name__ == "__main__":
            process = multiprocessing.get_context("{method}").Process(target=child)
            process.start()
            process.join()
    """
    # A fork server listens on a named socket, which prevents a proof.
    done = project.run_source(source, "--timeout", "3" if method == "forkserver" else "60")
    assert {"MainThread", "flusher"} in [set(threads(done, index)) for index in range(len(done.result["processes"]))]
    assert done.cause == "never_signalled"


def test_a_lock_has_its_holder_and_the_line_that_took_it(project):
    wait = threads(project.harness("run", HUNG / "join_under_condition.py"))["Thread-1 (worker)"]["wait"]
    assert (wait["name"], wait["holder"]["name"]) == ("changed", "MainThread")
    assert wait["taken_at"]["source"] == "with changed:"


def test_a_fork_lists_what_it_lost(project):
    fork = project.harness("run", HUNG / "grandchild_inherits_lock.py").result["processes"][1]["fork"]
    assert [lost["name"] for lost in fork["lost"]] == ["Thread-1 (hold)"]
    assert [held["name"] for held in fork["held"]] == ["lock"]


def test_a_native_wait_has_native_frames(project):
    main = threads(project.harness("run", HUNG / "mutex_against_lock.py"))["MainThread"]
    assert any("pthread_mutex_lock" in frame["function"] for frame in main["native_frames"])


@pytest.mark.skipif(not shutil.which("g++"), reason="it needs a C++ compiler")
def test_a_wait_in_the_cpp_runtime_names_the_library_that_called_it(project):
    source = """
        #include <condition_variable>
        extern "C" void wait_for_all() {
            std::mutex mutex;
            std::unique_lock<std::mutex> lock(mutex);
            for (std::condition_variable never;;) never.wait(lock);
        }
    """
    project.call(["g++", "-shared", "-fPIC", "-o", "libengine.so", project.write("engine.cpp", source)])
    done = project.run_source("import ctypes; ctypes.CDLL('./libengine.so').wait_for_all()")
    assert threads(done)["MainThread"]["wait"]["detail"] == "libengine.so"


def test_a_crash_has_the_stack_of_every_thread(project):
    done = project.run_source("""
        import ctypes, threading
        def idle():
            started.set()
            threading.Event().wait()
        started = threading.Event()
        threading.Thread(target=idle, name="bystander", daemon=True).start()
        started.wait()
        ctypes.string_at(1)
    """)
    assert (done.outcome, done.result["exit_status"]) == ("crashed", -11)
    assert threads(done)["MainThread"]["frames"][0]["function"] == "string_at"
    assert "idle" in [frame["function"] for frame in threads(done)["bystander"]["frames"]]


def test_a_timeout_names_the_thread_that_prevented_the_proof(project):
    done = project.run_source(HEARTBEAT, "--timeout", "1.5")
    assert done.outcome == "timed_out"
    assert done.result["obstacle"]["tid"] == threads(done)["pulse"]["tid"]
    assert [thread["activity"] for thread in threads(done).values()] == ["idle", "polling"]


@pytest.mark.parametrize(("line", "activity"), [("while True: pass", "spinning"), ("time.sleep(600)", "idle")])
def test_a_timeout_says_what_the_tree_was_doing(project, line, activity):
    done = project.run_source(f"import time\n{line}", "--timeout", "1")
    assert (done.cause, threads(done)["MainThread"]["activity"]) == ("unknown", activity)


def test_a_background_thread_is_a_listed_assumption(project):
    done = project.run_source(HEARTBEAT, "--background", "pulse")
    assert (done.outcome, done.cause) == ("hung", "never_signalled")
    assert any("pulse" in assumption for assumption in done.result["assumptions"])
