"""The kit, used from real scenarios. Each is named after the outcome that it must have."""

SCENARIOS = """
    import os, subprocess, threading
    from harness import in_forked_child, in_threads, no_leaks, raises, scenario, skip

    def boom(): raise KeyError("boom")
    def missing(): import not_installed_anywhere
    async def never_awaited(): pass

    @scenario
    def passed_results_and_exceptions_come_back():
        assert in_forked_child(os.getppid) == os.getpid()
        assert in_forked_child(bytes, 1 << 20) == bytes(1 << 20)
        assert in_threads(lambda: 1, lambda: 2, count=2) == [1, 1, 2, 2]
        for call in (in_forked_child, in_threads):
            with raises(KeyError, match="bo+m") as caught:
                call(boom)
            assert caught.value.args == ("boom",)
        with no_leaks():
            in_threads(threading.Barrier(2).wait, count=2)
            subprocess.run(["true"])

    @scenario(cases=["in_forked_child(exit, 0)", "in_threads(exit)", "in_forked_child(os._exit, 0)",
                     "in_forked_child(os.abort)", "in_threads(lambda: skip('no'), boom)", "with raises(KeyError): pass",
                     "with raises(KeyError, match='other'): boom()", "with raises(OSError): boom()"])
    def failed_(source): exec(source)

    @scenario(cases=["in_forked_child(threading.Lock)", "in_forked_child(1)", "in_forked_child(boom, 1)",
                     "in_threads()", "in_threads(never_awaited)", "in_threads(lambda x: x)", "raises('KeyError')",
                     "in_forked_child(missing)", "in_threads(missing, threading.Event().wait)"])
    def error_(source): exec(source)

    @scenario(cases=["skip('no')", "in_forked_child(skip, 'no')", "with raises(Exception): skip('no')"])
    def skipped_(source): exec(source)

    @scenario(cases=["threading.Thread(target=threading.Event().wait, daemon=True).start()",
                     "subprocess.Popen('cat', stdin=os.pipe()[0])"])
    def leaked_(source):
        with no_leaks():
            exec(source)

    @scenario
    def hung_in_a_child():
        in_forked_child(threading.Event().wait)

    @scenario
    async def failed_async():
        boom()
"""


def test_each_use_has_its_outcome(project):
    results = project.harness("run", "-n", "2", project.write("kit.py", SCENARIOS)).report["results"]
    outcomes = {result["target"].partition("::")[2]: result["outcome"] for result in results}
    assert len(outcomes) == 25
    assert outcomes == {name: name.partition("_")[0] for name in outcomes}


def run(project, body):
    return project.run_source(f"import threading\nfrom harness import *\n@scenario\ndef it():\n    {body}")


def test_a_failed_assert_shows_values_that_were_computed_once(project):
    done = run(project, "numbers = iter([4711, 815]); assert next(numbers) == 815")
    assert "4711" in done.result["failures"][0]["summary"]


def test_an_exception_that_leaves_other_threads_waiting_is_reported(project):
    done = run(project, "in_threads(lambda: 1 / 0, threading.Event().wait)")
    assert done.outcome == "hung"
    assert [failure["kind"] for failure in done.result["failures"]] == ["ZeroDivisionError"]


def test_an_exception_that_was_caught_is_forgotten(project):
    done = run(project, "with raises(ImportError): in_threads(lambda: __import__('no'))\n    threading.Event().wait()")
    assert (done.outcome, done.result["failures"]) == ("hung", [])


def test_one_case_by_name(project):
    project.write(
        "s.py", "from harness import scenario\n@scenario(cases=[(1, 2), (3, 3)])\ndef it(a, b): assert a == b"
    )
    assert project.harness("run", "s.py::it[3-3]").outcome == "passed"


def test_the_kit_on_the_oldest_interpreter(project, python):
    project.write("kit.py", SCENARIOS)
    done = project.harness("run", "--build", python("3.7"), "kit.py::passed_results_and_exceptions_come_back")
    assert done.outcome == "passed"
