"""Causes and cycles, from constructed evidence."""

import random
from dataclasses import replace

import pytest

from harness.diagnosis.causes import diagnose
from harness.diagnosis.wait_graph import ON_WORKER_PROCESSES, WaitGraph
from harness.model.evidence import (
    Activity,
    Evidence,
    Fate,
    Frame,
    Interruption,
    InterruptionKind,
    Party,
    Pool,
    Process,
    Taker,
    Task,
    Thread,
    Wait,
    WaitKind,
)
from harness.model.results import CauseKind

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


def unanswered(facts):
    return replace(facts, processes=(replace(facts.processes[0], incomplete=True),))


def lock(holder, **facts):
    return Wait(WaitKind.LOCK, holder=Party(1, holder, f"t{holder}") if isinstance(holder, int) else holder, **facts)


def event(**facts):
    return Wait(WaitKind.EVENT, **facts)


def loop(*waits, main=-1):
    """Its tasks are numbered from -1."""
    tasks = tuple(Task(f"task {n}", HERE, id=-n, wait=wait, looping=wait is SLEEP) for n, wait in enumerate(waits, 1))
    return Wait(WaitKind.EVENT_LOOP, tasks=tasks, threads=(main,), timed=SLEEP in waits)


def joins(*ids):
    return Wait(WaitKind.TASKS, threads=ids)


def slot(*takers, **facts):
    return Wait(WaitKind.SEMAPHORE, threads=takers, pool=Pool(takers=tuple(Taker(t, HERE[0]) for t in takers)), **facts)


def consumer(**facts):
    return Wait(WaitKind.QUEUE_GET, repeats=True, **facts)


def in_handler(needed):
    return event(interruption=Interruption(InterruptionKind.SIGNAL_HANDLER, "stop", HERE, needed))


