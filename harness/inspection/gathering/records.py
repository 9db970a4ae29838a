"""Turn the agents' records into evidence."""

from __future__ import annotations

import os
import signal
from collections.abc import Mapping

from ...model.evidence import EndedProcess, Failure, Fate, HeldLock, Party, Task, Wait, WaitKind
from ..journal import ProcessLog, Record
from . import frames


def signal_name(number: int) -> str:
    return signal.Signals(number).name if number in set(signal.Signals) else f"signal {number}"


def party(record: Record, started: float, fate: Fate | None = None) -> Party:
    return Party(
        pid=record["pid"],
        tid=record["tid"],
        name=record["name"],
        fate=fate or Fate(record.get("fate", "alive")),
        starter=record.get("starter", ""),
        started_at=frames.stack(record.get("started_at", ())),
        ended_after=record["ended_at"] - started if record.get("ended_at") else None,
        ending=record.get("error", "").partition("\n")[0],
        last_frames=frames.stack(record.get("last_stack", ())),
        lost_in=record.get("lost_in", 0),
        left_work=record.get("left_work", False),
    )


def wait(record: Record, tids: Mapping[int, int], started: float) -> Wait:
    """`tids` gives the thread ids by ident."""
    further_up = record.get("signalled_further_up")
    return Wait(
        kind=WaitKind(record["kind"]),
        name=record["name"],
        detail=record.get("detail", ""),
        timed=record.get("timed", False),
        holder=party(record["holder"], started) if "holder" in record else None,
        taken_at=frames.frame(*record["taken_at"]) if "taken_at" in record else None,
        scoped=record.get("scoped", False),
        threads=tuple(tids[ident] for ident in record.get("idents", ()) if ident in tids),
        processes=(record["child"],) if "child" in record else (),
        gone=tuple(party(gone, started) for gone in record.get("gone", ())),
        able=tuple(tids[ident] for ident in record.get("able", ()) if ident in tids),
        strangers=tuple(record.get("strangers", ())),
        signalled_further_up=frames.frame(*further_up) if further_up else None,
        tasks=tuple(
            Task(t["name"], frames.stack(t["stack"]), t["awaits"], t["needs"]) for t in record.get("tasks", ())
        ),
    )


def held_lock(record: Record, started: float) -> HeldLock:
    return HeldLock(record["name"], party(record["holder"], started), frames.frame(*record["taken_at"]))


def failure(record: Record) -> Failure:
    stack = frames.stack(record["stack"])
    return Failure(record["pid"], record["thread"], record["summary"], stack, record["outcome"], record.get("kind", ""))


def ended_process(pid: int, log: ProcessLog, status: int | None, started: float) -> EndedProcess:
    code = os.waitstatus_to_exitcode(status) if status is not None else 0
    exception = log.last_exception or {}
    ending = f"killed by {signal_name(-code)}" if code < 0 else f"exit status {code}" if code else ""
    origin = log.origin or {}
    who = Party(
        pid=pid,
        tid=0,
        name=f"process {pid}",
        fate=Fate.ENDED,
        starter=origin.get("thread", ""),
        started_at=frames.stack(origin.get("stack", ())),
        ended_after=log.reaped["time"] - started if log.reaped else None,
        ending=exception.get("summary", "").partition("\n")[0] or ending,
        last_frames=frames.stack(exception.get("stack", ())),
        killed=code < 0 and not exception,
    )
    return EndedProcess(who, log.parent, log.worker, log.name)
