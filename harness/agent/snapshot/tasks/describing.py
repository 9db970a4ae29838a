"""Present the tasks as threads: each gets a negative ident, frames and a wait, and is then described like one."""

from __future__ import annotations

import gc
from collections import Counter
from functools import partial

from ...frames import naming, stacks
from ...hooks import tasks as hooks
from ...loops import asyncio_tasks
from ...originals import Real
from ...wire.records import ThreadFacts
from ...wire.snapshot import HoldFacts, PoolFacts, Signallers, TaskFacts, WaitFacts
from ...wire.wait_kinds import SIGNALS
from .. import reach, waits
from ..polls import finding
from ..scopes import parameters
from ..slots import busy
from ..waking import Actor
from ..workers import keys_of
from . import awaiting, folding, links, slots, suspended

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Collection, Iterable

    from ...frames.census import Census
    from .. import signallers
    from ..holders import Hold
    from ..workers import Executor, Workers
    from .suspended import Task

_MOST_NEEDED = 32
_MOST_ENDED = 64
_SIGNALS = {**SIGNALS, "lock": ("release",)}
_TRANSFERS = ("pipe_read", "pipe_write")


class Tasks:
    def __init__(
        self,
        frames: dict[int, list[FrameType]],
        blocked: dict[int, waits.BlockingCall | None],
        workers: Workers,
        census: Census,
    ) -> None:
        """`frames` and `blocked` are the threads', by ident. An idle loop's wait is entered in `blocked`."""
        self._census, self._workers = census, workers
        self._loops = suspended.running_loops(frames, census)
        self._every = [task for loop in self._loops.values() for task in loop.tasks]
        self.ended = _ended(asyncio_tasks.done_tasks(census) if self._loops else [])
        self._links = links.Links(self._every)
        self._queued: dict[Task, Executor] = {}
        for task in self._every:
            awaiting.read(task)
            self._link(task)
        for loop in self._loops.values():
            if loop.idle:
                blocked[loop.ident] = waits.BlockingCall("event_loop", loop.adapter.loop, False, [])
            elif getattr(blocked[loop.ident], "kind", "") == "event_loop":  # it is in a callback of asyncio's own
                blocked[loop.ident] = None
        self._stand_ins = self._fold()
        self._counts = Counter(self._stand_ins.values())
        self._mixed = {one for task, one in self._stand_ins.items() if task.wait.identity != one.wait.identity}
        self._shown = _numbered(self._stand_ins)
        self.frames = {task.id: task.outer or task.frames[-1:] for task in self._shown}
        self.waits = {task.id: task.wait for task in self._shown}
        self._slots = slots.Slots(self._links, self._shown, self._ident)
        self._names: dict[int, str] = {}
        self._ends: dict[int, list[Any]] | None = None
        self._backlog: set[object] | None = None  # the parts of the jobs in asyncio's queues
        self._due: dict[int, reach.Reach] | None = None

    def _fold(self) -> dict[Task, Task]:
        """A task that waits for something which an ended task had in hand is kept apart from its like."""
        of_the_ended = [reach.Reach.of_job(record) for record in self.ended[:16]]

        def mark(task: Task) -> tuple[object, ...]:
            is_orphaned = any(one.has(task.wait.subject) for one in of_the_ended)
            return (task.wait.kind, task.wait.timed, is_orphaned, *task.threads[:1])

        return folding.fold(self._every, [loop.main for loop in self._loops.values() if loop.main], mark)

    def _link(self, task: Task) -> None:
        wait = task.wait
        if wait.kind in ("lock", "semaphore"):
            task.needs = self._links.holders(task)
            return
        task.needs = self._links.joined(task)
        if task.needs:
            wait.kind = "tasks"
        elif wait.kind == "future":
            awaited = links.results(task) or [task.task]
            task.threads = [one for one in self._workers.running(awaited) if one not in self._loops]
            executor = None if task.threads else self._workers.behind(awaited)
            if executor:
                task.threads, self._queued[task] = executor.workers, executor

    def _ident(self, task: Task) -> int:
        """While a loop's thread is held up, that is what holds up its tasks."""
        return self._stand_ins[task].id if task.loop.idle else task.loop.ident

    def _idents(self, tasks: Iterable[Task]) -> list[int]:
        return list(dict.fromkeys(map(self._ident, tasks)))[:_MOST_NEEDED]

    @property
    def every_frame(self) -> list[FrameType]:
        return [frame for task in self._every for frame in task.frames]

    def that_may_poll(self) -> list[Task]:
        """Those in a pause, unless a timeout around the loop would end it."""
        timed = {id(one) for task in self._every if task.wait.timed for one in task.needs}
        pausing = [task for task in self._shown if task.wait.timed and task.loop.idle and id(task) not in timed]
        return [task for task in pausing if not awaiting.has_a_deadline(task)]

    def running_on(self, ident: int) -> str:
        """The name of the task whose code this thread is in."""
        return self._loops[ident].running if ident in self._loops else ""

    def that_took(self, hold: Hold) -> int:
        """The id of the suspended task that has taken this lock of its thread, or 0."""
        loop = self._loops.get(hold.record.ident) if hold.record else None
        if loop is None or (any(frame.f_code is hold.code for frame in loop.frames) and not hold.suspended):
            return 0
        inside = [task for task in loop.tasks if any(frame.f_code is hold.code for frame in task.frames)]
        if hold.suspended:
            inside = [task for task in inside if hold.suspended in task.frames]
        return self._stand_ins[inside[0]].id if len(inside) == 1 else 0

    def of_thread(self, ident: int, facts: WaitFacts, subjects: list[Any]) -> WaitFacts:
        """A thread's wait, with the part that tasks play in it."""
        loop = self._loops.get(ident)
        if facts.kind == "event_loop":
            return facts._replace(idents=self._idents([loop.main] if loop and loop.main else []))
        idents = facts.idents or self._serving(facts.kind, subjects) or self._held_up_loops(facts.kind, subjects)
        own = {task.id for task in self._shown if task.loop is loop} if loop else set()
        able = {*facts.signallers.able, *facts.signallers.owing} - {ident}
        if able and able <= own and not idents:  # it blocks the loop whose tasks alone could end its wait
            return facts._replace(idents=[ident], signallers=Signallers())
        return facts._replace(idents=idents)

    def _serving(self, kind: str, subjects: list[Any]) -> list[int]:
        """The tasks that are to answer a thread's wait, or else the threads whose loops have yet to start them."""
        if not self._loops or kind not in ("future", "futures", "queue_get"):
            return []
        polled = [self._links.by_object[id(one)] for one in subjects if id(one) in self._links.by_object]
        tasks = self._idents(polled or self._links.serving(subjects))
        if tasks or kind == "queue_get":
            return tasks
        futures = [one for one in subjects if naming.attribute(one, "_done_callbacks") is not None]
        return [ident for ident, loop in self._loops.items() if any(map(loop.adapter.will_complete, futures))]

    def _held_up_loops(self, kind: str, subjects: list[Any]) -> list[int]:
        """The threads that keep their loops from a callback which would end this wait."""
        methods = SIGNALS.get(kind)
        if methods is None:
            return []
        if self._due is None:
            self._due = {ident: reach.Reach() for ident, loop in self._loops.items() if not loop.idle}
            for ident, found in self._due.items():
                found.add(self._loops[ident].adapter.pending_callbacks(self._census))
        return [ident for ident, found in self._due.items() if any(found.may_call(methods, one) for one in subjects)]

    def callbacks(self) -> list[Any]:
        return [callback for loop in self._loops.values() for callback in loop.adapter.pending_callbacks(self._census)]

    def actors(self, threads: dict[int, Actor], polling: Collection[int]) -> tuple[list[Actor], dict[int, list[Actor]]]:
        """One for each task; and by the id of each stand-in, its own and those that it stands for."""
        made = {task: Actor(task.own or task.frames, awake=_may_go_on(task)) for task in self._every}
        needed: dict[int, list[Actor]] = {}  # by the id of a list, which many tasks may share
        by_id: dict[int, list[Actor]] = {}
        failing: dict[object, bool] = {}  # by the place, which a crowd shares

        def may_fail(task: Task) -> bool:
            if task.place not in failing:
                failing[task.place] = not finding.only_pauses(task.frames, task.loop.ident)
            return failing[task.place]

        for task, actor in made.items():
            if id(task.needs) not in needed:
                needed[id(task.needs)] = [made[one] for one in task.needs]
            actor.needs = needed[id(task.needs)] or [threads[one] for one in task.threads if one in threads]
            actor.needs_all = task.wait.kind == "tasks" and not links.takes_any(task)
            members = [made[one] for one in self._links.in_its_groups(task)]
            actor.fellows = members or (actor.needs if actor.needs_all else ())
            actor.may_fail = partial(may_fail, task)
            awaited = [] if task.id in polling else [task.future, *task.parts, *self._subjects(task)]
            actor.subjects = [task.task, *awaited, *task.scopes, task.loop.adapter.loop]
            actor.signals = (*_SIGNALS.get(task.wait.kind, ()), "cancel")
            if not task.loop.idle and threads[task.loop.ident].loop:  # a poll keeps its loop's thread
                actor.awake, actor.needs, actor.needs_all = False, [threads[task.loop.ident]], False
                actor.subjects, actor.signals = [], ()
            by_id.setdefault(self._stand_ins[task].id, []).insert(0 if task.id else len(made), actor)
        return list(made.values()), by_id

    def of_loop(self, ident: int, search: signallers.Search, distinct: Callable[[str, object], str]) -> list[TaskFacts]:
        return [
            TaskFacts(
                id=task.id,
                name=task.name,
                stack=stacks.sites(task.frames),
                wait=self._identified(task, self._wait(task, search, distinct)),
                alike=self._counts[task],
                descriptor=task.wait.subject if task.wait.kind in _TRANSFERS else -1,
                looping=waits.is_looping(self.frames[task.id]),
            )
            for task in self._shown
            if task.loop.ident == ident
        ]

    def _identified(self, task: Task, facts: WaitFacts) -> WaitFacts:
        """One that stands for waits on different objects names none of them."""
        return facts._replace(name="") if task in self._mixed else facts._replace(subject=task.wait.identity)

    def _wait(self, task: Task, search: signallers.Search, distinct: Callable[[str, object], str]) -> WaitFacts:
        wait = task.wait
        facts = WaitFacts(kind=wait.kind, name="", timed=wait.timed)
        if wait.kind in (*_TRANSFERS, "sleep"):
            return facts
        if wait.kind == "process":
            return facts._replace(children=[wait.subject.pid])
        if wait.kind == "tasks":
            return facts._replace(idents=self._idents(task.needs if links.takes_any(task) else _held_up(task.needs)))
        name, pool = self._name(task), self._pool(task)
        idents = [ident for ident, _, variable in pool.takers if not variable] if pool else task.threads
        return facts._replace(
            name=distinct(name, wait.subject) if name and wait.kind in ("lock", "semaphore") else name,
            signallers=self._signallers(task, search),
            hold=self._hold(task, search) if wait.kind == "lock" else None,
            idents=idents[:_MOST_NEEDED],
            repeats=task is not task.loop.main and waits.repeats(wait.kind, task.outer),
            pool=pool,
        )

    def _pool(self, task: Task) -> PoolFacts | None:
        if task in self._queued:
            pool = busy(self._queued[task], "")
            return pool._replace(takers=pool.takers[:_MOST_NEEDED])
        return None if task.threads or task.wait.subject is None else self._slots.of_task(task)

    def _signallers(self, task: Task, search: signallers.Search) -> Signallers:
        """Who could end the wait, unless it is already known whom the task needs."""
        wait = task.wait
        if task.threads or task.needs or task in self._queued or wait.subject is None or wait.kind not in _SIGNALS:
            return Signallers()
        signals = search.signallers(_SIGNALS[wait.kind], self._subjects(task))
        if wait.kind == "future" and not (signals.able or signals.gone):
            return signals._replace(gone=self._retired(wait.subject))
        return signals

    def _retired(self, future: object) -> list[ThreadFacts]:
        """For a Future whose job is still in a queue: the last task that has served such jobs, and has returned."""
        if self._backlog is None:
            self._backlog = {key for item in asyncio_tasks.queued_items(self._census) for key in keys_of(item)}
        if id(future) in self._backlog:
            for task in reversed(asyncio_tasks.done_tasks(self._census)):
                code = getattr(asyncio_tasks.coroutine_of(task), "cr_code", None)
                if code and {"get", "set_result"} <= set(code.co_names):
                    return [hooks.returned(task, code)]
        return []

    def _hold(self, task: Task, search: signallers.Search) -> HoldFacts | None:
        if len(task.needs) == 1:
            holder = self._stand_ins[task.needs[0]]
            who = ThreadFacts(pid=Real.getpid(), tid=holder.id, name=f"task {holder.name}")
            return HoldFacts(holder=who, taken_at=links.taken_at(task.needs[0], task.parts), scoped=True)
        owners = self._links.owners(task.parts)
        if owners and hasattr(owners[0], "done") and owners[0].done():
            ended = ThreadFacts(pid=Real.getpid(), tid=-1, name="a task", fate="ended")
            return HoldFacts(holder=next((one.facts() for one in self.ended if one.task() is owners[0]), ended))
        takers = search.ended_with(task.wait.subject) if not task.needs else []
        return HoldFacts(holder=takers[0]) if len(takers) == 1 else None

    def _name(self, task: Task) -> str:
        """A parameter has the same name for many objects, so the name by which it was passed in comes first."""
        subject, own = task.wait.subject, task.outer
        if id(subject) not in self._names:
            names = (naming.name_of(part, own) for part in [subject, *self._links.wrappers(task)] if part is not None)
            name = next(filter(None, names), "")
            if not name and task.parts:
                name = naming.name_of(subject, task.wait.callers)
            if any(name in parameters(frame.f_code) for frame in own):
                frames = (frame for one in [task, *self._shown[:20]] for frame in one.outer)
                given = (
                    text
                    for frame in frames
                    for text, value in frame.f_locals.items()
                    if value is subject and text not in parameters(frame.f_code)
                )
                name = next(given, name)
            self._names[id(subject)] = name
        return self._names[id(subject)]

    def _subjects(self, task: Task) -> list[Any]:
        return (task.wait.kind == "future" and links.results(task)) or self._both_ends(task.wait.subject)

    def _both_ends(self, subject: object) -> list[Any]:
        """The ends of a channel are separate objects, around one state."""
        if self._ends is None:
            self._ends = {}
            kinds = [kind for kind in self._census.kinds if any("_nowait" in name for name in map(str, vars(kind)))]
            for end in self._census.of(kinds):
                self._ends.setdefault(id(_state(end)), []).append(end)
        return [subject] if _state(subject) is None else self._ends.get(id(_state(subject)), [subject])[:_MOST_NEEDED]


