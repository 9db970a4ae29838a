"""A stress loop is searched as it is: its first rounds have switch points, and the rest runs at full speed."""

import json
from pathlib import Path

import pytest

IN_A_POOL = """
import contextlib, sys, threading
from concurrent.futures import ThreadPoolExecutor

class Parser:
    def parse(self, text):
        self.current = text
        return self.result()

    def result(self):
        return self.current

parser, lock = Parser(), threading.Lock() if "fixed" in sys.argv else contextlib.nullcontext()

def work(name):
    for _ in range(15_000):
        with lock:
            assert parser.parse(name) == name

with ThreadPoolExecutor(3) as pool:
    list(pool.map(work, "abc"))
"""
THREADS = """
import threading, time
{}
threads = [threading.Thread(target=target) for target in targets]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
"""
# Each would keep the turn for ever, if the scheduler could not make it give way.
WAITING = {
    "in a function that has run often": """
state = dict(ready=True)

def wait():
    while not state["ready"]:
        pass

def first():
    for _ in range(4000):
        wait()
    state["ready"] = False
    wait()

def second():
    while state["ready"]:
        time.sleep(0)
    state["ready"] = True

targets = first, second
""",
    "around a long loop": """
done = []

def first():
    while not done:
        for number in range(100_000):
            abs(number)

targets = first, lambda: done.append(1)
""",
}


@pytest.mark.parametrize("version", ["3.11", "3.8", "3.12", "3.14t"])
def test_its_race_is_told_from_the_first_round_and_replays(project, python, version):
    done = project.run_source(IN_A_POOL, "--explore", "50", "--build", python(version))
    search = done.result["exploration"]
    assert (done.outcome, search["strategy"]) == ("failed", "pause")
    story = [(step["action"], step["at"]["line"]) for step in search["story"] if step["at"]]
    assert ("writes `current`", 6) in story and len(story) < 12
    assert story[-1] == ("fails", 17) and search["story"][-1]["thread"].startswith("ThreadPoolExecutor")
    assert "thins_after" in json.loads(Path(search["replay"]).read_text())["loops"]
    again = project.harness("replay", search["replay"])
    assert again.outcome == "failed" and "was followed" in again.result["exploration"]["summary"]


@pytest.mark.parametrize(
    "loop",
    ["count = 0\n    while (count := count + 1) < 15_000:", "end = time.time() + 0.3\n    while time.time() < end:"],
    ids=["that counts", "on the clock"],
)
def test_so_is_that_of_a_while_loop(project, loop):
    source = IN_A_POOL.replace("for _ in range(15_000):", loop).replace("sys, threading", "sys, threading, time")
    done = project.run_source(source, "--explore", "50")
    story = [step["action"] for step in done.result["exploration"]["story"]]
    assert done.outcome == "failed" and "writes `current`" in story and len(story) < 16


def test_its_fix_passes_without_a_claim(project):
    done = project.harness("run", "--explore", "3", project.write("program.py", IN_A_POOL), "fixed")
    search = done.result["exploration"]
    assert (done.outcome, search["schedules"], search["exhausted"], search["bound"]) == ("passed", 3, False, None)


@pytest.mark.parametrize("version", ["3.11", "3.13"])
@pytest.mark.parametrize("name", WAITING)
def test_a_thread_that_waits_in_a_loop_still_gives_way(project, python, version, name):
    done = project.run_source(THREADS.format(WAITING[name]), "--explore", "2", "--build", python(version))
    assert done.outcome == "passed" and "outside" not in done.result["exploration"]["untried"]


def test_what_only_a_plain_run_meets_is_still_found(project):
    """The first thread coasts, so no schedule lets the second one run in its loop. The interpreter does."""
    source = """
began, seen = threading.Event(), []

def first():
    for number in range(5_000_000):
        if number == 200_000:
            began.set()
        assert not seen

targets = first, lambda: seen.append(began.wait())
"""
    done = project.run_source(THREADS.format(source), "--explore", "2")
    assert done.outcome == "failed" and not done.result["exploration"]["replay"]
