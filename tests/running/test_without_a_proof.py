"""Stalls, signals, local variables and next steps: what the command offers where no hang is proven."""

import json
import os
import shlex
import signal
import sys
import textwrap

import pytest

HEARTBEAT = """
import asyncio, ctypes, os, threading, time, weakref
def beat():
    while True:
        time.sleep(0.01)
threading.Thread(target=beat, name="the beat", daemon=True).start()
done = threading.Event()
def end_once_it_is_reported():
    while not os.path.exists("go"):
        time.sleep(0.05)
    done.set()
threading.Thread(target=end_once_it_is_reported, daemon=True).start()
"""
IN_A_TASK = "async def main():\n    {}:\n        await asyncio.sleep(0.03)\nasyncio.run(main())"
STALLS = {
    "one wait": "done.wait()",
    "polling": "while not done.is_set():\n    time.sleep(0.02)\n    done.wait(0.02)",
    "event loop": IN_A_TASK.format("while not done.is_set()"),
    "native sleep": "assert ctypes.CDLL(None).usleep(5000000) == 0",
    "an import": """
with open("slow.py", "w") as file:
    file.write("import __main__\\n__main__.begun.set()\\n__main__.done.wait()")
begun = threading.Event()
threading.Thread(target=__import__, args=["slow"]).start()
begun.wait()
import slow
""",
    "objects are freed": """
class Thing: pass
def main():
    thing = Thing()
    gone = weakref.ref(thing)
    done.wait()
    del thing
    assert gone() is None
main()
""",
}
PROGRESS = {
    "a for loop": "for _ in range(60):\n    time.sleep(0.03)",
    "a task's for loop": IN_A_TASK.format("for _ in range(60)"),
    "short waits": "time.sleep(0.3)\n" * 6,
}
WAITS = """
import socket
def fetch():
    order = {"id": 41}
    print("ready", flush=True)
    socket.create_server(("127.0.0.1", 0)).accept()
import signal, time
signal.alarm(100)
fetch()
"""


def test_a_stall_is_reported_once_and_changes_nothing(side_by_side):
    def check(project, case):
        program = project.write("program.py", HEARTBEAT + {**STALLS, **PROGRESS}[case])
        with project.start([sys.executable, "-m", "harness", "run", "--stall", "0.5", "--locals", program]) as run:
            err = ""
            for line in run.stderr:
                err += line
                if "STALLED" in line:
                    project.write("go", "")
        assert (run.returncode, err.count("STALLED")) == (0, case in STALLS)
        assert ("program.py:" in err) == (case in STALLS)

    side_by_side(check, [*STALLS, *PROGRESS])


BESIDE_A_LOGGER = """
import logging, os, queue, threading, time
def log():
    while True:
        logging.debug("alive")
        time.sleep(0.05)
def start(target, *args, **options):
    thread = threading.Thread(target=target, args=args, daemon=True, **options)
    thread.start()
    return thread
start(log, name="the log")
"""
CYCLE = "lock = threading.Lock()\nwith lock:\n    start(lock.acquire).join()"
DEAD_WORKER = """
jobs = queue.Queue()
def work():
    1 / jobs.get()
    jobs.task_done()
start(work)
jobs.put(0)
jobs.join()
"""
IN_A_LARGE_HEAP = """
rows = [[number] for number in range(600_000)]
a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def take(first, second):
    with first:
        both.wait()
        with second:
            pass
start(take, a, b)
take(b, a)
"""
SLOW = "start(time.sleep, 60).join()"


def test_a_cycle_or_a_dead_worker_is_diagnosed_early_and_the_run_goes_on(side_by_side):
    def check(project, case):
        source, words, warnings = case
        done = project.run_source(BESIDE_A_LOGGER + source, "--timeout", "9", *words)
        assert (done.outcome, done.err.count("probably stuck")) == ("timed_out", warnings)
        assert ("--background 'the log'" in " ".join(done.err.split())) == bool(warnings)

    warned = [(source, (), 1) for source in (CYCLE, DEAD_WORKER, IN_A_LARGE_HEAP)]
    side_by_side(check, [*warned, (SLOW, (), 0), (CYCLE, ("--stall", "0"), 0)])