EXIT = Wait(WaitKind.EXIT, threads=(2,))
OWN_PIPE = Wait(WaitKind.PIPE_READ, processes=(1,), peers=(1,), channels=(7,))
ASKING, SERVING = replace(OWN_PIPE, peers=(2,)), replace(OWN_PIPE, channels=(8,))
FULL_PIPE = Wait(WaitKind.PIPE_WRITE, processes=(1,))
# The evidence, the kind of its cause, and the threads that the cause involves.
CASES = {
    "two locks": (evidence(lock(2), lock(1)), "lock_cycle", (1, 2)),
    "two locks beside a sleeper": (evidence(lock(2), lock(1), SLEEP, proven=False), "lock_cycle", (1, 2)),
    "a cycle behind the main thread": (evidence(lock(2), lock(3), lock(2)), "lock_cycle", (2, 3)),
    "a cycle beside the main thread": (evidence(SLEEP, lock(3), lock(2), proven=False), "lock_cycle", (2, 3)),
    "a member of the cycle ran": (evidence(lock(2), lock(1), proven=False, activity=Activity.POLLING), "unknown", (2,)),
    "a member of the cycle was not observed": (
        evidence(lock(2), lock(1), proven=False, activity=Activity.UNKNOWN),
        "lock_cycle",
        (1, 2),
    ),
    "a waiter for the GIL wakes, and is still blocked": (
        evidence(replace(lock(2), kind=WaitKind.GIL), lock(1), proven=False, activity=Activity.POLLING),
        "lock_cycle",
        (1, 2),
    ),
    "a timeout breaks the cycle": (evidence(lock(2), lock(1, timed=True), proven=False), "unknown", (2,)),
    "a third thread releases": (evidence(lock(2, able=(3,)), lock(1), SLEEP, proven=False), "unknown", (2,)),
    "own lock": (evidence(lock(1, scoped=True)), "self_wait", (1,)),
    "parked on its own lock": (evidence(lock(1), SLEEP, proven=False), "unknown", (1,)),
    "own signal": (evidence(event(signalled_further_up=HERE[0])), "self_wait", (1,)),
    "own signal, unproven": (evidence(event(signalled_further_up=HERE[0]), proven=False), "unknown", (1,)),
    "both ends read": (evidence(ASKING, SERVING), "peer_wait", (1, 2)),
    "both ends read, and another may yet send": (evidence(ASKING, SERVING, SLEEP, proven=False), "unknown", (1,)),
    "both read the same pipe": (evidence(ASKING, OWN_PIPE), "never_signalled", (1,)),
    "a loop's wake-up pipe": (evidence(replace(OWN_PIPE, channels=(7, 8))), "never_signalled", (1,)),
    "own pipe": (evidence(OWN_PIPE), "self_wait", (1,)),
    "own pipe, unproven": (evidence(OWN_PIPE, proven=False), "unknown", (1,)),
    "holder lost": (evidence(lock(LOST)), "lock_held_at_fork", (1,)),
    "holder ended": (evidence(lock(ENDED)), "owner_exited", (1,)),
    "a bystander's holder ended": (evidence(event(), lock(ENDED)), "owner_exited", (2,)),
    "lock handed on": (evidence(lock(ENDED, able=(2,)), SLEEP, proven=False), "unknown", (1,)),
    "signaller lost": (evidence(event(gone=(LOST,))), "lost_at_fork", (1,)),
    "a bystander's signaller lost": (evidence(event(), event(gone=(LOST,))), "lost_at_fork", (2,)),
    "the same, unproven": (evidence(event(), event(gone=(LOST,)), proven=False), "unknown", (1,)),
    "signaller died": (evidence(event(gone=(DIED,))), "worker_exited", (1,)),
    "signaller died, another works": (evidence(event(gone=(DIED,), able=(2,)), SLEEP, proven=False), "unknown", (1,)),
    "signaller finished": (evidence(event(gone=(ENDED,))), "never_signalled", (1,)),
    "only a bystander's signaller died": (evidence(event(), event(gone=(DIED,))), "never_signalled", (1,)),
    "nobody signals, unproven": (evidence(event(), SLEEP, proven=False), "unknown", (1,)),
    "nothing that runs leads to it": (evidence(event(out_of_reach=True), SLEEP, proven=False), "never_signalled", (1,)),
    "it has run while it seemed to wait": (
        evidence(event(out_of_reach=True), proven=False, activity=Activity.POLLING),
        "unknown",
        (1,),
    ),
    "not all the code was looked at": (evidence(event(incomplete=True)), "unknown", (1,)),
    "the agent has not answered": (unanswered(evidence(OWN_PIPE)), "unknown", (1,)),
    "a cycle needs no agent": (unanswered(evidence(lock(2), lock(1))), "lock_cycle", (1, 2)),
    "an epoll on its own socket": (evidence(replace(OWN_PIPE, multiplexed=True)), "never_signalled", (1,)),
    "the signaller may be in native code": (evidence(event(), Wait(WaitKind.NATIVE)), "unknown", (1,)),
    "the pipe's reader is blocked": (evidence(FULL_PIPE, event()), "pipe_full", (1, 2)),
    "the pipe's reader is slow": (evidence(FULL_PIPE, SLEEP, proven=False), "unknown", (1,)),
    "exit waits for an idle thread": (evidence(EXIT, event(), exiting=True), "exit_blocked", (2,)),
    "exit waits for a slow thread": (evidence(EXIT, SLEEP, exiting=True, proven=False), "unknown", (2,)),
    "tasks in a cycle": (evidence(loop(joins(-2, -3), lock(-3), lock(-2))), "lock_cycle", (-2, -3)),
    "tasks in a cycle beside a keep-alive": (
        evidence(loop(lock(-2), lock(-1), SLEEP), proven=False),
        "lock_cycle",
        (-1, -2),
    ),
    "a task and a thread in a cycle": (
        evidence(loop(Wait(WaitKind.FUTURE, threads=(2,))), lock(1)),
        "lock_cycle",
        (-1,),
    ),
    "a keep-alive is not blamed": (
        evidence(loop(joins(-2, -3), SLEEP, Wait(WaitKind.EVENT))),
        "never_signalled",
        (-3,),
    ),
    "a timer may cancel a task": (evidence(loop(lock(-2), lock(-1, timed=True)), proven=False), "unknown", (-2,)),
    "two events": (evidence(event(owed_by=(2,)), event(owed_by=(1,))), "lock_cycle", (1, 2)),
    "two events, and a third thread on its way": (
        evidence(event(owed_by=(2, 3)), event(owed_by=(1,)), SLEEP, proven=False),
        "unknown",
        (2,),
    ),
    "bystanders wait for each other's events": (
        evidence(event(), event(owed_by=(3,)), event(owed_by=(2,))),
        "never_signalled",
        (1,),
    ),
    "the signaller's signaller died": (evidence(event(owed_by=(2,)), event(gone=(DIED,))), "worker_exited", (2,)),
    "the signaller is never signalled": (evidence(event(owed_by=(2,)), event()), "never_signalled", (2,)),
    "a consumer gave no answer": (evidence(event(owed_by=(2,)), consumer(owed_by=(1,))), "never_signalled", (1,)),
    "the sentinel comes after the join": (
        evidence(Wait(WaitKind.THREAD, threads=(2,)), consumer(owed_by=(1,))),
        "lock_cycle",
        (1, 2),
    ),
    "nobody signals, and a server listens": (evidence(event(), Wait(WaitKind.SYSTEM_CALL)), "never_signalled", (1,)),
    "a leaked slot": (evidence(slot()), "pool_exhausted", (1,)),
    "each taker wants a second slot": (evidence(slot(1, 2), slot(1, 2)), "pool_exhausted", (1, 2)),
    "a slot's taker is slow": (evidence(slot(2), SLEEP, proven=False), "unknown", (2,)),
    "a slot's taker needs the waiter's lock": (evidence(slot(2), lock(1)), "lock_cycle", (1, 2)),
    "a handler waits for the code beneath": (evidence(in_handler(True)), "self_wait", (1,)),
    "a handler waits for something else": (evidence(in_handler(False)), "never_signalled", (1,)),
    "no evidence": (Evidence(), "unknown", ()),
}


