"""--harness-watch: each hang fails its own test, with its own cause, and the run goes on."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

SCHEMA = json.loads((Path(__file__).parents[2] / "reports" / "schema.json").read_bytes())
HANGS = """
    import ctypes, multiprocessing, subprocess, sys, threading, time
    from concurrent.futures import ThreadPoolExecutor
    import pytest

    def test_lock_cycle():
        a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
        def take(first, second):
            with first:
                both.wait()
                with second: pass
        threads = [threading.Thread(target=take, args=pair) for pair in ((a, b), (b, a))]
        for thread in threads: thread.start()
        for thread in threads: thread.join()

    def test_event():
        threading.Event().wait()

    def test_forked_child():
        child = multiprocessing.get_context("fork").Process(target=threading.Event().wait)
        child.start()
        child.join()

    def test_full_pipe():
        with subprocess.Popen([sys.executable, "-c", "print('x' * 1000000)"], stdout=subprocess.PIPE) as child:
            child.wait()

    def test_executor():
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: pool.submit(int).result()).result()

    @pytest.fixture
    def stuck_teardown():
        yield
        threading.Semaphore(0).acquire()

    def test_teardown(stuck_teardown): pass

    def test_slow():
        done = threading.Event()
        threading.Timer(0.3, done.set).start()
        done.wait()

    def test_skipped(): pytest.skip("not here")

    def test_mutex():
        print("printed before the mutex")
        libc, mutex = ctypes.PyDLL(None), ctypes.create_string_buffer(64)
        libc.pthread_mutex_lock(mutex)
        libc.pthread_mutex_lock(mutex)

    def test_last(): pass
