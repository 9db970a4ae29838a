"""What some code may do if it goes on running, including the code that it calls without naming it."""

from __future__ import annotations

import gc
import sys
import threading
from _weakref import CallableProxyType, ProxyType, ReferenceType
from operator import methodcaller
from types import (
    BuiltinMethodType,
    CoroutineType,
    FrameType,
    FunctionType,
    GeneratorType,
    MethodDescriptorType,
    MethodWrapperType,
    ModuleType,
    WrapperDescriptorType,
)

from .. import loops
from ..cpython import expressions, frame_memory, origins
from ..cpython.expressions import outline
from ..frames import naming
from . import callbacks, fields, reach
from .fields import Field, LockedFile
from .scopes import Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Collection, Iterable, Mapping

    from ..cpython.expressions import Expression

_MOST_STEPS = 200_000
_UNBOUND = (MethodDescriptorType, WrapperDescriptorType)
_PROXIES = (ProxyType, CallableProxyType)
# Methods of the awaited objects that look at them or wait for them.
_HARMLESS = {
    *("is_set", "qsize", "empty", "full", "locked", "done", "running", "cancelled", "get_name", "statistics"),
    *("wait", "wait_for", "result", "exception", "join", "acquire", "get", "receive"),
}
_REFLECTION = {"getattr", "vars", "globals", "__dict__", "__getattribute__", "attrgetter", "methodcaller", "format_map"}
_STOPPING = ("cancel", "stop", "reschedule")
_EXITING = {"exit", "SystemExit", "KeyboardInterrupt"}  # in a task, these end its event loop
_IS_A_COROUTINE = 0x80  # of a code's flags
_STORING = (
    *(
        "setattr",
        "__setattr__",
        "delattr",
        "__delattr__",
        "setitem",
        "delitem",
        "iadd",
        "iconcat",
        "ior",
        "iand",
        "isub",
    ),
    *(
        "heappush",
        "heappop",
        "heapreplace",
        "heappushpop",
        "heapify",
        "insort",
        "insort_left",
        "insort_right",
        "shuffle",
    ),
)
_SEPARATORS = str.maketrans(".{}[]!:", "       ")
_ENDING = {"_exit", "kill", "killpg", "pthread_kill", "raise_signal", "interrupt_main"}
_LOADING = {"__import__", "import_module", "reload", "exec_module", "run_module", "run_path"}
_OPAQUE = {*_ENDING, *_LOADING, "eval", "exec", "get_objects", "_current_frames", "ctypes"}
_UNBOUNDED = {
    *_OPAQUE,
    *("exit", "SystemExit", "abort", "alarm", "setitimer", "all_tasks", "pickle"),
    *("execl", "execle", "execlp", "execv", "execve", "execvp", "execvpe"),
}


