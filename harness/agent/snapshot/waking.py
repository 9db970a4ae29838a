"""Find the waits that no code which may still run leads to. Without a proof, only those count as never ending.

It starts from the threads and tasks that run, and adds each one that they could wake. Where the code is free to go
anywhere, no wait is out of its reach. That is a diagnosis and no proof: it misses the hooks that native code keeps.
"""

from __future__ import annotations

from types import FunctionType

from . import callbacks
from .fields import Field
from .running import Running

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Collection, Iterable, Mapping, Sequence

    from ..cpython.expressions import Expression
    from .scopes import Scope

_MOST_ROUNDS = 20


class Loop:
    """A loop that polls. Its rounds run all the while, and what comes after it only once it has been ended."""

    def __init__(
        self,
        calls: Mapping[Expression, tuple[Scope, list[Expression], list[Any]]],
        stores: Sequence[tuple[Scope, Expression, Expression]],
        changed: Collection[object],
    ) -> None:
        self.calls, self.stores, self.changed = calls, stores, changed  # what the rounds do, as `Rounds` has it
        self.may_call_back = False  # they print, log, or call code that is not followed
        self.retried: list[tuple[Any, tuple[str, ...]]] = []  # the lock that it waits for, with the freeing methods
        self.watched: list[tuple[Any, tuple[str, ...]]] = []  # all else that could end it, likewise
        self.alternatives: Sequence[Actor] = ()  # those that it needs for anything but its wait
        self.stoppable: list[Any] = []  # its task, and the scopes and the event loop around that
        self.may_end = False  # by what another process does, or by a signal
        self.is_whole = True  # nothing else could end it

    def add_rounds(self, into: Running) -> Running:
        for scope, loads, given in self.calls.values():
            into.add_expressions(scope, loads)
            into.add(given)
        into.add_stores(self.stores)
        return into


class Actor:
    """A thread or a task, as far as this needs to know it."""

    def __init__(self, frames: list[FrameType], *, awake: bool) -> None:
        self.frames, self.awake = frames, awake
        self.subjects: list[Any] = []  # any of which can be used to end its wait
        self.signals: tuple[str, ...] = ()  # the methods that usually end it
        self.needs: Sequence[Actor] = ()  # it goes on when one of these does
        self.needs_all = False  # or only when all of them end, or one fails
        self.fellows: Sequence[Actor] = ()  # the tasks whose failure would end its wait
        self.may_fail: Callable[[], bool] = lambda: True  # whether its own code may raise, if it goes on
        self.lock: Any = None  # the Lock that it waits for, which any thread is able to release
        self.is_handed_on = False  # code that may run would release that lock without having taken it
        self.is_fed = False  # the rounds of some loop that polls lead to what it waits for
        self.loop: Loop | None = None  # if it polls. It is then handed on too if such code leads to what it watches.


def wake_up(actors: list[Actor], due: Iterable[Any], registered: callbacks.Registered, of_the_dead: set[int]) -> None:
    """Set `awake` for all that may run again. `due` is what the event loops have yet to call.

    `of_the_dead` has the ids of the code and the objects that dead workers could get at.
    """
    running = Running(registered.codes)
    running.add(callbacks.users_handlers())
    running.explore()
    running.is_opaque = False  # a handler that ends the process does not make its loops healthy
    running.add(due)
    polling = [one.loop for one in actors if one.loop]
    others_run = any(loop.may_call_back for loop in polling)
    if polling:
        may_call_back = others_run or any(one.awake for one in actors) or callbacks.has_native_threads()
        found = _registered_code(actors, registered) if may_call_back else []
        found = [one for one in found if not callbacks.may_be_a_test(one)]
        # What a dead worker could have called is taken to have been given to that worker.
        _end_polls(actors, running, [one for one in found if _identity(one) not in of_the_dead])
    fresh = [one for one in actors if one.awake]
    asleep = [one for one in actors if not one.awake]
    if (fresh or others_run) and asleep:
        running.add(_registered_code(actors, registered))
    for _ in range(_MOST_ROUNDS):
        running.add_frames(frame for one in fresh for frame in one.frames)
        _mark_handed_on(actors, running)
        if not running.complete or running.is_unbounded:
            break
        fresh, asleep = _Round(running).wake(asleep)
        if not fresh:
            return
    for one in asleep:
        one.awake = True


def _identity(callback: Any) -> int:
    """A bound method is made anew for each one that it is given to."""
    return id(callback.__code__ if type(callback) is FunctionType else callback)


