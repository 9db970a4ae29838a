"""The proof beside threads and tasks that run on: it is given beside heartbeats, and beside nothing that ends a wait.

A case sleeps in `later()` before it acts. For the proof that is an hour. Run bare it is a moment, and the case ends.
"""

import math
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness.agent import wire
from harness.inspection.journal import Journal
from harness.inspection.proof.prover import Proof, Prover, Tree

CASES = Path(__file__).parent.parent / "programs" / "beside"
HEADER = """
import asyncio, os, queue, signal, socket, sys, threading, time
LATER = float(sys.argv[1])
def later():
    time.sleep(LATER)
def start(target, *args):
    thread = threading.Thread(target=target, args=args, daemon=True)
    thread.start()
    return thread
"""


def cases(name):
    """`# case: NAME [the lowest version]` begins each. The text before the first is shared."""
    shared, *parts = re.split(r"(?m)^# case: ([a-z ,_'-]+?)(?: 3\.(\d+))?\n", (CASES / f"{name}.txt").read_text())
    header = HEADER if "task" in name else HEADER.replace("asyncio, ", "")
    return [
        (title, int(lowest or 7), header + shared + text)
        for title, lowest, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
    ]


def doubt_about(project, python, source, patience):
    """Empty for a proof. It gives up once the prover has declined that many times."""
    journal = Journal(str(project.folder))
    env = {"PYTHONPATH": wire.BOOT_FOLDER, wire.FOLDER_VARIABLE: project.folder}
    program = project.start([python, project.write("case.py", source), "3600"], env=env)
    prover, declined = Prover(Tree(lambda: [program.pid]), journal, may_ask=lambda: True), []
    prove, limit = prover._prove_beside, time.monotonic() + 30

    def count():
        try:
            return prove()
        finally:
            answer = journal.of(program.pid).liveness
            if not (answer and answer.is_passing):
                declined.append(answer.doubt if answer and answer.doubt else "the kernel's rules allow no proof")

    prover._prove_beside = count
    try:
        while len(declined) < patience and program.poll() is None:
            journal.catch_up()
            prover.beside.restart()
            if isinstance(verdict := prover.paced_attempt()[0], Proof):
                return ""
            assert time.monotonic() < limit, (verdict, declined[-1:], journal.gap(wire.DETAIL))
            time.sleep(0.05)
        assert program.poll() is None, program.stderr.read()
        assert not journal.gap(wire.DETAIL)
        return declined[-1]
    finally:
        os.killpg(program.pid, signal.SIGKILL)
        program.communicate()


def check(side_by_side, python, name, *, every=1):
    minor = int(subprocess.check_output([python, "-c", "import sys; print(sys.version_info[1])"]))
    chosen = {title: source for title, lowest, source in cases(name)[minor % every :: every] if lowest <= minor}

    def one(project, title):
        if name.startswith("stuck"):  # on a busy machine, the prover may ask many times before it is
            assert doubt_about(project, python, chosen[title], math.inf) == ""
            return
        assert doubt_about(project, python, chosen[title], 3) != ""
        if python == sys.executable:
            assert project.call([python, "case.py", "0.05"]).status == 0

    side_by_side(one, chosen)


@pytest.mark.parametrize("name", sorted(path.stem for path in CASES.iterdir()))
def test_a_wait_is_proven_only_beside_heartbeats(side_by_side, name):
    check(side_by_side, sys.executable, name)


@pytest.mark.parametrize("version", ["3.7", "3.8", "3.9", "3.10", "3.12", "3.13", "3.14", "3.15"])
def test_on_other_interpreters(side_by_side, python, version):
    in_full = version in ("3.7", "3.15") or os.environ.get("HARNESS_TEST_EVERY_CASE")
    for name in ("woken_look_alikes", "stuck_threads", "woken_tasks", "stuck_tasks"):
        check(side_by_side, python(version), name, every=1 if in_full else 6)
