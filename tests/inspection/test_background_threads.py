"""A background thread stops being an obstacle, even if it was seen before its name was."""

import sys
import time

from harness.inspection.journal import Journal
from harness.inspection.proof.prover import Proof, Prover, Tree

SOURCE = """
import threading, time
thread = threading.Thread(target=time.sleep, args=[600])
thread.start()
print(thread.native_id, flush=True)
threading.Event().wait()
"""


def attempt_until(prover, is_wanted):
    limit = time.monotonic() + 20
    while not is_wanted(verdict := prover.attempt()):
        assert time.monotonic() < limit, verdict
        time.sleep(0.01)


def test_a_name_that_arrives_late_counts(project):
    with project.start([sys.executable, "-c", SOURCE]) as process:
        try:
            tid, journal = int(process.stdout.readline()), Journal(str(project.folder))
            prover = Prover(Tree(lambda: [process.pid], frozenset(), background=["poll*"]), journal)
            attempt_until(prover, lambda verdict: verdict.tid == tid)
            journal.of(process.pid).threads[tid] = (0, "poller")
            attempt_until(prover, lambda verdict: isinstance(verdict, Proof) or verdict.tid not in (0, tid))
        finally:
            process.kill()
