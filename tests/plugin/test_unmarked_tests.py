"""--harness-explore fails a test without a marker only for what needs no delay, and keeps to --harness-budget."""

import json
from pathlib import Path

import jsonschema
import pytest

SCHEMA = json.loads((Path(__file__).parents[2] / "reports" / "schema.json").read_bytes())
HEAD = """
        import asyncio, os, threading, time, pytest
        from concurrent.futures import ThreadPoolExecutor
        from counter import count

        def guarded(*timeouts):
            with ThreadPoolExecutor(1) as pool:
                for timeout in timeouts:
                    pool.submit(int).result(timeout if "HARNESS_EXPLORING" in os.environ else None)

        def in_a_thread(function):
            thread = threading.Thread(target=function)
            thread.start()
            thread.join()
"""


def run(suite, source, *words, **options):
    suite.write_counter()
    suite.write("test_it.py", HEAD + source)
    ran = suite.run(*words, **options)
    jsonschema.validate(ran.report, SCHEMA)
    return ran, {one["target"].rpartition("::")[2]: one for one in ran.report["results"]}


def test_a_timing_sensitive_test_passes_and_is_listed_with_its_least_delay(suite):
    ran, results = run(
        suite,
        """
        def test_guards(): guarded(0.3, 0.05)

        def test_margin():
            async def main():
                began = time.monotonic()
                await asyncio.sleep(0.01)
                return time.monotonic() - began
            assert asyncio.run(main()) < 0.16 or "HARNESS_EXPLORING" not in os.environ
        """,
        "--harness-explore=30",
        "--harness-markdown=r.md",
        env={"GITHUB_ACTIONS": "true"},
    )
    assert ran.status == 0 and "::error" not in ran.out
    delays = {name: one["exploration"]["least_delay"] for name, one in results.items()}
    assert delays == {"test_guards": 0.05, "test_margin": 0.15}
    for one in results.values():
        assert one["outcome"] == "passed" and json.loads(one["exploration"]["replay_text"])["outcome"] == "failed"
        assert all(one["command"] in text for text in (ran.out, (suite.folder / "r.md").read_text()))
        assert one["command"] in (suite.folder / "junit.xml").read_text()
        assert suite.replay(one["command"]).outcome == "failed"


def test_neither_a_guard_nor_an_expected_exception_hides_a_race(suite):
    ran, results = run(
        suite,
        """
        def test_behind_a_guard():
            guarded(0.1)
            count()

        def test_behind_an_exception():
            in_a_thread(lambda: 1 / 0)
            count()

        def test_dies_in_the_first_schedule_only():
            items = [1]
            thread = threading.Thread(target=items.pop)
            thread.start()
            items.clear()
            thread.join()

        @pytest.mark.explore(30)
        def test_marked(): guarded(0.1)
        """,
        "--harness-explore=200",
    )
    kinds = [results[name]["failures"][0]["kind"] for name in ran.tests]
    assert kinds == ["AssertionError", "AssertionError", "IndexError", "TimeoutError"]
    assert set(ran.tests.values()) == {"Failure"}
    replayed = suite.replay(ran.texts["test_behind_an_exception"]).result
    assert [failure["kind"] for failure in replayed["failures"]] == ["AssertionError"]


def test_what_every_schedule_does_is_no_finding_and_what_cannot_be_searched_is_no_error(suite):
    ran, results = run(
        suite,
        """
        state = []

        def test_thread_dies():
            state.append(1)
            in_a_thread(lambda: 1 / 0)

        def test_task_dies():
            async def dies(): raise ValueError
            async def main():
                asyncio.ensure_future(dies())
                await asyncio.sleep(0)
            asyncio.run(main())

        def test_needs_an_earlier_test():
            in_a_thread(int)
            assert state

        @pytest.mark.parametrize("pid", [os.getpid()], ids=str)
        def test_is_not_found(pid): in_a_thread(int)
        """,
        "--harness-explore=10",
    )
    assert (ran.status, set(ran.tests.values())) == (0, {"Passed"})
    assert [results[name]["outcome"] for name in ran.tests] == ["passed", "passed", "skipped", "skipped"]
    assert all(one["exploration"]["summary"].split("\n")[0] in ran.out for one in results.values())


@pytest.mark.parametrize("words", [[], ["-n2"]], ids=["alone", "xdist"])
def test_a_test_that_the_budget_does_not_reach_is_not_searched(suite, words):
    ran, results = run(
        suite,
        """
        @pytest.mark.parametrize("number", range(6))
        def test_long(number):
            threads = [threading.Thread(target=count, args=[3, True]) for _ in range(3)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
        """,
        "--harness-explore=1000000000",
        "--harness-budget=1",
        *words,
    )
    assert (ran.status, set(ran.tests.values())) == (0, {"Passed"})
    outcomes = [one["outcome"] for one in results.values()]
    assert len(outcomes) == 6 and outcomes.count("skipped") >= 4
    for one in results.values():
        search = one["exploration"]
        assert search["out_of_time"] and (one["outcome"] == "passed") == (search["schedules"] > 0)
