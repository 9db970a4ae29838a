"""The same program gives the same output, exit status and files bare and watched. What goes unrecorded is said."""

import os
from pathlib import Path

import pytest

PROGRAMS = sorted((Path(__file__).parent.parent / "programs" / "undisturbed").glob("*.py"))
# These meet the parts of the agent that differ between versions.
PORTABLE = ["acquire_at_recursion_limit", "audit_hook_refuses", "subinterpreter", "finalised_on_time"]
CASES = [(path.stem, "3.11") for path in PROGRAMS]
CASES += [(name, version) for name in PORTABLE for version in ("3.7", "3.12", "3.14", "3.14t")]
DIES = "import threading\nthread = threading.Thread(target=lambda: 1 / 0)\nthread.start()\nthread.join()\n"


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file() and path.name != "report.json"}


@pytest.mark.parametrize(("name", "version"), CASES)
def test_bare_and_watched_agree(project, python, name, version):
    project.write("program.py", (PROGRAMS[0].parent / f"{name}.py").read_text())
    bare, left = project.call([python(version), "program.py"]), files(project.folder)
    result = project.harness("run", "--build", python(version), "program.py").result
    assert (result["outcome"], result["exit_status"], bare.status) == ("passed", 0, 0)
    assert (result["stdout"]["head"], result["stderr"]["head"], files(project.folder)) == (bare.out, bare.err, left)


@pytest.mark.parametrize("name", ["no_room_for_files", "subinterpreter"])
def test_a_pass_says_what_was_not_recorded(project, name):
    done = project.harness("run", PROGRAMS[0].parent / f"{name}.py")
    (note,) = done.result["notes"]
    assert done.outcome == "passed"
    assert " ".join(done.out.split()).count(note) == 1


def test_an_exception_that_could_not_be_recorded_is_neither_a_pass_nor_a_finding(project):
    assert (
        project.run_source("import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))\n" + DIES).outcome
        == "error"
    )


def test_a_record_that_was_cut_short_spoils_no_later_one(project):
    source = """
        import os, resource, threading
        size = os.path.getsize(os.environ["HARNESS_AGENT_FOLDER"] + "/journal")
        for limit, work in ((size + 21, int), (-1, lambda: 1 / 0)):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()
    """
    assert project.run_source(source).outcome == "failed"


@pytest.mark.parametrize(
    "before",
    [
        "import resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (0, 0))\n",
        "import os\nos.closerange(3, 4096)\n",
        "import subprocess, sys\nfor _ in range(21): subprocess.run([sys.executable, '-c', '1 / 0'])\n",
        "import threading, unittest\ndef skip(): raise unittest.SkipTest\n"
        "for _ in range(30): thread = threading.Thread(target=skip); thread.start(); thread.join()\n",
    ],
    ids=["no descriptor left", "descriptors closed", "many failing children", "many skips"],
)
def test_a_threads_exception_is_seen(project, before):
    done = project.run_source(before + DIES)
    assert (done.outcome, done.result["message"]) == ("failed", "ZeroDivisionError: division by zero")


def test_describing_an_assertion_runs_none_of_the_programs_code(project):
    source = """
        import threading
        lock, sizes = threading.Lock(), [1, 2]
        class Pool:
            def __repr__(self):
                with lock:
                    return "Pool"
        pools = [Pool()]
        lock.acquire()
        assert not pools and not sizes
    """
    done = project.run_source(source)
    assert (done.outcome, done.result["failures"][0]["summary"]) == ("failed", "AssertionError\n  sizes = [1, 2]")


def test_a_long_run_does_not_fill_the_disk(project):
    source = """
        import os, threading, time
        folder = os.environ["HARNESS_AGENT_FOLDER"]
        for _ in range(300):
            thread = threading.Thread(name="x" * 20_000)
            thread.start()
            thread.join()
        for _ in range(20):
            os.fork() or os._exit(0)
            os.wait()
        while os.stat(folder + "/journal").st_blocks * 512 > 2_000_000 or len(os.listdir(folder)) > 5:
            time.sleep(0.01)
    """
    assert project.run_source(source).outcome == "passed"


@pytest.mark.skipif(os.getuid() != 0, reason="only root can become another user")
def test_a_hang_as_another_user_has_its_cause(project):
    done = project.run_source("import os, threading\nos.setuid(65534)\nlock = threading.Lock()\nwith lock, lock: pass")
    assert (done.outcome, done.result["cause"]["kind"]) == ("hung", "self_wait")
