"""Turn the agents' records into evidence."""

from __future__ import annotations

import os
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...agent.wire.records import Raised, ThreadFacts
from ...agent.wire.snapshot import InterruptionFacts, LiveThread, LockFacts, PoolFacts, TaskFacts, WaitFacts
from ...model.evidence import (
    EndedProcess,
    Failure,
    Fate,
    HeldLock,
    Interruption,
    InterruptionKind,
    Party,
    Pool,
    Stack,
    Taker,
    Task,
    Wait,
    WaitKind,
)
from ..journal import ProcessLog
from . import frames


@dataclass(frozen=True)
class PythonThread:
    """As any source has it: an agent, py-spy or faulthandler."""

    ident: int
    tid: int
    name: str
    frames: Stack
    native_frames: Stack = ()  # those below the innermost Python frame
    record: LiveThread | None = None  # the agent's, if it answered


def signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"


def party(facts: ThreadFacts, started: float) -> Party:
    return Party(
        pid=facts.pid,
        tid=facts.tid,
        name=facts.name,
        fate=Fate(facts.fate),
        starter=facts.starter,
        started_at=frames.stack(facts.started_at),
        ended_after=facts.ended_at - started if facts.ended_at else None,
        ending=facts.error.partition("\n")[0],
        last_frames=frames.stack(facts.last_stack),
        lost_in=facts.lost_in,
        left_work=facts.left_work,
        job=facts.job,
    )


def wait(facts: WaitFacts, tids: Mapping[int, int], started: float) -> Wait:
    """`tids` gives the thread ids by ident."""
    hold = facts.hold
    return Wait(
        kind=WaitKind(facts.kind),
        name=facts.name,
        detail=facts.detail,
        timed=facts.timed,
        holder=replace(party(hold.holder, started), task=hold.task) if hold else None,
        taken_at=frames.frame(*hold.taken_at) if hold and hold.taken_at else None,
        scoped=hold.scoped if hold else facts.kind == WaitKind.IMPORT,
        threads=tuple(tids[ident] for ident in facts.idents if ident in tids),
        processes=tuple(facts.children),
        gone=tuple(party(gone, started) for gone in facts.signallers.gone),
        able=tuple(tids[ident] for ident in facts.signallers.able if ident in tids),
        owed_by=tuple(tids[ident] for ident in facts.signallers.owing if ident in tids),
        repeats=facts.repeats,
        pool=_pool(facts.pool, tids) if facts.pool else None,
        interruption=_interruption(facts.interruption) if facts.interruption else None,
        strangers=tuple(facts.strangers),
        signalled_further_up=frames.frame(*facts.signalled_further_up) if facts.signalled_further_up else None,
        tasks=_tasks(facts.tasks, tids, started),
        subject=facts.subject,
        out_of_reach=facts.out_of_reach,
        handed_on=facts.handed_on,
        incomplete=not facts.signallers.complete,
    )


def _tasks(tasks: Sequence[TaskFacts], tids: Mapping[int, int], started: float) -> tuple[Task, ...]:
    places, found = {task.id: place for place, task in enumerate(tasks)}, []
    for task in tasks:
        stack, awaited = frames.with_variables(task.stack, task.variables), wait(task.wait, tids, started)
        needed = [awaited.holder.tid] if awaited.holder else awaited.threads
        needs = places.get(needed[0]) if len(needed) == 1 else None
        found.append(Task(task.name, stack, "", needs, task.id, awaited, task.alike, task.looping))
    return tuple(found)


def _pool(facts: PoolFacts, tids: Mapping[int, int]) -> Pool:
    takers = (
        Taker(tids[ident], site and frames.frame(*site), name) for ident, site, name in facts.takers if ident in tids
    )
    return Pool(facts.name, facts.size, tuple(takers), facts.executor, facts.queued_job)


def _interruption(facts: InterruptionFacts) -> Interruption:
    return Interruption(InterruptionKind(facts.kind), facts.by, frames.stack(facts.stack), facts.needed)


def held_lock(lock: LockFacts, started: float) -> HeldLock:
    holder = replace(party(lock.holder, started), task=lock.task)
    return HeldLock(lock.name, holder, frames.frame(*lock.taken_at), lock.subject)


def failure(raised: Raised) -> Failure:
    return Failure(raised.pid, raised.thread, raised.summary, frames.stack(raised.stack), raised.outcome, raised.kind)


def ended_process(pid: int, log: ProcessLog, status: int | None, started: float) -> EndedProcess:
    code = os.waitstatus_to_exitcode(status) if status is not None else 0
    exception, origin = log.last_exception, log.order or log.origin
    sent = log.signals.get(-code)
    ending = f"killed by {signal_name(-code)}" if code < 0 else f"exit status {code}" if code else ""
    who = Party(
        pid=pid,
        tid=0,
        name=f"process {pid}",
        fate=Fate.ENDED,
        starter=origin.thread if origin else "",
        started_at=frames.stack(origin.stack if origin else ()),
        ended_after=log.reaped.time - started if log.reaped else None,
        ending=exception.summary.partition("\n")[0] if exception else ending,
        last_frames=frames.stack(exception.stack if exception else ()),
        killed=code < 0 and not exception,
        signal=int(signal.SIGINT) if exception and exception.kind == "KeyboardInterrupt" else max(-code, 0),
        stopper="" if sent is None else "itself" if sent.pid == pid else f"{sent.thread} of process {sent.pid}",
        stopped_at=frames.stack(sent.stack if sent else ()),
    )
    return EndedProcess(who, log.order.pid if log.order else log.parent, log.worker, log.name)
