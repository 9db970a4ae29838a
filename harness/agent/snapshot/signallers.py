"""Who could end a wait that has no holder: live threads, those that are gone, and the jobs of pools."""

from __future__ import annotations

from collections import Counter

from ..cpython import expressions, frame_memory, origins
from ..cpython.expressions import outline
from ..hooks import jobs, processes, threads
from ..originals import Real
from ..wire.snapshot import Signallers
from . import reach, waits
from .fields import Field

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Mapping, Sequence

    from ..hooks.tasks import EndedTask
    from ..wire.records import ThreadFacts

_MOST_BYSTANDERS = 8
_MOST_FOLLOWED = 24
_MOST_STEPS = 1_000_000  # for all of a snapshot's questions together
_STEPS_TO_ASK = 5  # what it costs to ask about code that has been explored before


class _Task(threads.Job):
    def __init__(self, ident: int, frames: list[FrameType]) -> None:
        super().__init__()
        self.ident = ident
        self.codes = [(frame.f_code, str(frame.f_globals.get("__name__"))) for frame in frames[-1:]]
        for frame in frames:
            self._name_variables(frame.f_code, frame_memory.variables(frame).items())


class Search:
    """The questions of one snapshot, which share their answers and a limit on the work."""

    def __init__(
        self,
        frames: Mapping[int, list[FrameType]],
        blocked: Mapping[int, waits.BlockingCall | None],
        who: Callable[..., ThreadFacts],
        ended_tasks: Sequence[EndedTask] = (),
    ) -> None:
        """`frames` and `blocked` are by ident; a task's is negative."""
        self._waits, self._who, self._ended_tasks = blocked, who, ended_tasks
        self._steps_left = _MOST_STEPS
        self._missed = False  # some of the code that the present question is about was not explored
        self._reaches: dict[int, reach.Reach] = {}
        self._aheads: dict[int, reach.Reach] = {}
        self._signals: dict[tuple[Any, ...], Signallers] = {}
        self.of_the_dead: set[int] = set()  # the ids of the code and the objects that dead signallers could get at
        self._own = {ident: waits.own_frames(stack) for ident, stack in frames.items()}
        # Ordinary hangs have many idle threads that look alike, and only a few of them are worth the time.
        places = {ident: tuple((id(one.f_code), one.f_lasti) for one in own) for ident, own in self._own.items()}
        alike = Counter(places.values())
        # A native thread that calls back has no record, or that of an ended thread whose ident it has got.
        known = {ident: r for ident, r in list(threads.by_ident.items()) if ident in frames and not r.ended_at}
        self._alive: list[threads.Record | _Task] = [
            *known.values(),
            *(_Task(ident, stack) for ident, stack in frames.items() if ident < 0 or (stack and ident not in known)),
        ]
        self._alive.sort(key=lambda record: (not places[record.ident], alike[places[record.ident]]))
        self._idents = {record.serial: record.ident for record in self._alive}

    def signallers(self, methods: tuple[str, ...], subjects: list[Any]) -> Signallers:
        """The threads whose code calls one of these methods on a subject: live ones, and gone ones not replaced."""
        key = (methods, *(one.key if type(one) is Field else id(one) for one in subjects))
        if key not in self._signals:
            self._signals[key] = self._find(methods, subjects)
        return self._signals[key]

    def _find(self, methods: tuple[str, ...], subjects: list[Any]) -> Signallers:
        self._missed = False
        gone = [one for one in [*threads.lost, *reversed(threads.ended)] if self.signals(one, methods, subjects)]
        failed = self._failed(methods, subjects)
        for dead in [self._reaches[one.serial] for one in [*gone, *failed] if one.error]:
            self.of_the_dead.update(dead.objects, map(id, dead.codes))
        alive = self._able(methods, subjects, None if gone or failed else _MOST_BYSTANDERS)
        able = [record.ident for record in alive if not self._waits_on(record.ident, subjects)]
        others = [r.ident for r in self._alive[:_MOST_FOLLOWED] if not self._waits_on(r.ident, subjects)]
        return Signallers(
            able=sorted(able, key=self._is_blocked)[:_MOST_BYSTANDERS],
            gone=self._not_replaced(gone, failed, alive),
            owing=[ident for ident in others if self._owes(ident, methods, subjects)],
            complete=not self._missed,
        )

    def _not_replaced(
        self, gone: list[threads.Record], failed: list[jobs.FailedJob], alive: Sequence[threads.Job]
    ) -> list[ThreadFacts]:
        """One that has ended well, or was cancelled, is not missed if a live one runs the same function."""
        running = [_entry(record) for record in alive]
        gone = [record for record in gone if record.error or _entry(record) not in running]
        failed = [job for job in failed if not (getattr(job, "cancelled", False) and _entry(job) in running)]
        found = [self._who(record, left_work=self._reaches[record.serial].has_queued_work()) for record in gone]
        return found + [job.facts() for job in failed]

    def _failed(self, methods: tuple[str, ...], subjects: list[Any]) -> list[jobs.FailedJob]:
        """The jobs and tasks that have raised before they gave the signal."""
        failed = [job for job in reversed(jobs.failed) if job.pid == Real.getpid() and not _cleaned_up(job, methods)]
        # A consumer's `finally` block does nothing for the items that it has not taken.
        failed += [task for task in self._ended_tasks if methods != ("release",) or not _cleaned_up(task, methods)]
        return [job for job in failed if self.signals(job, methods, subjects)]

    def _able(self, methods: tuple[str, ...], subjects: list[Any], most: int | None) -> list[threads.Record | _Task]:
        found = []
        for record in self._alive[:most]:
            if self._steps_left <= 0:
                self._missed = True
                break
            is_a_loop = getattr(self._waits[record.ident], "kind", "") == "event_loop"
            if not is_a_loop and self.signals(record, methods, subjects):
                found.append(record)
        return found

    def ended_with(self, lock: object) -> list[ThreadFacts]:
        """The ended tasks that have asked for this lock by hand, got it, and had no `finally` block to release it."""
        takers = [task for task in self._ended_tasks if self.signals(task, ("acquire", "release"), [lock])]
        return [task.facts() for task in takers if not _was_acquiring(task) and not _cleaned_up(task, ("release",))]

    def strangers(self, subject: object) -> list[str]:
        """The names that only such workers have as were given no way to reach this object."""
        reaches = [(name, self.reach(job)) for name, job in list(processes.workers)]
        related = {name for name, found in reaches if found is None or found.has(subject) or not found.complete}
        return sorted({name for name, _ in reaches} - related)

    def signals(self, job: threads.Job, methods: tuple[str, ...], subjects: list[Any]) -> bool:
        within = self.reach(job)
        if within is not None and any(within.may_call(methods, subject) for subject in subjects):
            return True
        self._missed = self._missed or within is None or (bool(job.error) and not within.complete)
        return False

    def _owes(self, ident: int, methods: tuple[str, ...], subjects: list[Any]) -> bool:
        if ident not in self._aheads:
            wait = self._waits[ident]
            # One that waits for a lock or for room is in the middle of its work. Others may have done their part.
            working = wait is None or wait.kind in ("lock", "rlock", "queue_put")
            self._aheads[ident] = reach.ahead_of(self._own[ident], next_round=working)
        return any(self._aheads[ident].sure_call(methods, subject) for subject in subjects)

    def _is_blocked(self, ident: int) -> bool:
        wait = self._waits[ident]
        return wait is not None and not wait.timed

    def _waits_on(self, ident: int, subjects: list[Any]) -> bool:
        wait = self._waits[ident]
        return wait is not None and any(wait.subject is subject for subject in subjects)

    def reach(self, job: threads.Job) -> reach.Reach | None:
        """None once too much has been explored."""
        self._steps_left -= _STEPS_TO_ASK
        if job.serial not in self._reaches and self._steps_left > 0:
            frames = self._own[self._idents[job.serial]] if job.serial in self._idents else []
            # A script's top level mentions nearly everything.
            found = reach.Reach.of_job(job, [one for one in frames if one.f_code.co_name != "<module>"])
            found.explore()
            self._reaches[job.serial] = found
            self._steps_left -= found.steps
        return self._reaches.get(job.serial)


def _entry(job: threads.Job) -> list[Any]:
    return [code for code, module in job.codes if module != "threading"][:1]


def _was_acquiring(task: EndedTask) -> bool:
    return any(function == "acquire" and origins.is_installed(file) for file, _, function in task.last_stack)


def _cleaned_up(job: threads.Job, methods: tuple[str, ...]) -> bool:
    """Its exception has passed through a `finally` block that calls one of the methods."""
    for code, offset in job.stopped_at:
        if not set(methods).isdisjoint(code.co_names):
            found = outline(code)
            cleanup = found.flow.cleanup(found.flow.position(offset))
            loads = (one for one in found.loads if one.kind == expressions.ATTRIBUTE and one.name in methods)
            if any(one.index in cleanup for one in loads):
                return True
    return False
