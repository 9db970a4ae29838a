"""A search of an event loop's timing: what it covers, what it claims, and how it tells a finding."""

import re
import socket
import threading
import time

import pytest
from test_race_programs import PROGRAMS, check_found

LATE = """
    async def race(sleep):
        order = []

        async def note(name, *naps):
            for seconds in naps:
                await sleep(seconds)
            order.append(name)

        await asyncio.gather(note("two short", 0.01, 0.01), note("one long", 0.2))
        assert order[0] == "two short"
"""


def search(done):
    return done.result["exploration"]


@pytest.mark.parametrize("version", ["3.8", "3.10", "3.12", "3.14", "3.14t"])
def test_races_on_other_interpreters(project, python, version):
    names = ["task_cancelled_with_the_baton", "task_reads_a_stale_reply", "task_dies_unheard"]
    check_found(project, names[int(version[2:4]) % 3], "--build", python(version))


def test_the_story_speaks_of_tasks_and_time(project):
    found = search(project.harness("run", "--explore", "500", PROGRAMS / "races" / "task_cancelled_with_the_baton.py"))
    assert re.search(r"1 delay\. The loop was (199|200) ms late, so the timer .* in the same turn", found["summary"])
    told = [(step["thread"], step["action"], step["at"] and step["at"]["source"]) for step in found["story"]]
    assert ("event loop", "cancels Task-2 (take_a_turn)", "loop.call_later(0.25, hasty.cancel)") in told
    assert ("Task-2 (take_a_turn)", "gets CancelledError", "await waiter") in told
    assert [step["thread"] for step in found["story"] if step["late"]] == ["event loop"]


def test_an_exception_that_nobody_retrieves_is_the_tasks_own(project):
    done = project.harness("run", "--explore", "500", PROGRAMS / "races" / "task_dies_unheard.py")
    assert [failure["thread"] for failure in done.result["failures"]] == ["Task-2 (flush_later)"]


def test_pytest_asyncio_anyio_and_scenarios_are_searched(project):
    project.write(
        "test_it.py",
        f"""
    import asyncio, anyio, pytest
    from harness import scenario
    {LATE}
    @pytest.mark.explore(100)
    @pytest.mark.asyncio
    async def test_with_pytest_asyncio():
        await race(asyncio.sleep)

    @pytest.mark.anyio
    @pytest.mark.parametrize("anyio_backend", ["asyncio"])
    async def test_with_anyio(anyio_backend):
        await race(anyio.sleep)

    @scenario(explore=100)
    async def as_a_scenario():
        await race(asyncio.sleep)
    """,
    )
    with_anyio = {"PYTEST_ADDOPTS": ""}
    assert "1 passed" in project.pytest("-k", "anyio", env=with_anyio).out
    words = "-k", "with_", "--harness-explore", "100", "--harness-max-delay", "0.4"
    done = project.pytest(*words, env=with_anyio)
    assert "2 failed" in done.out and len(re.findall(r"(?m)^.*> event loop +is \d+ ms late", done.out)) >= 2
    assert project.harness("run", "test_it.py::as_a_scenario").outcome == "failed"


@pytest.mark.parametrize(
    ("source", "is_exhaustive", "disclosures"),
    [
        ("import asyncio\nasyncio.run(asyncio.sleep(0))", True, 0),
        ("import asyncio\nasyncio.run(asyncio.sleep(60))", False, 0),
        ("import asyncio, uvloop\nuvloop.run(asyncio.sleep(0))", False, 1),
        ("import trio\ntrio.run(trio.sleep, 0)", False, 1),
    ],
)
def test_only_a_loop_without_any_timing_can_be_exhausted(project, source, is_exhaustive, disclosures):
    done = project.run_source(source, "--explore", "5")
    assert (done.outcome, search(done)["exhausted"]) == ("passed", is_exhaustive)
    assert sum("cannot be steered" in note for note in search(done)["disclosures"]) == disclosures


def test_time_does_not_jump_over_a_peer_outside(project):
    def answer_slowly():
        for _ in range(3):
            with server.accept()[0] as peer:
                time.sleep(0.05)
                peer.send(b"x")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer_slowly, daemon=True).start()
        source = f"""
            import asyncio

            async def main():
                reader, writer = await asyncio.open_connection(*{server.getsockname()})
                await asyncio.wait_for(reader.read(), 60)

            asyncio.run(main())
        """
        done = project.run_source(source, "--explore", "3")
    assert (done.outcome, len(search(done)["disclosures"])) == ("passed", 1)


def test_a_stranded_task_gets_its_cause_beside_a_listening_server(project):
    source = f"""
    import asyncio
    {LATE}
    async def main():
        server = await asyncio.start_server(print, "127.0.0.1", 0)
        try:
            await race(asyncio.sleep)
        except AssertionError:
            await asyncio.Event().wait()

    asyncio.run(main())
    """
    done = project.run_source(source, "--explore", "100", "--timeout", "3")
    assert (done.outcome, done.cause) == ("timed_out", "never_signalled")