def _state(end: object) -> object:
    stored = naming.attributes(end)
    state = stored.get("_state", stored.get("_parent"))
    return state if gc.is_tracked(state) else None


def _may_go_on(task: Task) -> bool:
    """Its wait ends with time, or by what the kernel does."""
    has_lost_its_needs = task.wait.kind == "tasks" and not task.needs
    if task.wait.timed or task.wait.kind in (*_TRANSFERS, "process") or has_lost_its_needs:
        return True
    return task.loop.adapter.has_deadline(task.task) or (task.future is not None and task.future.done())


def _held_up(needs: list[Task]) -> list[Task]:
    """One that waits for them all is kept by those that are stuck, and not by a keep-alive among them."""
    return [task for task in needs if not task.wait.timed and task.wait.kind != "sleep"] or needs


def _numbered(stand_ins: dict[Task, Task]) -> list[Task]:
    """The tasks that are shown. Each gets its id, and a name that no other has."""
    shown = [task for task, stand_in in stand_ins.items() if task is stand_in]
    namesakes: Counter[str] = Counter()
    for number, task in enumerate(shown, 1):
        namesakes[task.name] += 1
        task.id = -(Real.getpid() * hooks.IDS + number)
        if namesakes[task.name] > 1:
            task.name += f" #{namesakes[task.name]}"
    return shown


def _ended(done: list[Any]) -> list[hooks.EndedTask]:
    """The failed tasks that were noted as they ended, and those among `done` that were not."""
    found = [one for one in reversed(hooks.ended) if one.pid == Real.getpid() and one.is_over]
    noted = {id(one.task()) for one in found}
    places: Counter[object] = Counter()
    for task in reversed(done):
        error = asyncio_tasks.error_of(task)
        if error is not None and id(task) not in noted and len(found) < _MOST_ENDED:
            place = tuple(stacks.of_traceback(error.__traceback__))
            places[place] += 1
            if place and places[place] <= 4:
                found.append(hooks.EndedTask(task, error))
                found[-1].ended_at = 0.0
    return found
