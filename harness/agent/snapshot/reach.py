"""Could this code end that wait? Find which objects some code can get at, and which of their methods it calls.

Attributes and globals are followed only by names that the code mentions. Following every reference would tie each
thread to everything. The work is bounded by a count and not by the clock, so a busy machine gets the same answer.
"""

from __future__ import annotations

import gc
import sys
from collections import deque
from itertools import islice
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType

from .. import loops
from ..cpython import expressions, frame_memory, moves, origins
from ..cpython.expressions import outline
from ..frames import naming, stacks
from ..hooks import locks, patching, threads
from . import fields
from .fields import Field
from .scopes import Scope, parameters

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Collection, Iterable, Iterator, Mapping

    from ..cpython.expressions import Expression
    from ..frames.stacks import Site

_MOST_STEPS = 60_000
_WIDEST = 200  # of a container's items, those that are looked at before all else
_LONGEST = 50_000
_HEAP_TYPE = 1 << 9
_IS_A_FUNCTION = 0x01  # of a code's flags
_PRIMITIVES = ("Event", "Condition", "Semaphore", "BoundedSemaphore", "Barrier")


def is_queue(value: object) -> bool:
    return any(kind.__module__ in ("queue", "_queue") and "Queue" in kind.__name__ for kind in type(value).__mro__)