@pytest.mark.parametrize("name", CASES)
def test_cause(name):
    facts, kind, threads = CASES[name]
    cause = diagnose(facts)
    assert (cause.kind, cause.tasks or cause.threads) == (kind, threads)


def test_a_summary_uses_the_programs_own_names():
    summary = diagnose(evidence(lock(2, name="accounts"), lock(1, name="audit_log"))).summary
    assert [name for name in ("t1", "t2", "accounts", "audit_log") if name not in summary] == []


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


def is_supported(cause, facts):
    """Whether the evidence holds the least that a cause of this kind must rest on."""
    threads = [facts.processes[0].threads[tid - 1] for tid in cause.threads]
    waits = [thread.wait for thread in threads]
    match cause.kind:
        case "lock_held_at_fork":
            return waits[0].holder == LOST
        case "owner_exited":
            return waits[0].holder == DIED
        case "lock_cycle" | "self_wait":
            may_end = any(wait.timed and wait.kind is not WaitKind.EVENT_LOOP for wait in waits)
            return (len(waits) == 1) == (cause.kind == "self_wait") and not may_end
        case "lost_at_fork":
            return LOST in waits[0].gone
        case "worker_exited":
            return DIED in waits[0].gone
        case "pipe_full":
            return (waits[0].kind, waits[0].timed) == (WaitKind.PIPE_WRITE, False)
        case "exit_blocked":
            return facts.processes[0].threads[0].exiting
        case "never_signalled":
            return facts.proven or waits[0].kind in (WaitKind.PIPE_READ, *ON_WORKER_PROCESSES)
    return cause.kind == "unknown"


def test_any_mix_of_waits_gets_a_cause_that_the_evidence_supports():
    seen = set()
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
        waits.append(chance.choice([None, event()]))
        mix = evidence(*chance.sample(waits, 4), proven=chance.random() < 0.5, exiting=chance.random() < 0.2)
        cause = diagnose(mix)
        assert is_supported(cause, mix), (cause, mix)
        seen.add(cause.kind)
    assert seen >= set(CauseKind) - {"pool_exhausted", "peer_wait"}