"""
CAUSES = {
    "test_lock_cycle": "lock_cycle",
    "test_event": "never_signalled",
    "test_forked_child": "never_signalled",
    "test_full_pipe": "pipe_full",
    "test_executor": "self_wait",
    "test_teardown (teardown)": "never_signalled",
    "test_mutex": "self_wait",
}


@pytest.mark.parametrize("words", [[], ["-n2"]], ids=["alone", "xdist"])
def test_every_kind_of_hang_is_named_and_the_run_ends(suite, words):
    suite.write("test_hangs.py", HANGS)
    files = ["--harness-html=report.html", "--harness-markdown=report.md"]
    ran = suite.run("--harness-watch", "--timeout=300", "-o", "faulthandler_timeout=250", *files, *words)
    assert ran.findings == {name: ("hung", kind) for name, kind in CAUSES.items()}
    assert ran.tests == {
        **{name.split()[0]: "Error" if " " in name else "Failure" for name in CAUSES},
        **{"test_slow": "Passed", "test_skipped": "Skipped"},
        **({"test_last": "Passed"} if words else {}),
    }
    assert ran.status == 1 and "printed before the mutex" in ran.out
    jsonschema.validate(ran.report, SCHEMA)
    pages = [re.sub("<.*?>", "", (suite.folder / file).read_text()) for file in ("report.html", "report.md")]
    for name, kind in CAUSES.items():
        assert kind in ran.texts[name.split()[0]] and all(name in page for page in pages)
    again = suite.run("--lf", "--collect-only", "-q")
    assert {line.rpartition("::")[2] for line in again.out.splitlines() if "::" in line} == {
        name.split()[0] for name in CAUSES
    }


def test_earlier_threads_are_blamed_only_by_a_test_that_waits_for_them(suite):
    suite.write(
        "test_it.py",
        """
        import multiprocessing, threading

        a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(3)

        def take(first, second):
            with first:
                both.wait()
                second.acquire()

        def test_leaves_a_deadlock():
            for pair in ((a, b), (b, a)):
                threading.Thread(target=take, args=pair, daemon=True).start()
            both.wait()

        def test_stuck_child():
            child = multiprocessing.get_context("fork").Process(target=threading.Event().wait)
            child.start()
            child.join()

        def test_unrelated():
            multiprocessing.active_children()  # reaps the child that the harness killed
            multiprocessing.get_context("fork").Queue().get()

        def test_needs_the_lock():
            with a: pass
        """,
    )
    ran = suite.run("--harness-watch")
    assert ran.findings == {
        "test_stuck_child": ("hung", "never_signalled"),
        "test_unrelated": ("hung", "never_signalled"),
        "test_needs_the_lock": ("hung", "lock_cycle"),
    }
    assert "test_leaves_a_deadlock" in ran.texts["test_needs_the_lock"]


def test_only_the_processes_of_the_hung_test_are_ended(suite):
    suite.write(
        "test_it.py",
        """
        import multiprocessing, os, subprocess, threading
        from concurrent.futures import ProcessPoolExecutor
        import psutil, pytest

        seen = {}

        def has_ended(process):
            try:
                return process.status() == "zombie"
            except psutil.NoSuchProcess:
                return True

        def cat():
            return subprocess.Popen(["cat"], stdin=subprocess.PIPE)

        @pytest.fixture(scope="module")
        def server():
            with cat() as process:
                yield process.pid

        @pytest.fixture(scope="session")
        def pool():
            with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as started_on_first_use:
                yield started_on_first_use

        @pytest.fixture
        def own():
            seen["own"] = process = cat()
            yield
            assert process.poll() is None

        def test_hangs(pool, server, own):
            seen["worker"] = pool.submit(os.getpid).result()
            seen["child"], (reader, writer) = cat(), os.pipe()
            daemon = ["sh", "-c", "exec 3<&0; setsid cat <&3 >/dev/null & echo $!"]
            seen["daemon"] = psutil.Process(int(subprocess.check_output(daemon, stdin=reader, env={})))
            threading.Event().wait()

        def test_next(pool, server):
            assert psutil.Process(server).status() != "zombie"
            assert pool.submit(os.getpid).result() == seen["worker"]
            assert (seen["child"].poll(), seen["own"].poll()) == (-9, -9)
            assert has_ended(seen["daemon"])
            pool.shutdown()
        """,
    )
    ran = suite.run("--harness-watch", "--timeout=60")
    assert ran.tests == {"test_hangs": "Failure", "test_next": "Passed"}
    assert ran.findings == {"test_hangs": ("hung", "never_signalled")}


def test_a_fork_server_belongs_to_no_test(suite):
    suite.write(
        "test_it.py",
        """
        import multiprocessing, threading, time, pytest

        def start(*args):
            child = multiprocessing.get_context("forkserver").Process(None, *args)
            child.start()
            return child

        def test_starts_the_server(): start(int).join()
        def test_is_still_provable(): threading.Event().wait()

        @pytest.mark.timeout(1)
        def test_hangs():
            global child
            child = start(time.sleep, None, [1000])
            child.join()

        def test_its_worker_was_ended():
            child.join()
            assert child.exitcode == -9
        """,
    )
    ran = suite.run("--harness-watch", "--timeout=60")
    assert list(ran.tests.values()) == ["Passed", "Failure", "Failure", "Passed"]
    assert ran.findings["test_is_still_provable"] == ("hung", "never_signalled")


def test_a_poll_that_was_stopped_is_still_known_for_timed_or_not(suite):
    suite.write(
        "test_it.py",
        """
        import os, select, signal, subprocess, sys, pytest

        @pytest.mark.parametrize("milliseconds", [None, 1000])
        def test_it(milliseconds):
            source = f"import os, select; p = select.poll(); p.register(os.pipe()[0]); p.poll({milliseconds})"
            child = subprocess.Popen([sys.executable, "-c", source])
            while child.poll() is None and "poll" not in open(f"/proc/{child.pid}/wchan").read(): pass
            child.send_signal(signal.SIGSTOP)
            child.returncode is None and os.waitid(os.P_PID, child.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            child.send_signal(signal.SIGCONT)
            child.wait()
        """,
    )
    ran = suite.run("--harness-watch", "--timeout=60")
    assert {name: outcome for name, (outcome, _) in ran.findings.items()} == {"test_it[None]": "hung"}


def test_correct_tests_that_look_stuck_pass(suite):
    suite.write(
        "test_it.py",
        """
        import mmap, os, signal, subprocess, threading, time
        from unittest import mock
        import pytest

        def test_woken_by_an_orphan():
            reader, writer = os.pipe()
            subprocess.run(["sh", "-c", "(sleep 0.4; echo) &"], stdout=writer, env={})
            assert os.read(reader, 1)

        def test_woken_by_its_own_alarm():
            rang = threading.Event()
            signal.signal(signal.SIGALRM, lambda *_: rang.set())
            signal.setitimer(signal.ITIMER_REAL, 0.4)
            rang.wait()

        def test_has_no_children():
            with pytest.raises(ChildProcessError):
                os.wait()

        def test_mocks_everything(monkeypatch):
            for name in ("builtins.open", "os.write", "os.read", "os.getpid", "time.monotonic", "json.dumps"):
                monkeypatch.setattr(name, mock.Mock(side_effect=AssertionError))
        """,
    )
    ran = suite.run("--harness-watch")
    assert (ran.status, set(ran.tests.values()), ran.findings) == (0, {"Passed"}, {})


def test_a_hang_fails_the_test_whatever_that_makes_of_the_exception(suite):
    suite.write(
        "test_it.py",
        """
        import asyncio, os, threading, unittest
        import pytest

        def test_swallows():
            try:
                threading.Event().wait()
            except BaseException:
                pass

        def test_waits_in_native_code():
            reader, writer = os.pipe()
            os.dup2(reader, 9)
            os.system("cat <&9")

        @pytest.mark.asyncio
        async def test_coroutine():
            await asyncio.Event().wait()

        @pytest.mark.asyncio
        async def test_next_coroutine():
            await asyncio.sleep(0)

        class Case(unittest.TestCase):
            def test_method(self):
                threading.Event().wait()

        @pytest.fixture(scope="module")
        def stuck():
            threading.Event().wait()

        def test_setup(stuck): pass

        @pytest.mark.xfail
        def test_expected():
            threading.Event().wait()
        """,
    )
    ran = suite.run("--harness-watch", "-s", "--cov=.", plugins=["pytest_asyncio.plugin", "pytest_cov.plugin"])
    failures = ["test_swallows", "test_waits_in_native_code", "test_coroutine", "test_method"]
    others = {"test_next_coroutine": "Passed", "test_setup": "Error", "test_expected": "Skipped"}
    assert ran.tests == {**dict.fromkeys(failures, "Failure"), **others}
    assert {name: outcome for name, (outcome, _) in ran.findings.items()} == dict.fromkeys(
        [*failures, "test_setup (setup)", "test_expected"], "hung"
    )
    assert "TOTAL" in ran.out


@pytest.mark.parametrize("words", [[], ["-n2"]], ids=["alone", "xdist"])
def test_the_marker_watches_one_test(suite, words):
    suite.write(
        "test_it.py",
        """
        import ctypes, signal, threading, time
        import pytest

        def test_unmarked_keeps_its_timer():
            assert signal.getitimer(signal.ITIMER_REAL)[0]

        def beat():
            while True:
                time.sleep(eval("0.01"))  # it could do anything

        @pytest.mark.harness_watch(background="beat*")
        def test_marked():
            threading.Thread(target=beat, name="beat-1").start()
            libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
            libc.pthread_mutex_lock(mutex)
            libc.pthread_mutex_lock(mutex)
        """,
    )
    ran = suite.run("--timeout=300", "--strict-markers", *words)
    assert ran.tests == {"test_unmarked_keeps_its_timer": "Passed", "test_marked": "Failure"}
    assert (ran.status, ran.findings) == (1, {"test_marked": ("hung", "self_wait")})


def test_the_ini_setting_watches_all_but_those_that_opt_out(suite):
    suite.write("pytest.ini", "[pytest]\nharness_watch = true\ntimeout = 300")
    suite.write(
        "test_it.py",
        """
        import signal, threading, pytest

        @pytest.mark.harness_watch(False)
        def test_opts_out(): assert signal.getitimer(signal.ITIMER_REAL)[0]
        def test_hangs(): threading.Event().wait()
        def test_never_reached(): pass
        """,
    )
    assert suite.run("-x").tests == {"test_opts_out": "Passed", "test_hangs": "Failure"}


def test_a_wrong_marker_is_wrong_usage(suite):
    suite.write("test_it.py", "import pytest\n@pytest.mark.harness_watch(timeout=3)\ndef test_it(): pass")
    ran = suite.run()
    assert ran.status == pytest.ExitCode.USAGE_ERROR and "pytest.mark.timeout" in ran.out


@pytest.mark.parametrize("words", [[], ["-n2"]], ids=["alone", "xdist"])
def test_leaks_are_listed_with_where_they_were_started(suite, words):
    suite.write(
        "test_it.py",
        """
        import subprocess, threading
        from concurrent.futures import ThreadPoolExecutor
        import pytest

        def test_thread():
            threading.Thread(target=threading.Event().wait, name="forgotten", daemon=True).start()

        def test_process():
            subprocess.Popen(["sleep", "1000"])

        @pytest.fixture(scope="session")
        def pool():
            with ThreadPoolExecutor() as pool:
                yield pool

        def test_uses_a_wider_fixture(pool): pool.submit(int).result()
        def test_tidy(): subprocess.run(["true"])
        """,
    )
    ran = suite.run("--harness-leaks", "--dist=loadfile" if words else "-q", *words)
    places = {
        result["target"]: [thread["started_at"][-1]["line"] for one in result["processes"] for thread in one["threads"]]
        for result in ran.report["results"]
    }
    assert (ran.status, places) == (0, {"test_it.py::test_thread": [6], "test_it.py::test_process": [9]})
    assert "forgotten, started at test_it.py:6" in ran.out and "(sleep 1000), started at test_it.py:9" in ran.out
