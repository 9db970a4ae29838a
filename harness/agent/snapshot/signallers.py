"""Who could end a wait that has no holder: live threads, those that are gone, and the jobs of pools."""

from __future__ import annotations

import linecache
from collections import Counter

from ..frames import stacks
from ..hooks import jobs, processes, threads
from ..originals import Real
from ..wire.snapshot import Signallers
from . import ahead, pools, reach, waits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Mapping, Sequence

    from ..hooks.tasks import EndedTask
    from ..wire.records import ThreadFacts

_MOST_BYSTANDERS = 8
_MOST_FOLLOWED = 24
_METHODS = {method for methods in waits.SIGNALS.values() for method in methods}


class _Task(threads.Job):
    def __init__(self, ident: int, frames: list[FrameType]) -> None:
        super().__init__()
        self.ident = ident
        self.codes = [(frame.f_code, str(frame.f_globals.get("__name__"))) for frame in frames[-1:]]
        for frame in frames:
            self._name_variables(frame.f_code, frame.f_locals.items())


class Links:
    def __init__(
        self,
        frames: Mapping[int, list[FrameType]],
        blocked: Mapping[int, waits.BlockingCall | None],
        who: Callable[..., ThreadFacts],
        until: float,
        ended_tasks: Sequence[EndedTask] = (),
    ) -> None:
        """`frames` and `blocked` are by ident; a task's is negative. Nothing new is looked into after `until`."""
        self._frames, self._waits, self._who, self._until = frames, blocked, who, until
        self._ended_tasks = ended_tasks
        self._reaches: dict[int, reach.Reach] = {}
        self._aheads: dict[int, ahead.Ahead] = {}
        self._signals: dict[tuple[Any, ...], Signallers] = {}
        self._own = {ident: _own_frames(stack) for ident, stack in frames.items()}
        # Ordinary hangs have many idle threads that look alike, and only a few of them are worth the time.
        places = {ident: tuple(stacks.sites(own)) for ident, own in self._own.items()}
        alike = Counter(places.values())
        self._alive: list[threads.Record | _Task] = [
            *(r for ident, r in list(threads.by_ident.items()) if ident in frames and not r.ended_at),
            *(_Task(ident, stack) for ident, stack in frames.items() if ident < 0),
        ]
        self._alive.sort(key=lambda record: (not places[record.ident], alike[places[record.ident]]))

    def signallers(self, methods: tuple[str, ...], subjects: list[Any]) -> Signallers:
        """The threads whose code calls one of these methods on a subject: live ones, and gone ones not replaced."""

        def signals(job: threads.Job) -> bool:
            return self._signals_by(job, methods, subjects)

        def entry(record: threads.Job) -> list[Any]:
            return [code for code, module in record.codes if module != "threading"][:1]

        key = (methods, *map(id, subjects))
        if key not in self._signals:
            gone = [record for record in [*threads.lost, *reversed(threads.ended)] if signals(record)]
            failed = [job for job in reversed(jobs.failed) if job.pid == Real.getpid() and signals(job)]
            failed = [job for job in failed if not any(_signals_anyway(site, methods) for site in job.last_stack)]
            # A consumer's `finally` block does nothing for the items that it has not taken.
            failed += [task for task in self._ended_tasks if signals(task) and not _gave_back(task, methods)]
            alive = [
                record for record in self._alive[: None if gone or failed else _MOST_BYSTANDERS] if signals(record)
            ]
            alive = [record for record in alive if getattr(self._waits[record.ident], "kind", "") != "event_loop"]
            replaced = [entry(record) for record in alive]
            failed = [job for job in failed if not (getattr(job, "cancelled", False) and entry(job) in replaced)]
            gone = [record for record in gone if record.error or entry(record) not in replaced]
            others = [r.ident for r in self._alive[:_MOST_FOLLOWED] if not self._waits_on(r.ident, subjects)]
            self._signals[key] = Signallers(
                able=[record.ident for record in alive if not self._waits_on(record.ident, subjects)][
                    :_MOST_BYSTANDERS
                ],
                gone=[self._who(record, left_work=self._reaches[record.serial].has_queued_work()) for record in gone]
                + [job.facts() for job in failed],
                owing=[ident for ident in others if self._owes(ident, methods, subjects)],
            )
        return self._signals[key]

    def ended_with(self, lock: object) -> list[ThreadFacts]:
        """The ended tasks that have asked for this lock by hand, got it, and had no `finally` block to release it."""
        takers = [task for task in self._ended_tasks if self._signals_by(task, ("acquire", "release"), [lock])]
        takers = [task for task in takers if not any(site[2] == "acquire" for site in task.last_stack)]
        return [task.facts() for task in takers if not _gave_back(task, ("release",))]

    def queued_signaller(self, executor: pools.Executor, methods: tuple[str, ...], subjects: list[Any]) -> str:
        """The function of a job that would end the wait, and has no worker yet."""
        return next((name for name, job in executor.jobs() if self._signals_by(job, methods, subjects)), "")

    def strangers(self, subject: object) -> list[str]:
        """The workers that were given no way to reach this object."""
        reaches = {name: self._reach(job) for name, job in list(processes.workers.items())}
        return [
            name for name, found in reaches.items() if found and found.complete and id(subject) not in found.objects
        ]

    def _signals_by(self, job: threads.Job, methods: tuple[str, ...], subjects: list[Any]) -> bool:
        within = self._reach(job)
        return within is not None and any(within.calls(methods, subject) for subject in subjects)

    def _owes(self, ident: int, methods: tuple[str, ...], subjects: list[Any]) -> bool:
        if ident not in self._aheads and Real.monotonic() < self._until:
            wait = self._waits[ident]
            # One that waits for a lock or for room is in the middle of its work. Others may have done their part.
            working = wait is None or wait.kind in ("lock", "rlock", "queue_put")
            self._aheads[ident] = ahead.Ahead(self._own[ident], _METHODS, next_round=working)
        return ident in self._aheads and any(self._aheads[ident].call(methods, subject) for subject in subjects)

    def _waits_on(self, ident: int, subjects: list[Any]) -> bool:
        wait = self._waits[ident]
        return wait is not None and any(wait.subject is subject for subject in subjects)

    def _reach(self, job: threads.Job) -> reach.Reach | None:
        if job.serial not in self._reaches and Real.monotonic() < self._until:
            frames = self._own[job.ident] if isinstance(job, (threads.Record, _Task)) and job in self._alive else []
            # A script's top level mentions nearly everything.
            self._reaches[job.serial] = reach.Reach(job, [one for one in frames if one.f_code.co_name != "<module>"])
        return self._reaches.get(job.serial)


def _own_frames(stack: list[FrameType]) -> list[FrameType]:
    """The kit holds what it has given to other threads, and will do nothing more with that."""
    frames = waits.in_users_code(waits.below_the_runner(stack))
    return [frame for frame in frames if not str(frame.f_globals.get("__name__")).startswith("harness.kit.")]


def _gave_back(task: EndedTask, methods: tuple[str, ...]) -> bool:
    return methods == ("release",) and any(_signals_anyway(site, methods) for site in task.last_stack)


def _signals_anyway(site: stacks.Site, methods: tuple[str, ...]) -> bool:
    """An exception at this line passes through a `finally` block that calls one of the methods."""
    import ast

    try:
        tree = ast.parse("".join(linecache.getlines(site[0])))
    except (SyntaxError, ValueError):
        return False
    around = [n for n in ast.walk(tree) if isinstance(n, ast.Try) and n.finalbody]
    last = [line for n in around if n.lineno <= site[1] < n.finalbody[0].lineno for line in n.finalbody]
    return any(isinstance(n, ast.Attribute) and n.attr in methods for line in last for n in ast.walk(line))
