"""Gather the evidence about a tree from every source, once its verdict is final."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ...model.evidence import Activity, Evidence, Obstacle, Process, Thread
from ..journal import Journal
from ..linux import procfs
from ..linux.descriptors import Descriptors
from ..native import crashes, recorded, records
from ..native.stacks import NativeStacks
from ..proof.prover import Proof, Tree
from . import activity, faults, kernel_waits
from .assembly import Assembly
from .python_threads import PythonThreads

_MOST_NATIVE_DUMPS = 3


def from_outside(tree: Tree, verdict: Proof | Obstacle, *, variables: bool = False) -> Evidence:
    """For a tree that the harness did not start. Only /proc and its memory are read: no signal, and no stop."""
    from . import source_waits

    def bare(thread: Thread) -> Thread:
        return thread if variables else replace(thread, frames=tuple(replace(one, locals=()) for one in thread.frames))

    evidence = of_stuck_tree(tree, Journal(), verdict, 0.0, last=False, may_stop=False, variables=True)
    explained = map(source_waits.add, evidence.processes)
    return replace(evidence, processes=tuple(replace(one, threads=tuple(map(bare, one.threads))) for one in explained))


def of_stuck_tree(
    tree: Tree,
    journal: Journal,
    verdict: Proof | Obstacle,
    started: float,
    *,
    last: bool = True,
    may_stop: bool = True,
    variables: bool = False,
    paused: int = 0,
) -> Evidence:
    """`last` says that the tree will be killed afterwards.

    Only a process whose agent is in the journal gets a signal. A running thread's native stack needs a stop, and
    without `may_stop` the program cannot tell that it was looked at. The thread `paused` has left its wait to wait
    for this look.
    """
    is_still = isinstance(verdict, Proof) and not verdict.running
    if isinstance(verdict, Proof) and is_still:
        sample, activities = verdict.sample, {state.tid: Activity.IDLE for state in verdict.sample.threads()}
    else:
        sample, activities = activity.observe(tree)
    journal.catch_up()
    descriptors = Descriptors(sample, tree.inherited, forgiving=True)
    kernel = kernel_waits.read(sample, descriptors)
    if paused in activities:
        kernel.pop(paused, None)
        activities[paused] = Activity.IDLE
    native, unseen = NativeStacks(), {*tree.ignored, paused}
    native.read_sleepers(sample, unseen)
    native_records = records.read(sample)
    python = PythonThreads(journal, sample.processes, variables=variables)
    heeded = {tid: wait for tid, wait in kernel.items() if tid not in tree.ignored or wait.gil_holder}
    python.gather(_stuck_gils(sample, heeded, activities), proven=is_still, last=last, gently=not may_stop)
    places = {pid: (one.parent, procfs.text(one, "cmdline")[:500]) for pid, (one, *_) in sample.processes.items()}
    kernel |= kernel_waits.of_tasks(journal, descriptors)
    if may_stop:
        native.stop_for_the_rest(sample, unseen)
    assembly = Assembly(journal, descriptors, places, python, native, started, kernel, activities, set(tree.ignored))
    evidence = recorded.add(assembly.evidence(), native_records, started)
    if isinstance(verdict, Proof):
        return replace(evidence, proven=True, assumptions=verdict.assumptions)
    return replace(evidence, obstacle=verdict)


def without_proc(
    places: dict[int, tuple[int, str]],
    journal: Journal,
    reason: str,
    started: float,
    *,
    last: bool = True,
    variables: bool = False,
) -> Evidence:
    """`places` gives each process's parent and command."""
    sample = procfs.Sample(dict.fromkeys(places, ()))
    python = PythonThreads(journal, sample.processes, variables=variables)
    python.gather((), proven=False, last=last)
    none = Descriptors(sample, ())
    evidence = Assembly(journal, none, places, python, NativeStacks(), started, {}, {}, set()).evidence()
    return replace(evidence, obstacle=Obstacle(f"{reason}, so only the deadline and the agent's stacks were used"))


def of_crash(pid: int, signal: int, command: str, journal: Journal, stderr: str) -> Evidence:
    """A program that enables faulthandler itself, as pytest does, sends the stacks to its standard error."""
    stacks, current = faults.parse(faults.read(journal.folder, pid) or stderr)
    known = {ident: (tid, name) for tid, (ident, name) in journal.of(pid).threads.items()}
    threads = [
        Thread(tid, name, stack, main=tid == pid)
        for ident, stack in sorted(stacks.items(), key=lambda item: item[0] != current)
        for tid, name in [known.get(ident, (0, f"thread {ident:#x}" if ident else "the crashing thread"))]
    ]
    crash = crashes.read(journal.folder, pid)
    if crash and crash.signal == signal:
        if current is None:  # it has no Python frames
            name = journal.of(pid).threads.get(crash.tid, (0, f"native thread {crash.tid}"))[1]
            threads.insert(0, Thread(crash.tid, name, main=crash.tid == pid))
        threads[0] = replace(threads[0], tid=crash.tid, native_frames=crash.frames)
    return Evidence((Process(pid, journal.of(pid).parent, command, tuple(threads)),))


def _stuck_gils(
    sample: procfs.Sample, kernel: Mapping[int, kernel_waits.KernelWait], activities: Mapping[int, Activity]
) -> set[int]:
    """The processes in which threads wait for the GIL while none is at work."""
    return {
        pid
        for pid, states in sample.processes.items()
        if any(state.tid in kernel and kernel[state.tid].gil_holder for state in states)
        and all(activities[state.tid] is not Activity.SPINNING for state in states)
        and all(state.tid not in kernel or not kernel[state.tid].wait.timed for state in states)
    }
