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
    Thread,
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
    record: LiveThread | None = None  # the agent's, if it answered

    @property
    def tasks(self) -> Sequence[TaskFacts]:
        return self.record.wait.tasks if self.record and self.record.wait else ()


def python_thread(record: LiveThread) -> PythonThread:
    stack = frames.with_variables(record.stack, record.variables)
    return PythonThread(record.ident, record.facts.tid, record.facts.name, stack, record=record)


def add_to_thread(thread: Thread, record: LiveThread) -> Thread:
    """Add what only the agent knows."""
    return replace(
        thread,
        main=thread.main if record.main is None else record.main,
        daemon=record.daemon,
        may_read=record.may_read,
        may_unlock=record.may_unlock,
        starter=record.facts.starter,
        started_at=frames.stack(record.facts.started_at),
        running_task=record.running_task,
    )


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

    def known(idents: Sequence[int]) -> tuple[int, ...]:
        return tuple(tids[ident] for ident in idents if ident in tids)

    return Wait(
        kind=WaitKind(facts.kind),
        name=facts.name,
        detail=facts.detail,
        timed=facts.timed,
        holder=replace(party(hold.holder, started), task=hold.task) if hold else None,
        taken_at=frames.frame(*hold.taken_at) if hold and hold.taken_at else None,
        scoped=hold.scoped if hold else facts.kind == WaitKind.IMPORT,
        threads=known(facts.idents),
        processes=tuple(facts.children),
        gone=tuple(party(gone, started) for gone in facts.signallers.gone),
        able=known(facts.signallers.able),
        owed_by=known(facts.signallers.owing),
        repeats=facts.repeats,
        pool=_pool(facts.pool, tids) if facts.pool else None,
        interruption=_interruption(facts.interruption) if facts.interruption else None,
        strangers=tuple(facts.strangers),
        signalled_further_up=frames.frame(*facts.signalled_further_up) if facts.signalled_further_up else None,
        tasks=_tasks(facts.tasks, tids, started),
        subject=facts.subject,
        out_of_reach=facts.out_of_reach,
        handed_on=facts.handed_on,
        polled=facts.polled,
        fed=facts.fed,
        only_pauses=facts.only_pauses,
        uses_channels=facts.uses_channels,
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
    who = Party(pid, 0, f"process {pid}", Fate.ENDED, ended_after=log.reaped.time - started if log.reaped else None)
    if origin := log.order or log.origin:
        who = replace(who, starter=origin.thread, started_at=frames.stack(origin.stack))
    if code < 0:
        who = replace(who, ending=f"killed by {signal_name(-code)}", killed=True, signal=-code)
    elif code:
        who = replace(who, ending=f"exit status {code}")
    if error := log.last_exception:
        who = replace(who, ending=error.summary.partition("\n")[0], last_frames=frames.stack(error.stack), killed=False)
        if error.kind == "KeyboardInterrupt":
            who = replace(who, signal=int(signal.SIGINT))
    if sent := log.signals.get(-code):
        stopper = "itself" if sent.pid == pid else f"{sent.thread} of process {sent.pid}"
        who = replace(who, stopper=stopper, stopped_at=frames.stack(sent.stack))
    return EndedProcess(who, log.order.pid if log.order else log.parent, log.worker, log.name)
