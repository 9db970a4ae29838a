"""Evidence about a stuck process that has no agent, gathered without touching it."""

import sys
import time

from harness.inspection.gathering import gather
from harness.inspection.linux import procfs
from harness.inspection.proof.prover import Tree
from harness.model.evidence import Obstacle, WaitKind

SOURCE = """
import os, threading
def read_for_ever():
    os.read(os.pipe()[0], 1)
reader = threading.Thread(target=read_for_ever)
reader.start()
print(reader.native_id, flush=True)
reader.join()
"""


def test_stacks_and_waits_are_read_and_no_thread_runs(project):
    with project.start([sys.executable, "-c", SOURCE]) as process:
        try:
            reader, limit = int(process.stdout.readline()), time.monotonic() + 20
            before, now = None, procfs.sample([process.pid], (), forgiving=True)
            while before != now or not all(thread.call for thread in now.threads()):
                assert time.monotonic() < limit
                time.sleep(0.05)
                before, now = now, procfs.sample([process.pid], (), forgiving=True)
            evidence = gather.from_outside(Tree(lambda: [process.pid]), Obstacle("no proof was tried"))
            # A sample counts each thread's context switches, so a signal or a stop would show.
            assert procfs.sample([process.pid], (), forgiving=True) == before
        finally:
            process.kill()
    main, other = evidence.processes[0].threads
    assert (main.tid, main.wait.kind, main.frames[-1].function) == (process.pid, WaitKind.THREAD, "<module>")
    assert (other.tid, other.wait.kind, other.frames[0].function) == (reader, WaitKind.PIPE_READ, "read_for_ever")
