"""Causes and cycles, from constructed evidence."""

import random
from dataclasses import replace

import pytest

from harness.diagnosis.causes import diagnose
from harness.diagnosis.wait_graph import WaitGraph
from harness.model.evidence import Activity, Evidence, Fate, Frame, Party, Process, Task, Thread, Wait, WaitKind

HERE = (Frame("program.py", 1, "work"),)
SLEEP = Wait(WaitKind.SLEEP, timed=True)
ENDED = Party(1, 9, "worker", Fate.ENDED)
DIED = replace(ENDED, ending="ValueError")
LOST = replace(ENDED, fate=Fate.LOST)


def evidence(*waits, proven=True, **main):
    """One process, whose threads are numbered from 1."""
    threads = [Thread(tid, f"t{tid}", HERE, wait=wait, activity=Activity.IDLE) for tid, wait in enumerate(waits, 1)]
    threads[0] = replace(threads[0], main=True, **main)
    return Evidence((Process(1, 0, "program", tuple(threads)),), proven=proven)


def lock(holder, **facts):
    return Wait(WaitKind.LOCK, holder=Party(1, holder, f"t{holder}") if isinstance(holder, int) else holder, **facts)


def event(**facts):
    return Wait(WaitKind.EVENT, **facts)


def loop(*needs, timed=False):
    tasks = tuple(Task(f"task {index}", HERE, "a lock", needed) for index, needed in enumerate(needs))
    return Wait(WaitKind.EVENT_LOOP, tasks=tasks, timed=timed)


EXIT = Wait(WaitKind.EXIT, threads=(2,))
CASES = {
    "two locks": (evidence(lock(2), lock(1)), "lock_cycle"),
    "two locks beside a sleeper": (evidence(lock(2), lock(1), SLEEP, proven=False), "lock_cycle"),
    "a timeout breaks the cycle": (evidence(lock(2), lock(1, timed=True), proven=False), "unknown"),
    "a third thread releases": (evidence(lock(2, able=(3,)), lock(1), SLEEP, proven=False), "unknown"),
    "own lock": (evidence(lock(1, scoped=True)), "self_wait"),
    "parked on its own lock": (evidence(lock(1), SLEEP, proven=False), "unknown"),
    "holder lost": (evidence(lock(LOST)), "lock_held_at_fork"),
    "holder ended": (evidence(lock(ENDED)), "owner_exited"),
    "lock handed on": (evidence(lock(ENDED, able=(2,)), SLEEP, proven=False), "unknown"),
    "signaller lost": (evidence(event(gone=(LOST,))), "lost_at_fork"),
    "signaller died": (evidence(event(gone=(DIED,))), "worker_exited"),
    "signaller died, another works": (evidence(event(gone=(DIED,), able=(2,)), SLEEP, proven=False), "unknown"),
    "signaller finished": (evidence(event(gone=(ENDED,))), "never_signalled"),
    "only a bystander's signaller died": (evidence(event(), event(gone=(DIED,))), "never_signalled"),
    "nobody signals, unproven": (evidence(event(), SLEEP, proven=False), "unknown"),
    "the signaller may be in native code": (evidence(event(), Wait(WaitKind.NATIVE)), "unknown"),
    "exit waits for an idle thread": (evidence(EXIT, event(), exiting=True), "exit_blocked"),
    "exit waits for a slow thread": (evidence(EXIT, SLEEP, exiting=True, proven=False), "unknown"),
    "tasks in a cycle": (evidence(loop(None, 2, 1)), "lock_cycle"),
    "a timer may cancel a task": (evidence(loop(1, 0, timed=True), proven=False), "unknown"),
    "no evidence": (Evidence(), "unknown"),
}


@pytest.mark.parametrize("name", CASES)
def test_cause(name):
    facts, kind = CASES[name]
    assert diagnose(facts).kind == kind


def test_the_cycles_found_are_those_that_exist():
    for chance in map(random.Random, range(500)):
        tids = range(1, chance.randint(2, 12))
        holders = {tid: chance.choice(tids) for tid in tids if chance.random() < 0.8}
        expected = set()
        for start in tids:
            path = [start]
            while path[-1] in holders and holders[path[-1]] not in path:
                path.append(holders[path[-1]])
            if holders.get(path[-1]) == start:
                expected.add(frozenset(path))
        graph = WaitGraph(evidence(*(lock(holders[tid]) if tid in holders else SLEEP for tid in tids), proven=False))
        found = [[node.thread.tid for node in cycle] for cycle in graph.cycles(graph.nodes)]
        assert len(found) == len(expected) and set(map(frozenset, found)) == expected
        assert all([holders[tid] for tid in cycle] == [*cycle[1:], cycle[0]] for cycle in found)


def test_a_long_cycle_needs_no_recursion():
    cause = diagnose(evidence(*(lock(tid % 3000 + 1) for tid in range(1, 3001))))
    assert (cause.kind, len(cause.threads)) == ("lock_cycle", 3000)


def test_any_mix_of_waits_gets_a_cause():
    for chance in map(random.Random, range(1000)):
        waits = [
            Wait(
                chance.choice(list(WaitKind)),
                timed=chance.random() < 0.2,
                holder=chance.choice([None, None, None, DIED, LOST, Party(1, chance.randint(0, 5), "holder")]),
                threads=tuple(chance.sample(range(6), chance.randint(0, 2))),
                processes=tuple(chance.sample(range(3), chance.randint(0, 2))),
                gone=tuple(chance.sample([ENDED, DIED, LOST], chance.randint(0, 1))),
                able=(chance.randint(0, 5),),
            )
            for _ in range(3)
        ]
        mix = evidence(*chance.sample([*waits, None], 4), proven=chance.random() < 0.5, exiting=chance.random() < 0.2)
        assert diagnose(mix).summary
