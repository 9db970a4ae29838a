"""Find the waits that no code which may still run leads to. Without a proof, only those count as never ending.

It starts from the threads and tasks that run, and adds each one that they could wake. Where the code is free to go
anywhere, no wait is out of its reach. That is a diagnosis and no proof: it misses the hooks that native code keeps.
"""

from __future__ import annotations

import sys
import threading
from _weakref import CallableProxyType, ProxyType, ReferenceType
from types import BuiltinMethodType, FunctionType, MethodWrapperType, ModuleType

from .. import loops
from ..cpython import expressions, frame_memory, origins
from ..cpython.expressions import outline
from ..frames import naming
from . import callbacks, fields, reach
from .fields import Field, LockedFile
from .scopes import Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Collection, Iterable, Mapping, Sequence

    from ..cpython.expressions import Expression

_MOST_STEPS = 200_000
_MOST_ROUNDS = 20
_WEAK = (ReferenceType, ProxyType, CallableProxyType)
# Methods of the awaited objects that look at them or wait for them.
_HARMLESS = {
    *("is_set", "qsize", "empty", "full", "locked", "done", "running", "cancelled", "get_name", "statistics"),
    *("wait", "wait_for", "result", "exception", "join", "acquire", "get", "receive"),
}
_REFLECTION = {"getattr", "vars", "globals", "__dict__", "__getattribute__", "attrgetter", "methodcaller", "format_map"}
_STOPPING = ("cancel", "stop", "reschedule")
_STORING = ("setattr", "__setattr__", "setitem", "heappush", "heappop", "insort")
_SEPARATORS = str.maketrans(".{}[]!:", "       ")
_ENDING = {"_exit", "kill", "killpg", "pthread_kill", "raise_signal", "interrupt_main"}
_UNBOUNDED = {
    *_ENDING,
    *("exit", "SystemExit", "abort", "alarm", "setitimer"),
    *("execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe"),
    *("eval", "exec", "__import__", "import_module", "get_objects", "_current_frames", "all_tasks", "ctypes", "pickle"),
}


class Loop:
    """A loop that polls. Its rounds run all the while, and what comes after it only once it has been ended."""

    def __init__(
        self,
        calls: Mapping[Expression, tuple[Scope, list[Expression], list[Any]]],
        stores: Sequence[tuple[Scope, Expression, Expression]],
        changed: Collection[object],
    ) -> None:
        self.calls, self.stores, self.changed = calls, stores, changed  # what the rounds do, as a `Walk` has it
        self.retried: list[
            tuple[Any, tuple[str, ...]]
        ] = []  # the lock that it waits for, with the methods that free it
        self.watched: list[tuple[Any, tuple[str, ...]]] = []  # all else that could end it, likewise
        self.alternatives: Sequence[Actor] = ()  # those that it needs for anything but its wait
        self.stoppable: list[Any] = []  # its task, and the scopes and the event loop around that
        self.writes = False  # they print or log
        self.may_end = False  # by what another process does, or by raising
        self.is_whole = True  # nothing else could end it

    def rounds(self, into: Running) -> Running:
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
        self.lock: Any = None  # the Lock that it waits for, which any thread is able to release
        self.is_handed_on = False  # code that may run would release that lock without having taken it
        self.is_fed = False  # the rounds of some loop that polls lead to what it waits for
        self.loop: Loop | None = None  # if it polls. It is then handed on too if such code leads to what it watches.


