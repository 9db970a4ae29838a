"""A process tree that is already running -> a result. Nothing in it is signalled or ended."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ..diagnosis import interrupted, next_steps, pytest_frames
from ..inspection.gathering import gather
from ..inspection.journal import Journal
from ..inspection.linux import procfs
from ..inspection.outsiders import Outsiders
from ..inspection.proof.prover import Proof, Prover, Tree
from ..kit.outcome import Outcome
from ..model.errors import UsageError
from ..model.evidence import Obstacle
from ..model.results import Result
from . import stuck
from .interruption import Interrupted

DEFAULT_SECONDS = 3.0
_BUILD = "attached"
_NO_AGENT = "The harness did not start this tree, so tasks, ended threads and locks taken by acquire() are not known."
_UNSEEN = "No process that the harness may not inspect shares the tree's pipes, sockets or memory."
_FIND_IT = "`ps -ef --forest` shows the ids."


def attach(pid: int, seconds: float, *, variables: bool) -> Result:
    target = f"process {pid}: {_command_of(pid)[:200]}"
    started, tree = time.monotonic(), Tree(lambda: [pid], foreign=True)
    verdict: Proof | Obstacle = Obstacle("there was no time for a look")
    interrupt = None
    try:
        for tree, verdict in _attempts(pid, started + seconds):  # noqa: B007  (the last one counts)
            pass
    except KeyboardInterrupt as caught:
        interrupt = caught
    elapsed, evidence = time.monotonic() - started, gather.from_outside(tree, verdict, variables=variables)
    command = f"harness attach --locals {pid}" if variables else f"harness attach {pid}"
    if not any(process.pid == pid for process in evidence.processes):
        raise UsageError(
            f"Process {pid} ended while it was being looked at, so it was not stuck. Nothing is left to do."
        )
    assumptions = (*evidence.assumptions, _UNSEEN) if evidence.proven else ()
    evidence = pytest_frames.trim(replace(evidence, notes=(*evidence.notes, _NO_AGENT), assumptions=assumptions))
    result = stuck.judge(Result(target, _BUILD, Outcome.ERROR, elapsed, command=command), evidence)
    result = next_steps.add(result, next_steps.ATTACHED, has_variables=variables)
    if interrupt:
        raise Interrupted(interrupt, interrupted.mark(result))
    return result


def _attempts(pid: int, deadline: float) -> Iterator[tuple[Tree, Proof | Obstacle]]:
    """A proof stands only if the outsiders, read again after it, have none of what it rests on."""
    members = procfs.sample([pid], forgiving=True).processes
    prover = Prover(Tree(lambda: [pid], Outsiders(members).channels, foreign=True), Journal())
    last: Proof | Obstacle | None = None
    while os.path.exists(f"/proc/{pid}"):
        verdict, pause = prover.paced_attempt()
        if isinstance(verdict, Proof):
            verdict, pause = _confirm(prover, verdict), max(pause, 0.25)
        if not (isinstance(verdict, Obstacle) and verdict.passing and last):
            last = verdict
            yield prover.tree, verdict
        if isinstance(verdict, Proof) or time.monotonic() >= deadline:
            return
        time.sleep(max(min(pause, deadline - time.monotonic()), 0))


def _confirm(prover: Prover, proof: Proof) -> Proof | Obstacle:
    with suppress(OSError):
        outsiders = Outsiders(proof.sample.processes)
        prover.tree = replace(prover.tree, inherited=outsiders.channels)
        return outsiders.obstacle(proof.sample) or prover.attempt()
    return Obstacle("the tree kept changing", passing=True)


def _status(pid: int) -> dict[str, str]:
    lines = os.fsdecode(procfs.read(f"/proc/{pid}/status")).splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def _command_of(pid: int) -> str:
    """A process that cannot be attached to is a usage error."""
    if reason := procfs.unavailable():
        raise UsageError(f"Attaching is not possible here, because {reason}. Start the program with `harness run`.")
    try:
        status = _status(pid)
        if status["Tgid"] != str(pid):
            raise UsageError(f"{pid} is a thread of process {status['Tgid']}. Try `harness attach {status['Tgid']}`.")
        sample = procfs.sample([pid], forgiving=True)
        if pid in sample.zombies:
            parent = status["PPid"]
            raise UsageError(
                f"Process {pid} has ended, and is a zombie that its parent has not collected. "
                f"If the parent is stuck, try `harness attach {parent}`."
            )
        if os.getpid() in sample.processes:
            raise UsageError(
                f"Process {pid} is this very command, or an ancestor that waits for it. "
                f"Name the stuck process below it, or attach from another shell. {_FIND_IT}"
            )
        first = sample.processes[pid][0]
        if not procfs.command(first) and "VmSize" not in status and status["State"][0] != "Z":
            raise UsageError(f"Process {pid} is a thread of the kernel. Name a program's process. {_FIND_IT}")
        procfs.read(f"{first.folder}/syscall")
        return procfs.command(first)
    except PermissionError:
        raise UsageError(
            f"Process {pid} may not be inspected: permission denied. Run this as the process's own user, or with sudo. "
            "If kernel.yama.ptrace_scope is not 0, only root may; in a container, add --cap-add SYS_PTRACE."
        ) from None
    except (OSError, KeyError):
        raise UsageError(
            f"There is no process {pid}: it has ended, or is in another container. Check the id; {_FIND_IT}"
        ) from None
