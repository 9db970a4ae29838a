"""--budget and --max-delay, and what an interrupted search reports."""

import json
import signal
import sys
import time
from pathlib import Path

import pytest

from harness import Outcome
from harness.comparison import verdicts
from harness.model.results import Exploration, Result, Verdict

POOL = """
    import sys
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result(float(sys.argv[1]))
"""
LOOP = """
    import asyncio, sys
    async def main():
        await asyncio.wait_for(asyncio.sleep(0.001), float(sys.argv[1]))
    asyncio.run(main())
"""
# Too large to be exhausted. Each schedule leaves a mark, and does what the argument says once there are five.
ENDLESS = """
    import os, sys, threading
    with open("marks", "a") as file:
        file.write("x")
    if os.path.getsize("marks") > 5:
        exec(sys.argv[1])
    lock, items = threading.Lock(), []
    def add():
        for item in range(9):
            with lock:
                items.append(item)
    threads = [threading.Thread(target=add) for _ in range(4)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
"""
FOR_EVER = "sum(range(10**15))"


@pytest.mark.parametrize("source", [POOL, LOOP], ids=["thread", "loop"])
def test_a_higher_limit_lets_a_longer_timeout_expire_and_travels_in_the_replay_file(project, source):
    project.write("p.py", source)
    assert project.harness("run", "--explore=30", "p.py", "1.5").outcome == "passed"
    done = project.harness("run", "--explore=100", "--max-delay=2", "p.py", "1.5")
    file = Path(done.result["exploration"]["replay"])
    assert (done.outcome, project.harness("replay", str(file)).outcome) == ("failed", "failed")
    file.write_text(json.dumps({**json.loads(file.read_text()), "max_delay": -1}))
    assert project.harness("replay", str(file)).status == 2


@pytest.mark.parametrize("source", [POOL, LOOP], ids=["thread", "loop"])
@pytest.mark.parametrize("limit", ["0", "0.1"])
def test_a_lower_limit_withdraws_the_claims(project, source, limit):
    project.write("p.py", source)
    done = project.harness("run", "--explore=30", "--max-delay", limit, "p.py", "0.3")
    search = done.result["exploration"]
    assert (done.outcome, search["exhausted"], search["bound"]) == ("passed", False, None)
    assert "delay" in search["untried"]


def test_threads_that_sleep_equally_long_race_without_any_delay(project):
    project.write(
        "p.py",
        """
        import threading, time
        total = 0
        def add():
            global total
            time.monotonic()
            time.sleep(0.1)
            total += 1
        threads = [threading.Thread(target=add) for _ in range(2)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        assert total == 2
        """,
    )
    assert project.harness("run", "--explore=300", "--max-delay=0", "p.py").outcome == "failed"


@pytest.mark.parametrize("later", ["pass", FOR_EVER], ids=["between schedules", "in a schedule"])
def test_the_budget_ends_a_search(project, later):
    project.write("p.py", ENDLESS)
    done = project.harness("run", "--explore=1000000000", "--budget=3", "p.py", later)
    search = done.result["exploration"]
    assert (done.outcome, search["out_of_time"], search["exhausted"]) == ("passed", True, False)
    begun = len((project.folder / "marks").read_text())
    if later == FOR_EVER:
        assert search["schedules"] == min(begun, 5)
    else:  # Each check of whether schedules may share a process runs the script twice, and they get ever rarer.
        assert 0 <= begun - search["schedules"] <= 8


def test_a_budget_that_ends_the_first_schedule_gives_neither_a_finding_nor_a_pass(project):
    project.write("p.py", FOR_EVER)
    done = project.harness("run", "--explore=9", "--budget=0.1", "p.py")
    assert (done.outcome, done.result["exploration"]["schedules"]) == ("error", 0)


@pytest.mark.parametrize(
    ("fixed", "verdict"),
    [
        (Exploration(20), Verdict.FIXED),
        (Exploration(20, out_of_time=True), Verdict.INCONCLUSIVE),
        (Exploration(900, out_of_time=True), Verdict.FIXED),
        (Exploration(900, out_of_time=True, untried=("unfinished",)), Verdict.INCONCLUSIVE),
    ],
)
def test_a_search_that_ran_out_of_time_clears_a_build_only_well_beyond_the_finding(fixed, verdict):
    buggy = Result("p.py", "old", Outcome.FAILED, exploration=Exploration(15))
    assert verdicts.judge([buggy], [Result("p.py", "new", Outcome.PASSED, exploration=fixed)], None)[0] is verdict


@pytest.mark.parametrize(
    "words", ["--budget=5", "--max-delay=0", "--explore=5 --budget=0", "--explore=5 --max-delay=-1"]
)
def test_wrong_usage(project, words):
    project.write("p.py", "")
    done = project.harness("run", *words.split(), "p.py")
    assert done.status == 2 and words.split()[-1].partition("=")[0] in done.err


def test_an_interrupted_search_reports_its_time_and_its_schedules(side_by_side):
    def check(project, case):
        number, door, *words = case
        project.write("p.py", ENDLESS.replace("exec(sys.argv[1])", "pass"))
        mark = "@pytest.mark.explore(10**9)" if door == "marker" else ""
        project.write("test_it.py", f"import pytest, runpy\n{mark}\ndef test_it(): runpy.run_path('p.py')")
        if door == "command":
            argv = ["harness", "run", "--explore=1000000000", "--json=r.json", "p.py"]
        else:
            argv = ["pytest", "--harness-json=r.json", *words]
        with project.start([sys.executable, "-m", *argv]) as run:
            try:
                marks, limit = project.folder / "marks", time.monotonic() + 60
                while not marks.exists() or marks.stat().st_size < 30:
                    assert time.monotonic() < limit
                    time.sleep(0.05)
                run.send_signal(number)
                out, _ = run.communicate(timeout=60)
            finally:
                run.kill()
        report = json.loads((project.folder / "r.json").read_text())
        (result,) = report["results"]
        assert report["partial"] and result["seconds"] > 0.01 and result["exploration"]["schedules"] > 0
        assert run.returncode and result["exploration"]["summary"] in out

    everything = "--harness-explore=1000000000"
    cases = [(signal.SIGTERM, "command"), (signal.SIGTERM, "marker"), (signal.SIGINT, "option", everything)]
    cases += [(signal.SIGTERM, "option", everything), (signal.SIGINT, "option", everything, "-n1")]
    side_by_side(check, cases, at_once=2)