class Reach:
    """Give it starting points with the `add` methods, and then ask."""

    def __init__(self, most_steps: int = _MOST_STEPS) -> None:
        self.names: set[str] = set()  # that the code mentions
        self.objects: dict[int, Any] = {}
        self.codes: dict[CodeType, Mapping[str, Any]] = {}  # with their globals
        self.steps, self._most_steps = 0, most_steps
        self._unmentioned: dict[str, list[Any]] = {}  # by the name that would lead to them
        self._spaces: set[int] = set()
        self._on_stacks: dict[CodeType, list[FrameType]] = {}
        self._attributes: dict[str, list[Any]] = {}  # by name, whoever has them
        self._variables: dict[CodeType, dict[str, Any]] = {}  # those whose values are known
        self._bound: set[tuple[str, int]] = set()  # methods: the name, and the id of the object
        self._ahead: list[tuple[Scope, Expression]] = []  # attributes that running frames have yet to load
        self._stores: list[tuple[Scope, Expression, Expression]] = []  # that those have yet to make
        self._addresses: Collection[tuple[int, type]] = ()  # of objects that a job had, and holds no reference to
        self._work: deque[Any] = deque()
        self._rest: deque[list[Any]] = deque()  # of wide containers
        self._has_skipped = False  # the most of a huge container
        self._enters_loops = False  # a loop, and so each of its objects, leads to every task

    @classmethod
    def of_job(cls, job: threads.Job, frames: Iterable[FrameType] = ()) -> Reach:
        """All that a thread, a task or a job was started to do, and all the code of these frames."""
        found = cls()
        found._enters_loops = isinstance(job, threads.Record) and bool(job.loop and (job.lost_in or job.ended_at))
        for (code, name), reference in job.variables.items():
            found._variables.setdefault(code, {})[name] = reference()
        found._addresses = job.addresses
        found.add_job(job)
        found.add_frames(frames)
        return found

    def add(self, values: Iterable[Any]) -> None:
        found = list(filter(_may_lead_on, values))
        self._work.extend(found[:_WIDEST])
        if len(found) > _WIDEST:
            self._rest.append(found[_WIDEST:])

    def add_job(self, job: threads.Job) -> None:
        self.add(reference() for reference in job.objects)
        self.add(naming.attribute(job.lost_thread, name) for name in ("_args", "_kwargs"))
        for code, module in job.codes:
            if module != "threading" and not stacks.is_ours(code):
                self._add_code(code, getattr(sys.modules.get(module), "__dict__", {}))

    def add_frames(self, frames: Iterable[FrameType]) -> None:
        for frame in frames:
            self._add_code(frame.f_code, frame.f_globals)
            self._on_stacks.setdefault(frame.f_code, []).append(frame)
            variables = frame_memory.variables(frame)
            if variables is not frame.f_globals:
                self.add(variables.values())

    def add_expressions(self, scope: Scope, found: Iterable[Expression]) -> None:
        for one in found:
            if one.kind == expressions.ATTRIBUTE:
                self._mention([one.name])
                self._ahead.append((scope, one))
            elif type(one.name) is CodeType:
                self._add_code(one.name, scope.globals)
            elif not one.parts:
                self.add([scope.value(one)])

    def add_ahead(self, frames: Iterable[FrameType], *, next_round: bool = False) -> None:
        """Only what the frames would run if their wait ended. `next_round` takes in all of a loop."""
        for scope in map(Scope.of_frame, frames):
            here = scope.position
            loads = [one for one in scope.ahead(scope.outline.loads) if next_round or one.index > here]
            # In `replies.put(requests.get())` the method has been loaded before the wait, and is called after it.
            begun = [call for call in scope.ahead(scope.outline.calls) if call.parts[0].index < here < call.index]
            loads += [one for call in begun for one in call.parts[0].walk()]
            self.add_expressions(scope, [one for one in loads if one.kind != expressions.CONSTANT])
            self._stores += [one for one in _stores_ahead(scope) if next_round or one[1].index > here]

    @property
    def complete(self) -> bool:
        self.explore()
        return not (self._work or self._rest or self._has_skipped)

    def explore(self) -> None:
        while (self._work or self._rest) and self.steps < self._most_steps:
            if not self._work:
                self._work.extend(self._rest.popleft())
            value = self._work.popleft()
            self.steps += 1
            if id(value) not in self.objects:
                self.objects[id(value)] = value
                self._visit(value)

    def has(self, subject: object) -> bool:
        self.explore()
        return id(subject) in self.objects or (id(subject), type(subject)) in self._addresses

    def may_call(self, methods: Collection[str], subject: object) -> bool:
        """Whether the code can get at the subject, and calls one of these methods on what may be the subject."""
        if type(subject) is Field:
            return self._may_change(methods, subject)
        if not self.has(subject):
            return False
        if any((method, id(subject)) in self._bound for method in methods):
            return True
        return any(not known or is_among(subject, known) for _, known in self._uses(methods))

    def sure_call(self, methods: Collection[str], subject: object) -> Site | None:
        """Where the code calls one of these methods on what is known to be the subject."""
        self.explore()
        if type(subject) is Field:
            sure = (site for site, known in self._writes(subject) if any(map(subject.is_owned_by, known)))
            return next(sure, self.sure_call(methods, subject.owner) if subject.kind == fields.ITEMS else None)
        return next((site for site, known in self._uses(methods) if is_among(subject, known)), None)

    def calls_any(self, names: Collection[str]) -> bool:
        """Whether the code calls a function of one of these names, other than within the standard library."""
        self.explore()
        wrapped = [one.__name__ for one in self.objects.values() if type(one) is patching.BuiltinWrapper]
        own = (code.co_names for code in self.codes if not origins.is_standard(code.co_filename))
        return any(not set(names).isdisjoint(some) for some in (wrapped, [name for name, _ in self._bound], *own))

    def _may_change(self, methods: Collection[str], field: Field) -> bool:
        self.explore()
        if field.kind in (fields.ATTRIBUTE, fields.ITEMS) and not self._has_the_owner(field):
            return False
        if any(not known or any(map(field.is_owned_by, known)) for _, known in self._writes(field)):
            return True
        own = [code for code in self.codes if not origins.is_standard(code.co_filename)]
        if field.kind != fields.ITEMS:
            return any(field.name in code.co_names and moves.deletes(outline(code), field.name) for code in own)
        if any(self._may_extend(code, field.owner) for code in own):
            return True
        return self.may_call(methods, field.owner) or any(
            moves.deletes_items(outline(code)) for code in own if self._names_it(code, field.owner)
        )

    def _may_extend(self, code: CodeType, container: object) -> bool:
        """With an operator that changes it in place."""
        scope = Scope(code, {}, self.codes[code])
        changes = [one.parts for one in scope.outline.operations if one.name in ("+=", "-=", "|=", "&=")]
        found = (
            self._candidates(scope, left) for left, right in changes if type(scope.value(right)) not in (int, float)
        )
        return any(not known or is_among(container, known) for known in found)

    def _has_the_owner(self, field: Field) -> bool:
        return self.has(field.owner) or (field.kind == fields.ATTRIBUTE and self.has(type(field.owner)))

    def _names_it(self, code: CodeType, value: object) -> bool:
        """Whether the code may have the value in a variable, or in a global or an attribute that it names."""
        named = [one for name in code.co_names for one in (self.codes[code].get(name), *self._attributes.get(name, ()))]
        return bool(code.co_freevars or code.co_varnames[1:] or not named) or any(one is value for one in named)

    def _writes(self, field: Field) -> Iterator[tuple[Site, list[Any]]]:
        """Each store that may change the field, with the objects that it may go to; none if that is not known."""
        for scope, target, value in [*self._stores, *self._stores_in_code(field)]:
            if field.is_changed_by(value) and field.is_variable(scope, target):
                yield scope.outline.site(target.index), [field]
            elif field.is_changed_by(value) and field.may_be(target) and not self._fills_a_new_object(scope, target):
                yield scope.outline.site(target.index), self._owners(scope, target.parts[0], field)

    def _fills_a_new_object(self, scope: Scope, target: Expression) -> bool:
        """Unless the user's code calls a constructor again, to reset an object."""
        if scope.code.co_name != "__init__" or scope.frame is not None or not _is_self(scope, target.parts[0]):
            return False
        naming_it = (code for code in self.codes if "__init__" in code.co_names and code.co_flags & _IS_A_FUNCTION)
        return all(code.co_name == "__init__" or origins.is_installed(code.co_filename) for code in naming_it)

    def _stores_in_code(self, field: Field) -> Iterator[tuple[Scope, Expression, Expression]]:
        """A script's top level runs once, and a function that is called again has new variables."""
        for code, space in list(self.codes.items()):
            if code.co_name == "<module>" or (field.kind == fields.CELL and field.name in code.co_cellvars):
                for frame in self._on_stacks.get(code, ()):
                    yield from _stores_ahead(Scope.of_frame(frame))
            elif field.name in (*code.co_names, *code.co_freevars) or (
                field.kind == fields.ITEMS and not origins.is_standard(code.co_filename)
            ):
                scope = Scope(code, self._variables.get(code, {}), space)
                yield from ((scope, target, value) for target, value in scope.outline.stores)

    def _owners(self, scope: Scope, owner: Expression, field: Field) -> list[Any]:
        """The objects that a store may go to. A method's own object is one of a class that has that method."""
        found = self._candidates(scope, owner)
        name = scope.code.co_name
        if not found and _is_self(scope, owner) and field.kind == fields.ATTRIBUTE:
            defined = [vars(kind)[name] for kind in type(field.owner).__mro__ if name in vars(kind)]
            is_a_method = any(
                getattr(one, "__code__", None) is scope.code
                for one in self._attributes.get(name, ())
                if type(one) is FunctionType
            )
            return [None] if is_a_method and not defined else []
        return found

    def _uses(self, methods: Collection[str]) -> Iterator[tuple[Site, list[Any]]]:
        """Each place that loads one of these methods, with the objects that it may be of; none if that is not known."""
        for scope, load in self._ahead:
            if load.name in methods:
                owner = scope.value(load.parts[0])
                yield scope.outline.site(load.index), [] if owner is None else [owner]
        wanted = set(methods)
        for code, space in self.codes.items():
            if not wanted.isdisjoint(code.co_names):
                scope = Scope(code, self._variables.get(code, {}), space)
                for load in scope.outline.loads:
                    if load.kind == expressions.ATTRIBUTE and load.name in wanted:
                        yield scope.outline.site(load.index), self._candidates(scope, load.parts[0])

    def _candidates(self, scope: Scope, owner: Expression) -> list[Any]:
        value = scope.value(owner)
        if owner.kind == expressions.ATTRIBUTE:
            named = self._attributes.get(owner.name, []) if value is None else [value]
            return [] if any(type(one) is property for one in named) else named
        return [] if value is None or _changes_each_round(scope.code, owner) else [value]

    def has_queued_work(self) -> bool:
        """The code takes from a queue that is not empty."""
        self.explore()
        found = list(self.objects.values())
        if "popleft" in self.names and any(type(one) is deque and one and self._is_taken(one) for one in found):
            return True
        return not self.names.isdisjoint(["get", "get_nowait"]) and any(is_queue(q) and naming.items(q) for q in found)

    def _is_taken(self, items: object) -> bool:
        return self.sure_call(["popleft"], items) is not None

    def _visit(self, value: Any) -> None:
        kind = type(value)
        if kind is FunctionType:
            self._visit_function(value)
        elif kind is CodeType:
            self._add_code(value, {})
        elif kind is ModuleType:
            file = vars(value).get("__file__")
            if type(file) is str and not origins.is_standard(file):
                self._add_space(vars(value), value)
        elif issubclass(kind, type):
            self._visit_class(value)
        elif kind in (BuiltinMethodType, MethodType):
            self._visit_method(value)
        elif kind.__module__ != "threading" or kind.__name__ not in _PRIMITIVES:
            self._visit_instance(value)

    def _visit_function(self, function: FunctionType) -> None:
        if function.__module__ not in ("threading", "queue") and not stacks.is_ours(function.__code__):
            self._add_code(function.__code__, function.__globals__)
            self.add([*naming.closure(function).values(), *(function.__defaults__ or ())])

    def _visit_class(self, kind: type) -> None:
        """For a class that the code has in hand, and so may call."""
        self._add_methods(kind)

    def _add_methods(self, kind: type) -> None:
        if id(kind) not in self._spaces:
            for base in kind.__mro__[:-1]:
                self._add_space(vars(base), base)

    def _visit_method(self, method: Any) -> None:
        function = getattr(method, "__func__", method)
        self.add([method.__self__, function])
        if function is method or type(function) is FunctionType:
            self._mention([function.__name__])
            self._bound.add((function.__name__, id(method.__self__)))
        if type(method.__self__) is locks.Lock and getattr(function, "__name__", "") in ("__exit__", "release_lock"):
            self._bound.add(("release", id(method.__self__)))

    def _visit_instance(self, value: Any) -> None:
        kind = type(value)
        if self._stops_at(value):
            self.add(list(naming.attribute(value, "_queue") or ()))
        elif is_queue(value):
            self._add_methods(kind)
            self.add(naming.items(value))
        elif kind.__flags__ & _HEAP_TYPE and naming.attributes(value) and not issubclass(kind, (list, dict, set)):
            self._add_space(naming.attributes(value), value)
            self._add_methods(kind)
        else:  # containers, cells, partials, coroutines; a coroutine's frame also refers to all its globals
            parts = [part for part in self._parts(value) if part is not kind]
            self._add_methods(kind)
            self.add(part for part in parts if not (type(part) is dict and "__name__" in part))

    def _parts(self, value: Any) -> list[Any]:
        """Of a huge container, only the first: to copy it would hold the program up."""
        base: Any = next(
            (one for one in (list, tuple, set, frozenset, deque, dict) if issubclass(type(value), one)), None
        )
        if base is None or base.__len__(value) <= _LONGEST:
            return gc.get_referents(value)
        first = list(islice(dict.values(value) if base is dict else base.__iter__(value), _WIDEST))
        self._has_skipped = self._has_skipped or any(map(_may_lead_on, first))
        return first

    def _stops_at(self, value: object) -> bool:
        return not self._enters_loops and str(type(value).__module__).startswith(loops.MODULES)

    def _add_code(self, code: CodeType, space: Mapping[str, Any]) -> None:
        if self.codes.get(code):
            return
        self.codes[code] = space
        self.add(space[name] for name in code.co_names if name in space)
        self._mention(code.co_names)
        for constant in code.co_consts:
            if type(constant) is CodeType:
                self._add_code(constant, space)

    def _add_space(self, space: Mapping[str, Any], owner: object) -> None:
        if id(owner) not in self._spaces:
            self._spaces.add(id(owner))
            for name, value in list(space.items()):
                self._attributes.setdefault(name, []).append(value)
                if name in self.names or name == "__call__":
                    self.add([value])
                else:
                    self._unmentioned.setdefault(name, []).append(value)

    def _mention(self, names: Iterable[str]) -> None:
        for name in names:
            self.names.add(name)
            if name in self._unmentioned:
                self.add(self._unmentioned.pop(name))