class Running(reach.Reach):
    """Unlike its base, it follows code that is called without being named."""

    def __init__(self) -> None:
        super().__init__(_MOST_STEPS)
        self.is_unbounded = False
        self._reflects = False  # the user's code looks attributes up by names that it works out

    def add_frames(self, frames: Iterable[FrameType]) -> None:
        frames = list(frames)
        for frame in frames:
            self._on_stacks.setdefault(frame.f_code, [])
        super().add_frames(frames)
        for frame in frames:
            self._variables.setdefault(frame.f_code, dict(frame_memory.variables(frame)))

    def may_use(self, subject: object, signals: tuple[str, ...]) -> bool:
        """Whether the code does more with the subject than look at it, or wait for it too."""
        if naming.of_class(subject, "run_forever"):
            return self.may_call(["stop"], subject)
        names = {*naming.attributes(subject), *(name for kind in type(subject).__mro__ for name in vars(kind))}
        names = {name for name in names - _HARMLESS if name[:2] != "__"}
        return self._reflects or self.may_call({*names, *signals}, subject)

    def add_stores(self, stores: Iterable[tuple[Scope, Expression, Expression]]) -> None:
        self._stores += stores

    def may_change(self, subject: object, signals: tuple[str, ...]) -> bool:
        """Of something that a loop watches."""
        if type(subject) is LockedFile:
            return self.calls_any(subject.releasing)
        if type(subject) is not Field:
            return self.signals_blindly(signals) or (
                self.has(subject) and (self.may_call(signals, subject) or self.may_use(subject, signals))
            )
        if self.may_call(signals, subject):
            return True
        if subject.kind in (fields.ATTRIBUTE, fields.ITEMS) and not self.has(subject.owner):
            blind = [site for site, known in self._writes(subject) if not known and not origins.is_installed(site[0])]
            return bool(blind) and any(type(one) in _WEAK for one in self.objects.values())
        slots = [one.__self__ for one in self.objects.values() if type(one) is MethodWrapperType]
        is_indirect = self._reflects or self.calls_any(_STORING) or any(one is subject.owner for one in slots)
        return (
            subject.kind != fields.CELL
            and is_indirect
            and (subject.kind == fields.ITEMS or self._reflects or self._may_name(subject.name))
        )

    def may_stop(self, subjects: list[Any]) -> bool:
        """Of a task that polls. The standard library cancels it in each round, as it ends a pause."""
        if any((name, id(subject)) in self._bound for name in _STOPPING for subject in subjects):
            return True
        uses = [known for site, known in self._uses(_STOPPING if subjects else ()) if not origins.is_installed(site[0])]
        return any(not known or any(one is subject for one in known for subject in subjects) for known in uses)

    def _may_name(self, name: str) -> bool:
        """A library names the attributes that it sets on the user's objects. The user may pass any name."""
        is_handed_over = any(one in _STORING for one, _ in self._bound)
        users = [code for code in self.codes if not origins.is_installed(code.co_filename)]
        return (
            is_handed_over or name in self.names or any(not set(_STORING).isdisjoint(code.co_names) for code in users)
        )

    def _owners(self, scope: Scope, owner: Expression, field: Field) -> list[Any]:
        """A function that is running may be called again with the field's owner, if the code has that in hand."""
        bare = Scope(scope.code, {}, scope.globals)
        return super()._owners(scope if scope.frame else bare, owner, field)

    def releases_for_another(self, lock: object) -> bool:
        """The code has been given the lock's `release` to call, or it releases the lock and never acquires it."""
        if not self.has(lock):
            return False
        if ("release", id(lock)) in self._bound:
            return True
        return self.sure_call(["release"], lock) is not None and self.sure_call(["acquire"], lock) is None

    def signals_blindly(self, signals: tuple[str, ...]) -> bool:
        """The user's code calls one of these methods on something that cannot be told, which may be anything."""
        return any(not known and not origins.is_installed(site[0]) for site, known in self._uses(signals))

    def _candidates(self, scope: Scope, owner: Expression) -> list[Any]:
        """A function that is running may be called again, with other arguments."""
        found = super()._candidates(scope, owner)
        if owner.kind == expressions.ATTRIBUTE:
            found = [*found, *self._attributes.get(owner.name, ())] if found else []
        return [] if any(type(one) in (ProxyType, CallableProxyType) for one in found) else found

    def _visit_method(self, method: Any) -> None:
        super()._visit_method(method)
        if type(method) is BuiltinMethodType and type(method.__self__) is ModuleType:
            self.is_unbounded = self.is_unbounded or method.__name__ in _ENDING

    def _add_code(self, code: CodeType, space: Mapping[str, Any]) -> None:
        if self.codes.get(code):
            return
        super()._add_code(code, space)
        is_generated = code.co_filename.startswith("<") and not origins.is_standard(code.co_filename)
        file = str(space.get("__file__", code.co_filename)) if is_generated else code.co_filename
        if origins.is_standard(file):
            return
        texts = [one for one in code.co_consts if type(one) is str]  # a format string can name attributes too
        self._mention(word for text in texts for word in text.translate(_SEPARATORS).split())
        if code in self._on_stacks or not origins.is_library(file):  # a library reflects only on its own objects
            self._add_dynamic_ways(code, space)

    def _add_dynamic_ways(self, code: CodeType, space: Mapping[str, Any]) -> None:
        """Follow the code's reflection and imports, and note if it can go anywhere or end the process."""
        names = reach.foreign_names(code, space)
        self.is_unbounded = self.is_unbounded or not _UNBOUNDED.isdisjoint(names)
        self._reflects = self._reflects or not _REFLECTION.isdisjoint(names)
        if self._reflects:
            self.add(space.values())
            self._mention(list(self._unmentioned))
        for name in outline(code).imports:
            self.is_unbounded = self.is_unbounded or name not in sys.modules
            self.add([sys.modules.get(name), sys.modules.get(name.partition(".")[0])])

    def _add_space(self, space: Mapping[str, Any], owner: object) -> None:
        super()._add_space(space, owner)
        if self._reflects:
            self._mention(list(space))
        elif issubclass(type(owner), type):
            self.add(callbacks.unnamed_methods(owner))

    def _visit_class(self, kind: type) -> None:
        super()._visit_class(kind)
        self.add(
            vars(base).get(name)
            for base in kind.__mro__[:-1]
            for name in (*callbacks.CONSTRUCTORS, "run")
            if callbacks.is_users(vars(base).get(name))
        )

    def _visit_function(self, function: FunctionType) -> None:
        super()._visit_function(function)
        self.add([*(function.__kwdefaults__ or {}).values(), *vars(function).values()])

    def _visit_instance(self, value: Any) -> None:
        super()._visit_instance(value)
        is_unstarted = issubclass(type(value), threading.Thread) and naming.attribute(value, "_ident") is None
        if is_unstarted or issubclass(type(value), threading.local):  # which each thread that uses it makes anew
            self.add(naming.attribute(value, name) for name in ("_target", "_args", "_kwargs"))
            self._visit_class(type(value))
        if not self._stops_at(value) and not reach.is_queue(value):
            self.is_unbounded = self.is_unbounded or type(value).__name__ == "_FuncPtr"  # a foreign function
            if naming.attributes(value) and not _is_python_class(type(value)):  # such as an `lru_cache`
                self.add(naming.attributes(value).values())

    def _stops_at(self, value: object) -> bool:
        """Only at loops and tasks: each task is an actor of its own."""
        kind = type(value)
        is_loop_or_task = naming.of_class(value, "run_forever") or kind.__name__ in ("Task", "Runner")
        return bool(is_loop_or_task) and any(str(one.__module__).startswith(loops.MODULES) for one in kind.__mro__)