def _end_polls(actors: list[Actor], running: Running, called_back: list[Any]) -> None:
    """Wake all that some code is seen to lead to, and mark the polls among them as handed on.

    This comes before all that only might lead anywhere, which would leave few polls with a cause in a large program.
    """
    running.prepare_for_polls()
    loops = {one: one.loop for one in actors if one.loop}
    changed = [(one, key) for one, loop in loops.items() for key in loop.changed]
    for one, loop in loops.items():
        loop.add_rounds(running)
        watched = {subject.key for subject, _ in loop.watched if type(subject) is Field}
        one.is_handed_on = not loop.is_whole or any(other is not one and key in watched for other, key in changed)
    rounds = _Round(running)
    for one in actors:
        one.is_fed = rounds.is_reached(one)
    _spread(actors, running, list(loops))
    for one in loops:
        one.is_handed_on = one.is_handed_on or running.is_opaque
    running.add(
        [*called_back, *callbacks.handlers_of([subject for loop in loops.values() for subject, _ in loop.watched])]
    )
    _spread(actors, running, _may_be_ended(list(loops)))
    for one, loop in loops.items():
        one.awake = one.awake or loop.may_end
    _spread(actors, running, [one for one in loops if not one.awake])


def _may_be_ended(pollers: list[Actor]) -> list[Actor]:
    """The code after a loop that has been woken is among what runs, and must not count as ending that loop."""
    return [one for one in pollers if not one.awake or (one.loop and one.loop.alternatives)]


def _spread(actors: list[Actor], running: Running, pollers: list[Actor]) -> None:
    fresh, asleep = [one for one in actors if one.awake], [one for one in actors if not one.awake]
    for _ in range(_MOST_ROUNDS):
        running.add_frames(frame for one in fresh for frame in one.frames)
        _mark_handed_on(actors, running)
        this = _Round(running)
        for one in pollers:
            one.is_handed_on = one.is_handed_on or this.ends_the_poll(one) or not running.complete
        fresh, asleep = this.wake(asleep)
        if not fresh:
            return
        pollers = _may_be_ended(pollers)


def _registered_code(actors: list[Actor], registered: callbacks.Registered) -> list[Any]:
    awaited = {id(subject) for one in actors if not one.awake for subject in one.subjects}
    awaited.update(id(subject) for one in actors if one.loop for subject, _ in one.loop.watched)
    return registered.find({frame.f_code for one in actors for frame in one.frames}, awaited)


def _mark_handed_on(actors: list[Actor], running: Running) -> None:
    wanted = {id(one.lock): one.lock for one in actors if one.lock is not None}
    released = {key for key, lock in wanted.items() if running.releases_for_another(lock)}
    for one in actors:
        one.is_handed_on = one.is_handed_on or id(one.lock) in released


class _Round:
    """Crowds wait for the same objects, and for the same list of others, so each question is asked once."""

    def __init__(self, running: Running) -> None:
        self._running = running
        self._answers: dict[object, bool] = {}

    def wake(self, asleep: list[Actor]) -> tuple[list[Actor], list[Actor]]:
        """Those that wake in this round, and the rest."""
        for one in asleep:
            one.is_handed_on = one.is_handed_on or self._has_a_failing_fellow(one)
            one.awake = one.is_handed_on or self.is_reached(one) or self._has_its_needs(one)
            one.awake = one.awake or (
                one.loop is not None and (self.ends_the_poll(one) or self._changes(one.loop.retried))
            )
        return [one for one in asleep if one.awake], [one for one in asleep if not one.awake]

    def ends_the_poll(self, one: Actor) -> bool:
        """Other than by way of those that its wait needs, whom the diagnosis follows."""
        assert one.loop is not None
        return (
            self._changes(one.loop.watched)
            or self._running.may_stop(one.loop.stoppable)
            or any(other.awake for other in one.loop.alternatives)
        )

    def _changes(self, watched: list[tuple[Any, tuple[str, ...]]]) -> bool:
        for subject, signals in watched:
            key = subject.key if type(subject) is Field else id(subject), signals, "watched"
            if key not in self._answers:
                self._answers[key] = self._running.may_change(subject, signals)
            if self._answers[key]:
                return True
        return False

    def is_reached(self, one: Actor) -> bool:
        if one.signals not in self._answers:
            self._answers[one.signals] = self._running.signals_blindly(one.signals)
        reached = [subject for subject in one.subjects if self._running.has(subject)]
        for subject in reached:
            if (id(subject), one.signals) not in self._answers:
                self._answers[id(subject), one.signals] = self._running.may_use(subject, one.signals)
        return self._answers[one.signals] or any(self._answers[id(subject), one.signals] for subject in reached)

    def _has_its_needs(self, one: Actor) -> bool:
        key = id(one.needs), one.needs_all
        if key not in self._answers:
            awake = [other for other in one.needs if other.awake]
            self._answers[key] = bool(awake) and (not one.needs_all or len(awake) == len(one.needs))
        return self._answers[key]

    def _has_a_failing_fellow(self, one: Actor) -> bool:
        key = id(one.fellows), "fellows"
        if key not in self._answers:
            self._answers[key] = any(other.awake and self._may_fail(other) for other in one.fellows)
        return self._answers[key]

    def _may_fail(self, one: Actor) -> bool:
        """A task's own code raises, or other code cancels it."""
        cancelled = any(self._running.may_call(["cancel"], task) for task in one.subjects[:1])
        return cancelled or one.may_fail()