def _stores_ahead(scope: Scope) -> list[tuple[Scope, Expression, Expression]]:
    following = scope.outline.flow.following(scope.position, raising=True)
    return [(scope, target, value) for target, value in scope.outline.stores if target.index in following]


def _is_self(scope: Scope, owner: Expression) -> bool:
    return owner.kind == expressions.VARIABLE and owner.name in parameters(scope.code)[:1]


def ahead_of(frames: Iterable[FrameType], *, next_round: bool = False) -> Reach:
    found = Reach()
    found.add_ahead(frames, next_round=next_round)
    return found


def foreign_names(code: CodeType, space: Mapping[str, Any]) -> set[str]:
    """The names that the code mentions, but for the globals that are the user's own, and so may be called anything."""
    return {name for name in code.co_names if name not in space or _is_imported(space[name])}


def _is_imported(value: object) -> bool:
    is_library_function = type(value) is FunctionType and origins.is_installed(value.__code__.co_filename)
    return is_library_function or type(value) in (BuiltinMethodType, ModuleType)


def _may_lead_on(value: object) -> bool:
    return type(value) not in (str, bytes, int, float, bool, type(None))


def is_among(subject: object, known: list[Any]) -> bool:
    """A lock of multiprocessing is waited for through the semaphore inside it."""
    return any(one is subject or naming.attribute(one, "_semlock") is subject for one in known)


def _changes_each_round(code: CodeType, variable: Expression) -> bool:
    """A variable that a loop sets has had other values than its present one, and will have more."""
    found = outline(code)
    stores = [target for target, _ in found.stores if (target.kind, target.name) == (variable.kind, variable.name)]
    return not variable.parts and any(one.index in found.flow.following(one.index) for one in stores)