class Running(reach.Reach):
    """Unlike its base, it follows code that is called without being named."""

    def __init__(self, handed_on: Collection[object] = ()) -> None:
        """`handed_on` has the code of the functions that have been given to somebody."""
        super().__init__(_MOST_STEPS)
        self._handed_on = handed_on
        self.is_unbounded = False
        self.is_opaque = (
            False  # it is unbounded, and the user's own code is seen to run unknown code or to send a signal
        )
        self._is_for_polls = False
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
            return self.calls_any(subject.releasing) or any(map(subject.is_open_as, list(self.objects.values())))
        if type(subject) is Field:
            return self.may_call(signals, subject) or self._may_change_indirectly(subject, signals)
        is_used = self.has(subject) and (self.may_call(signals, subject) or self.may_use(subject, signals))
        return is_used or self.signals_blindly(signals)

    def _may_change_indirectly(self, field: Field, signals: tuple[str, ...]) -> bool:
        """By a way in which the code does not name the field."""
        if field.kind == fields.CELL:
            return False
        if field.kind != fields.ITEMS and self._may_change_its_dictionary(field, signals):
            return True
        if field.kind != fields.GLOBAL and not self.has(field.owner):
            blind = [site for site, known in self._writes(field) if not known and not origins.is_installed(site[0])]
            return bool(blind) and any(type(one) in _PROXIES for one in self.objects.values())
        slots = [one.__self__ for one in self.objects.values() if type(one) is MethodWrapperType]
        is_indirect = self._reflects or self.calls_any(_STORING) or any(one is field.owner for one in slots)
        if field.kind != fields.ITEMS:
            return self._reflects or (is_indirect and self._may_name(field.name)) or self._fills_by_name()
        unbound = {one.__name__ for one in self.objects.values() if type(one) in _UNBOUND}
        return is_indirect or not unbound.isdisjoint(signals) or naming.of_class(field.owner, "__missing__") is not None

    def _may_change_its_dictionary(self, field: Field, signals: tuple[str, ...]) -> bool:
        """Some objects lead to their own dictionary, although the code that has them does not use it."""
        space = naming.own_dictionary(field.owner) if field.kind == fields.ATTRIBUTE else field.owner
        item = Field(fields.ITEMS, space, field.name)
        if not self.has(space):
            return False
        if space is field.owner or not self.has(field.owner):
            return self.may_call(signals, item)
        return any((name, id(space)) in self._bound for name in signals) or self.sure_call(signals, item) is not None

    def may_stop(self, subjects: list[Any]) -> bool:
        """Of a task that polls. The standard library cancels it in each round, as it ends a pause."""
        if any((name, id(subject)) in self._bound for name in _STOPPING for subject in subjects):
            return True
        tasks = [code for code in self.codes if code.co_flags & _IS_A_COROUTINE and subjects]
        if any(callbacks.is_users_file(code.co_filename) and _EXITING.intersection(code.co_names) for code in tasks):
            return True
        uses = [known for site, known in self._uses(_STOPPING if subjects else ()) if not origins.is_installed(site[0])]
        return any(not known or any(one is subject for one in known for subject in subjects) for known in uses)

    def _fills_by_name(self) -> bool:
        """The standard library sets whatever attributes it is told to, as `argparse` does."""
        return any("setattr" in code.co_names and origins.is_standard(code.co_filename) for code in self.codes)

    def _may_name(self, name: str) -> bool:
        """A library names the attributes that it sets on the user's objects. The user may pass any name."""
        is_handed_over = any(one in _STORING for one, _ in self._bound)
        users = [code for code, space in self.codes.items() if callbacks.is_users_file(callbacks.file_of(code, space))]
        return (
            is_handed_over or name in self.names or any(not set(_STORING).isdisjoint(code.co_names) for code in users)
        )

    def _fills_a_new_object(self, scope: Scope, target: Expression) -> bool:
        return scope.code not in self._handed_on and super()._fills_a_new_object(scope, target)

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
        releasing, acquiring = self._callers("release", lock), self._callers("acquire", lock)
        begun = {(code.co_filename, code.co_name) for code in self._on_stacks}
        return bool((releasing - acquiring) & begun if acquiring else releasing)

    def _callers(self, method: str, lock: object) -> set[tuple[str, str]]:
        """The functions that call it on this lock, each with its file."""
        return {(file, function) for (file, _, function), known in self._uses([method]) if reach.is_among(lock, known)}

    def signals_blindly(self, signals: tuple[str, ...]) -> bool:
        """The user's code calls one of these methods on something that cannot be told, which may be anything."""
        return any(not known and not origins.is_installed(site[0]) for site, known in self._uses(signals))

    def _candidates(self, scope: Scope, owner: Expression) -> list[Any]:
        """A function that is running may be called again, with other arguments."""
        found = super()._candidates(scope, owner)
        if owner.kind == expressions.ATTRIBUTE:
            found = [*found, *self._attributes.get(owner.name, ())] if found else []
        return [] if any(type(one) in _PROXIES for one in found) else found

    def prepare_for_polls(self) -> None:
        """A field is changed by plain stores, which give no hint, so weak references and iterators are followed too.

        pytest is not entered: it leads to every fixture, and ends no poll.
        """
        self._is_for_polls = True
        self._mention(["__iter__", "__getitem__"])

    def _visit(self, value: Any) -> None:
        if self._is_for_polls and _is_pytests(value):
            return
        super()._visit(value)
        kind = type(value)
        if kind is threading.Barrier:
            self.add([naming.attribute(value, "_action")])
        elif kind is methodcaller:
            self._reflects = True
            self._mention(list(self._unmentioned))
        elif self._is_for_polls and issubclass(kind, ReferenceType):
            self.add([ReferenceType.__call__(value)])

    def _visit_method(self, method: Any) -> None:
        super()._visit_method(method)
        if type(method) is BuiltinMethodType and type(method.__self__) is ModuleType and method.__name__ in _ENDING:
            self.is_unbounded = self.is_opaque = True

    def _add_code(self, code: CodeType, space: Mapping[str, Any]) -> None:
        if self.codes.get(code):
            return
        super()._add_code(code, space)
        file = callbacks.file_of(code, space)
        if origins.is_standard(file):
            return
        texts = [one for one in code.co_consts if type(one) is str]  # a format string can name attributes too
        self._mention(word for text in texts for word in text.translate(_SEPARATORS).split())
        if code in self._on_stacks or callbacks.is_users_file(file):  # a library reflects only on its own objects
            self._add_dynamic_ways(code, space)

    def _add_dynamic_ways(self, code: CodeType, space: Mapping[str, Any]) -> None:
        """Follow the code's reflection and imports, and note if it can go anywhere or end the process."""
        names = reach.foreign_names(code, space)
        imports_anew = any(name not in sys.modules for name in outline(code).imports)
        self.is_unbounded = self.is_unbounded or imports_anew or not _UNBOUNDED.isdisjoint(names)
        if callbacks.is_users_file(code.co_filename) and (imports_anew or not _OPAQUE.isdisjoint(names)):
            self.is_opaque = True
        self._reflects = self._reflects or not _REFLECTION.isdisjoint(names)
        if self._reflects:
            self.add(space.values())
            self._mention(list(self._unmentioned))
        for name in outline(code).imports:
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
        if type(value) in (GeneratorType, CoroutineType):  # before 3.11, only the frame has the code's globals
            for frame in [one for one in gc.get_referents(value) if type(one) is FrameType]:
                self._add_code(frame.f_code, frame.f_globals)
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


def _is_pytests(value: Any) -> bool:
    if type(value) is ModuleType:
        module = vars(value).get("__name__")
    else:
        module = (value if type(value) in (FunctionType, type) else type(value)).__module__
    return type(module) is str and module.partition(".")[0] in ("_pytest", "pluggy")


def _is_python_class(kind: type) -> bool:
    return any(type(one) is FunctionType for base in kind.__mro__ for one in vars(base).values())