def _is_python_class(kind: type) -> bool:
    return any(type(one) is FunctionType for base in kind.__mro__ for one in vars(base).values())


def wake_up(actors: list[Actor], due: Iterable[Any], registered: callbacks.Registered) -> None:
    """Set `awake` for all that may run again. `due` is what the event loops have yet to call."""
    running = Running()
    running.add([*due, *filter(callbacks.is_users, callbacks.signal_handlers())])
    polling = [one.loop for one in actors if one.loop]
    if polling:
        _end_polls(actors, running)
    fresh = [one for one in actors if one.awake]
    asleep = [one for one in actors if not one.awake]
    if (fresh or any(loop.calls or loop.writes for loop in polling)) and asleep:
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


def _end_polls(actors: list[Actor], running: Running) -> None:
    """Wake all that some code is seen to lead to, and mark the polls among them as handed on.

    This comes before all that only might lead anywhere, which would leave few polls with a cause in a large program.
    """
    changed = [(one, key) for one in actors if one.loop for key in one.loop.changed]
    for one in actors:
        if one.loop:
            one.loop.rounds(running)
            watched = {subject.key for subject, _ in one.loop.watched if type(subject) is Field}
            one.is_handed_on = not one.loop.is_whole or any(
                other is not one and key in watched for other, key in changed
            )
    rounds = _Round(running)
    for one in actors:
        one.is_fed = rounds.is_reached(one)
    _spread(actors, running, [one for one in actors if one.loop])
    staying = [one for one in actors if one.loop and not one.loop.may_end]
    for one in actors:
        one.awake = one.awake or (one.loop is not None and one.loop.may_end)
    _spread(actors, running, [one for one in staying if not one.awake])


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
        pollers = [one for one in pollers if not one.awake or (one.loop and one.loop.alternatives)]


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
            may_end = not one.needs_all or len(awake) == len(one.needs) or any(map(self._may_fail, awake))
            self._answers[key] = bool(awake) and may_end
        return self._answers[key]

    def _may_fail(self, one: Actor) -> bool:
        """A task's own code raises, or other code cancels it."""
        cancelled = any(self._running.may_call(["cancel"], task) for task in one.subjects[:1])
        return cancelled or any(outline(frame.f_code).raises for frame in one.frames)
