"""`no_leaks()` sees a process however it was started, and blames none that the block did not leave."""

import pytest

PROGRAM = """
import contextlib, multiprocessing, os, subprocess, time
from harness import no_leaks

def worker(method):
    process = multiprocessing.get_context(method).Process(target=time.sleep, args=(60,))
    process.start()
    return process.pid

def orphan():
    return int(subprocess.check_output("sleep 60 >/dev/null & echo $!", shell=True))

def end(pid):
    os.kill(pid, 9)
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        while open(f"/proc/{{pid}}/cmdline").read():
            time.sleep(0.01)

if __name__ == "__main__":
    import harness.kit.leaks
    harness.kit.leaks._SETTLE_SECONDS = 0.2
    with no_leaks():
        end({start})
    earlier = {start}
    with no_leaks():
        pass
    try:
        with no_leaks():
            left = {start}
    except AssertionError as error:
        print("found" * (f"process {{left}} " in str(error) and f"process {{earlier}} " not in str(error)))
    end(earlier), end(left)
"""


@pytest.mark.parametrize(
    ("version", "start"),
    [
        ("3.7", "worker('forkserver')"),
        ("3.13", "worker('forkserver')"),
        ("3.13", "worker('spawn')"),
        ("3.13", "orphan()"),
    ],
)
def test_only_the_process_that_was_left_is_named(project, python, version, start):
    done = project.run_source(PROGRAM.format(start=start), "--build", python(version))
    assert (done.outcome, done.result["stdout"]["head"]) == ("passed", "found\n")