def test_a_run_that_stands_still_shows_the_symptom_of_a_hang(side_by_side):
    def check(project, case):
        body, env, verdict = case
        scenario = "from harness import scenario\n@scenario(symptom='hung', timeout=2)\ndef it():\n"
        project.write(
            "it.py",
            BESIDE_A_LOGGER + scenario + textwrap.indent(f"if 'BUGGY' not in os.environ:\n    return\n{body}", "    "),
        )
        project.write("pyproject.toml", "[tool.harness.builds.old]\nenv = { BUGGY = '1' }")
        done = project.harness("compare", "--buggy", "old", "--fixed", "current", "it.py", env=env)
        assert (done.verdicts, done.report["results"][0]["outcome"]) == ([verdict], "timed_out")

    beside_a_cycle = "lock = threading.Lock()\ndef twice():\n    with lock, lock:\n        pass\nstart(twice)\n"
    cases = [(CYCLE, {}, "fixed"), (CYCLE, {"HARNESS_NO_PROC": "1"}, "fixed"), (SLOW, {}, "wrong_symptom")]
    cases += [(beside_a_cycle + rest, {}, "wrong_symptom") for rest in ("time.sleep(60)", "while True:\n    pass")]
    side_by_side(check, cases)


def test_the_configuration_sets_the_stall_and_the_option_overrides_it(side_by_side):
    def check(project, words):
        project.write("pyproject.toml", "[tool.harness]\nstall = 0.2")
        assert ("STALLED" in project.run_source("import time; time.sleep(1)", *words).err) == (not words)

    side_by_side(check, [(), ("--stall", "0")])


def test_a_signal_leaves_every_report_with_a_diagnosis(side_by_side):
    def check(project, case):
        number, *words = case
        reports = ["--json", "r.json", "--junit", "r.xml", "--markdown", "r.md", "--html", "r.html"]
        with project.start(
            [sys.executable, "-m", "harness", "run", *reports, *words, project.write("p.py", WAITS)]
        ) as run:
            run.stdout.readline()
            os.kill(run.pid, number)
            os.killpg(run.pid, number)  # as `timeout` does
            out, _ = run.communicate(timeout=60)
        report = json.loads((project.folder / "r.json").read_text())
        (result,) = report["results"]
        assert (run.returncode, report["partial"], result["outcome"]) == (128 + number, True, "timed_out")
        assert result["next_step"] and "in fetch" in out
        (frame,) = [one for one in result["processes"][0]["threads"][0]["frames"] if one["function"] == "fetch"]
        assert frame.get("locals") == ({"order": "{'id': 41}"} if words else None)
        assert all("partial" in (project.folder / f"r.{ending}").read_text() for ending in ("xml", "md", "html"))
        assert not os.path.exists(f"/proc/{result['processes'][0]['pid']}")

    side_by_side(check, [(signal.SIGTERM, "--locals"), (signal.SIGINT,)])


def test_locals_run_no_code_of_the_programs_and_are_bounded(project):
    source = """
    import os, threading
    class Hostile:
        def __init__(self):
            self.size = 3
        def __repr__(self):
            threading.Event().wait()
    def main():
        hostile, huge, number, secrets, loop = Hostile(), list(range(10**6)), 10**9999, dict(os.environ), []
        loop.append(loop)
        threading.Event().wait()
    main()
    """
    done = project.run_source(source, "--locals")
    frames = done.result["processes"][0]["threads"][0]["frames"]
    found = next(frame["locals"] for frame in frames if frame["function"] == "main")
    assert (found["hostile"], found["secrets"]) == ("<Hostile size=3>", "<the environment>")
    assert len(found) == 5 and max(map(len, found.values())) <= 200
    assert not any("locals" in frame for frame in frames if frame["origin"] != "user")
    assert (
        "hostile = <Hostile size=3>"
        in project.harness("report", project.write("old.json", json.dumps(done.report))).out
    )


def test_a_task_has_its_locals(project):
    source = "import asyncio\nasync def main(order):\n    await asyncio.Event().wait()\nasyncio.run(main(41))"
    (task,) = project.run_source(source, "--locals").result["processes"][0]["threads"][0]["wait"]["tasks"]
    assert [frame["locals"] for frame in task["frames"] if "locals" in frame] == [{"order": "41"}]


@pytest.mark.parametrize("wait", ["never.wait()", "time.sleep(99)"])
def test_background_is_suggested_only_where_it_gives_a_proof(project, wait):
    source = f"""
    import os, threading, time
    never = threading.Event()
    def beat():
        while True:
            time.sleep(0.01)
            if os.path.exists("stop"):
                os._exit(0)
    threading.Thread(target=beat, name="Bob's beat", daemon=True).start()
    {wait}
    """
    step = project.run_source(source, "--timeout", "0.4").result["next_step"]
    assert step and ("--background" in step) == (wait == "never.wait()")
    if "--background" in step:
        assert project.run_source(source, *shlex.split(step[step.index("--background") :])).outcome == "hung"
