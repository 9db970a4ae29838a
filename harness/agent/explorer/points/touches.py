"""Find the objects that a thread's next step touches, from the values on its stack. None of the program's code runs.

The answer may be too large, and must never be too small: a search leaves out the orders of steps that do not conflict.
So whatever no rule here covers may touch anything.
"""

from __future__ import annotations

import gc
import sys
import threading
from _functools import partial  # type: ignore[import-not-found,unused-ignore]
from _weakref import ref
from types import (
    BuiltinFunctionType,
    FunctionType,
    GeneratorType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    WrapperDescriptorType,
)

from ...cpython import frame_memory, lazy_imports, versions
from ...cpython.frame_memory import Missing
from ...cpython.sites.actions import Action, iterates_when_called
from ...cpython.sites.values import ARE_READABLE
from ...frames import naming, stacks
from ...hooks import patching
from ...hooks.patching import BuiltinWrapper
from ..core.operations import DOES_ANYTHING, EVERY_OBJECT, READS_ANYTHING, WHOLE
from . import finalizers, kinds, natives
from .identities import Identities
from .kinds import CONSTANT, CONTAINER, ITERATOR, NATIVE, OPAQUE, PLAIN, SCHEDULED
from .scope import KIT, Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Sequence

    from ..core.operations import Touch

# The numbers of things that are no single object.
CLASSES, _CLOCK, _OUTPUT = 1, 2, 3
_THREAD_NAMES = 4  # the count behind the default names of threads
_NATIVE_STATE = 5  # whatever unknown native code keeps for itself
_KERNEL = 6  # files, pipes, sockets and all else that system calls work on
# The parts of things that are no attributes and no keys.
_MEMORY = "<memory>"  # of the native state: what buffers may share
_ORDER = "<order>"  # of a dictionary's keys
_INSIDE = "<inside>"  # the state of an Event or a Queue
_STATE, _FACTS, _START = "<state>", "<facts>", "<start>"  # of a Thread: whether it runs; its name and id; its start
_OF_A_THREAD = frozenset(patching.original(threading.Thread, "__init__").__code__.co_names)
_OF_A_TIMER = frozenset(["function", "args", "kwargs", "interval"])
ANY_CALLEE = object()
_MOST_PARTS = 200
_NATIVE_FUNCTIONS = (BuiltinFunctionType, MethodWrapperType, MethodDescriptorType, WrapperDescriptorType)
_CALLABLES = (MethodType, partial, BuiltinWrapper, *_NATIVE_FUNCTIONS)
_ATOMS = frozenset([int, str, float, bool, bytes, type(None), type, FunctionType])
_class_dictionary = vars(type)["__dict__"].__get__
_arguments_of = vars(BaseException)["args"].__get__
_UNKNOWN = memoryview(b"")  # stands for arguments that cannot be seen


def is_on_an_object(touch: Touch) -> bool:
    """One that the program knows, so that a story or a survey can go by it."""
    return touch[0] not in (EVERY_OBJECT, _CLOCK, _OUTPUT, _THREAD_NAMES) and touch[1] != _ORDER


def _dictionary(value: object) -> Any:
    """None if it has none, or if asking would run the program's code, as with a proxy."""
    is_plain = type(naming.of_class(value, "__dict__")) in (GetSetDescriptorType, MemberDescriptorType)
    return naming.own_dictionary(value) if is_plain else None


def _is_beyond_sight(attribute: str, member: object, writes: bool) -> bool:
    """The interpreter reads a special attribute without a step, and a property may run native code."""
    if writes and attribute.startswith("__") and attribute.endswith("__"):
        return True
    return type(member) is property and type(member.fset if writes else member.fget) is not FunctionType


def _is_a_native_method(owner: object, member: object) -> bool:
    """Or a part of a callable. To look either up changes nothing, and shows nothing that could change."""
    return type(member) in _NATIVE_FUNCTIONS or type(owner) in _CALLABLES


def _fills_in(container: object) -> bool:
    """Whether a look at a missing key adds it, as in a defaultdict."""
    return type(naming.of_class(container, "default_factory")) is MemberDescriptorType


def _has_parts_in_sight(kind: int, class_name: str, deep: bool) -> bool:
    if kind == ITERATOR:
        return class_name != "generator"
    return kind == CONTAINER and (deep or class_name.endswith(("_keys", "_values", "_items", "proxy")))


def _has_paths(template: object) -> bool:
    return type(template) is str and ("." in template or "[" in template)


def _names_an_attribute(arguments: Sequence[Any]) -> bool:
    return len(arguments) > 1 and type(arguments[1]) is str


def _is_used_by_threading(thread: object, attribute: str) -> bool:
    return attribute in _OF_A_THREAD or (attribute in _OF_A_TIMER and issubclass(type(thread), threading.Timer))


def _code_of(callee: Any) -> object:
    function = callee.__func__ if type(callee) is MethodType else callee
    return function.__code__ if type(function) is FunctionType else None


class Finder:
    """Each kind of `Action` is a method, which adds to `found`."""

    def __init__(self, scope: Scope, identities: Identities) -> None:
        self._scope, self._number = scope, identities.of
        self.found: list[Touch] = []
        self.guarded: list[Touch] = []  # what `threading` or `queue` will touch once it has its own lock
        self._reached: list[Touch] = []  # by native code in this step, beyond what `found` has by name
        self._is_divisible = False  # other threads could really run in the midst of this step
        self._parts = 0
        self._calls_the_kernel = False
        self.threads_seen: list[int] = []  # the ids of the Threads whose start it could see, or EVERY_OBJECT
        # These four are about all steps so far.
        self.insides: set[int] = set()  # the containers of the queues
        self.looks_inside = False  # at what `threading` or `queue` changes without switch points
        self.followed: set[int] = set()  # the ids of the weak references that were called
        self.makes_a_finalizer = False  # one that takes no steps

    def begin(self) -> None:
        self.found, self.guarded, self._reached, self.threads_seen = [], [], [], []
        self._is_divisible, self._calls_the_kernel, self._parts = False, False, 0
        self.callee: object = None  # the code whose result goes straight to the stack, or ANY_CALLEE

    def by_atomicity(self) -> tuple[list[Touch], list[Touch]]:
        """What the step touches in one piece, and what it touches while other threads may run."""
        touches = [one for one in (*self.found, *self._reached) if one[0] < 0 or one[0] in (_NATIVE_STATE, _KERNEL)]
        if not self._is_divisible:
            return touches, [touch for touch in touches if touch[1] == _START]
        if self._parts > _MOST_PARTS:
            touches.append(READS_ANYTHING)
        return [(_KERNEL, WHOLE, True)] if self._calls_the_kernel else [], touches

    def at(self, frame: FrameType, action: Action) -> None:
        if not ARE_READABLE:
            return self._in_native_code(natives.UNKNOWN)
        try:
            values = frame_memory.operands(frame, action.top, action.operands) if action.operands else ()
            getattr(self, action.kind)(values, action, frame)
        except Exception:  # the stack is nearly full, or a metaclass is in the way
            self._in_native_code(natives.UNKNOWN)

    # The actions

    def nothing(self, *_: object) -> None:
        pass

    def anything(self, *_: object) -> None:
        """The interpreter's own work, on values that cannot be named."""
        self._in_native_code(natives.UNKNOWN if versions.IS_FREE_THREADED else natives.KEEPS_THE_GIL)

    def attribute(self, values: Sequence[Any], action: Action, *_: object) -> None:
        self._attribute(values[0], action.name, action.writes)
        self.callee = ANY_CALLEE

    def _attribute(self, owner: Any, attribute: str, writes: bool) -> None:
        kind, member = kinds.of_class(type(owner)), naming.of_class(owner, attribute)
        is_a_class = issubclass(type(owner), type)
        self.found.append((CLASSES, attribute, writes and is_a_class))
        if kind == OPAQUE or _is_beyond_sight(attribute, member, writes):
            self.anything()
        elif kind == NATIVE and not _is_a_native_method(owner, member):
            self.found.append((EVERY_OBJECT, WHOLE, writes))
        if type(member) is not FunctionType:
            self._of_threading(owner, attribute, type(member) is property, writes)
        if is_a_class and writes:  # `vars` gives a view of this dictionary
            self._entry(gc.get_referents(_class_dictionary(owner))[0], attribute, writes)
        elif kind != CONSTANT and not is_a_class:
            self._stored_attribute(owner, attribute, member, writes)

    def _stored_attribute(self, owner: Any, attribute: str, member: object, writes: bool) -> None:
        space = _dictionary(owner)
        if space is not None and type(member) is not MemberDescriptorType:
            self._entry(space, attribute, writes)
            if not writes and lazy_imports.may_be_a_submodule(owner, space, attribute):
                self.anything()
        elif type(member) not in (FunctionType, *_NATIVE_FUNCTIONS) and type(owner) is not threading.local:
            self.found.append((self._number(owner), attribute, writes))

    def _entry(self, space: Any, key: str, writes: bool) -> None:
        """Of a dictionary of attributes or variables. A new key comes last, so its order with other new ones shows."""
        self.found.append((self._number(space), key, writes))
        if writes and not (issubclass(type(space), dict) and dict.__contains__(space, key)):
            self.found.append((self._number(space), _ORDER, True))
        if not writes and lazy_imports.is_pending_in(space, key):  # To read it is to run an import statement.
            self.anything()

    def _of_threading(self, owner: Any, attribute: str, is_property: bool, writes: bool) -> None:
        """If the owner is one of `threading`'s or `queue`'s, their code also uses the attribute, without a step."""
        if kinds.is_trusted(type(owner)):
            self.found.append((self._number(owner), _INSIDE, writes))
            is_opened = self._scope.has_insides and not issubclass(type(owner), threading.Condition)
            is_a_method = type((_dictionary(owner) or {}).get(attribute)) in _CALLABLES
            is_steady = is_property and attribute in ("parties", "broken")
            self.looks_inside |= not (is_steady or is_opened or is_a_method)
        elif issubclass(type(owner), threading.Thread) and (is_property or _is_used_by_threading(owner, attribute)):
            self.found.append((self._number(owner), _FACTS, writes))
            is_anothers = (_dictionary(owner) or {}).get("_ident") not in (None, threading.get_ident())
            self.looks_inside |= is_anothers and not is_property
            if attribute in ("ident", "native_id"):
                self.threads_seen.append(id(owner))

    def global_variable(self, _: object, action: Action, frame: FrameType) -> None:
        self._entry(frame.f_globals, action.name, action.writes)
        if not action.writes and action.name not in frame.f_globals:
            self._entry(frame.f_builtins, action.name, False)

    def named_variable(self, values: object, action: Action, frame: FrameType) -> None:
        """In the body of a module or a class."""
        self.global_variable(values, action, frame)
        self._entry(frame.f_locals, action.name, action.writes)

    def cell(self, _: object, action: Action, frame: FrameType) -> None:
        self.found.append((self._number(frame_memory.variable(frame, action.cell)), WHOLE, action.writes))

    def item(self, values: Sequence[Any], action: Action, *_: object) -> None:
        container, key = values
        if type(container) is dict and type(key) is str and key:
            self.found.append((self._number(container), key, action.writes))
            if action.writes:
                self.found.append((self._number(container), _ORDER, True))
        else:
            self._subscript(container, key, action.writes, is_slice=type(key) is slice)

    def items(self, values: Sequence[Any], action: Action, *_: object) -> None:
        """A slice whose two ends are on the stack."""
        self._subscript(values[0], values[1], action.writes, is_slice=True)

    def _subscript(self, container: Any, key: object, writes: bool, *, is_slice: bool) -> None:
        fills_in = _fills_in(container)
        self.touch(container, writes or fills_in, deep=False, is_atomic=not (fills_in or is_slice))
        self.touch(key)
        if fills_in:
            self.calling(container.default_factory, ())
        if writes and is_slice:  # It goes through the new value too, which may be an iterator.
            self.anything()

    def glance(self, values: Sequence[Any], *_: object) -> None:
        for value in values:
            self.touch(value, deep=False)

    def advance(self, values: Sequence[Any], *_: object) -> None:
        self.glance(values)
        self.callee = values[0].gi_code if type(values[0]) is GeneratorType else None

    def measure(self, values: Sequence[Any], *_: object) -> None:
        """A length, or a test of truth."""
        for value in values:
            self.touch(value, deep=False, is_atomic=True)

    def operate(self, values: Sequence[Any], *_: object) -> None:
        for value in values:
            self.touch(value)

    returning = operate  # Native code may look into what it gets, as `all` does.

    def contains(self, values: Sequence[Any], *_: object) -> None:
        self.touch(values[0])
        is_hashed = issubclass(type(values[1]), (dict, set, frozenset))
        self.touch(values[1], deep=not is_hashed, is_atomic=is_hashed)

    def update(self, values: Sequence[Any], *_: object) -> None:
        self.touch(values[0], kinds.of_class(type(values[0])) != PLAIN, deep=False)
        self.touch(values[1])

    def raising(self, values: Sequence[Any], *_: object) -> None:
        """An exception gets its traceback and its context."""
        for value in values:
            if issubclass(type(value), BaseException):
                self.found.append((self._number(_dictionary(value)), WHOLE, True))

    def enter(self, values: Sequence[Any], *_: object) -> None:
        self.calling(naming.of_class(values[0], "__enter__"), values)

    def leave(self, values: Sequence[Any], *_: object) -> None:
        """The manager's method lies beneath the exception, if there is one."""
        found = [at for at, one in enumerate(values) if type(one) in (FunctionType, *_CALLABLES)]
        for at in found:
            self.calling(values[at], values[at + 1 : at + 2] if type(values[at]) is FunctionType else ())
        if not found:
            self.anything()

    def call(self, values: Sequence[Any], *_: object) -> None:
        function, *arguments = [value for value in values if value is not Missing]
        self.calling(function, arguments)
        self.callee = _code_of(function)

    def spread(self, values: Sequence[Any], *_: object) -> None:
        function, *packed = [value for value in values if value is not Missing]
        self.glance(packed)
        parts = [
            one if type(one) in (tuple, list) else one.values() if type(one) is dict else [_UNKNOWN] for one in packed
        ]
        self.calling(function, [argument for part in parts for argument in part])
        self.callee = _code_of(function)

    # Objects

    def touch(self, value: Any, writes: bool = False, *, deep: bool = True, is_atomic: bool = False) -> None:
        """What native code may do with a value. The methods of a Python class have steps of their own.

        `is_atomic` says that a built-in container does this in one piece even without the GIL.
        """
        if type(value) in _ATOMS:
            return
        if type(value) in _CALLABLES:
            return self.calling(value, [_UNKNOWN]) if deep else None
        if value is _UNKNOWN:
            return self.found.append(DOES_ANYTHING)
        kind = min(kinds.of_class(type(value)), NATIVE)
        if kind == NATIVE and natives.is_only_for_the_user(value):
            return self.found.append((_OUTPUT, WHOLE, True))
        self._parts += 1
        if kind == NATIVE:
            self._touch_native_insides(value)
        if self._parts > _MOST_PARTS:
            self.found.append((EVERY_OBJECT, WHOLE, writes))
        elif kind == SCHEDULED:
            self.found.append((id(value), WHOLE, writes))
        elif kind != CONSTANT:
            self._note_division(kind, deep, is_atomic)
            self._touch_object(value, kind, writes, deep)

    def _touch_native_insides(self, value: Any) -> None:
        self._in_native_code(natives.of_class(type(value)))
        if natives.is_a_file(value):
            self._reached.append((_KERNEL, WHOLE, True))

    def _note_division(self, kind: int, deep: bool, is_atomic: bool) -> None:
        """Without the GIL, other threads can come between the parts of most work on an object."""
        is_one_piece = (kind == CONTAINER and is_atomic) or (kind == PLAIN and not deep)
        self._is_divisible |= versions.IS_FREE_THREADED and not is_one_piece

    def _touch_object(self, value: Any, kind: int, writes: bool, deep: bool) -> None:
        name = type(value).__name__
        if type(value) not in (tuple, frozenset):
            changes = writes or kind in (ITERATOR, NATIVE) or (deep and _fills_in(value))
            self.found.append((self._number(value), WHOLE, changes))
        if name in ("bytearray", "memoryview", "array", "mmap"):  # Another object may be a view of the same memory.
            self._reached.append((_NATIVE_STATE, _MEMORY, writes or kind == NATIVE))
        if deep:
            self._touch_attributes(value, writes and kind == PLAIN)
        if _has_parts_in_sight(kind, name, deep):
            self._touch_parts(value, kind, deep)

    def _touch_attributes(self, value: Any, writes: bool) -> None:
        space = _dictionary(value) if type(value).__dictoffset__ else None
        if space is not None:
            self.found.append((self._number(space), WHOLE, writes))
        if issubclass(type(value), BaseException):
            self.touch(_arguments_of(value))

    def _touch_parts(self, value: Any, kind: int, deep: bool) -> None:
        name, parts = type(value).__name__, gc.get_referents(value)
        calls_them = name in ("map", "filter", "callable_iterator") or type(value).__module__ == "itertools"
        if len(parts) > _MOST_PARTS:
            self.found.append(READS_ANYTHING)
        for part in parts[:_MOST_PARTS]:
            self.touch(part, deep=deep or calls_them or (kind == ITERATOR and type(part) is tuple))

    # Calls

    def _in_native_code(self, manner: int, arguments: Sequence[Any] = ()) -> None:
        """It may touch anything. While other threads run, it can only do what its `manner` in `natives.py` allows."""
        self.found.append(DOES_ANYTHING)
        self._is_divisible |= manner != natives.KEEPS_THE_GIL
        self._calls_the_kernel |= manner in (natives.CALLS_THE_KERNEL, natives.UNKNOWN)
        if manner == natives.CALLS_THE_KERNEL and any(map(natives.is_written_in_parts, arguments)):
            self._reached.append((_KERNEL, WHOLE, True))
        if manner == natives.UNKNOWN:
            self._reached.append((_NATIVE_STATE, WHOLE, True))
        found, self.found = self.found, self._reached
        try:
            for value in arguments:
                self.touch(value, True)
        finally:
            self.found = found

    def calling(self, function: Any, arguments: Sequence[Any]) -> None:
        kind = type(function)
        if kind is FunctionType:
            self._in_python(function, arguments)
            if iterates_when_called(function.__code__):
                self.glance(arguments)
        elif kind is MethodType:
            self.calling(function.__func__, [function.__self__, *arguments])
        elif kind is partial:
            self.touch(function.keywords, deep=False)
            self.calling(function.func, [*function.args, *arguments, *function.keywords.values()])
        elif kind is BuiltinWrapper:
            self._replaced(function.__name__, arguments)
        elif kind in _NATIVE_FUNCTIONS:
            owner = getattr(function, "__self__", Missing)
            if type(owner) is type(sys):
                self._of_a_module(owner.__name__, function.__name__, arguments)
            else:
                self._method(function.__name__, arguments if owner is Missing else [owner, *arguments])
        elif issubclass(kind, type) and type(naming.of_class(function, "__call__")) is not FunctionType:
            self._making(function, arguments)
        elif type(naming.of_class(function, "__call__")) is FunctionType:
            self.calling(naming.of_class(function, "__call__"), [function, *arguments])
        elif function is not None:
            if issubclass(kind, ref):
                self.followed.add(id(function))
            self._in_native_code(natives.of_class(kind), [function, *arguments])

    def _replaced(self, name: str, arguments: Sequence[Any]) -> None:
        """A built-in function that a hook stands in for."""
        if name == "print":
            self._printing(arguments)
        elif name in kinds.CLOCKS:
            self.found.append((_CLOCK, WHOLE, True))
        elif name != "sleep":
            self.found.append(DOES_ANYTHING)

    def _printing(self, arguments: Sequence[Any]) -> None:
        self.operate(arguments)
        self.found += [(self._number(vars(sys)), "stdout", False), (_OUTPUT, WHOLE, True)]
        if not natives.is_only_for_the_user(sys.stdout):
            self.touch(sys.stdout, True)

    def _making(self, made: type, arguments: Sequence[Any]) -> None:
        kind = kinds.of_class(made)
        if issubclass(made, ref):
            self.makes_a_finalizer |= any(finalizers.has_no_steps(callback) for callback in arguments[1:2])
        if issubclass(made, threading.Thread):
            self.found.append((_THREAD_NAMES, WHOLE, True))
        if made.__module__ in ("builtins", "_thread", "collections") and made.__name__ in kinds.IGNORE | kinds.GLANCE:
            self._built_in(made.__name__, arguments)
        elif kind >= NATIVE:
            self._in_native_code(natives.of_class(made), arguments)
        elif kind != PLAIN or any(base.__name__ in kinds.READ for base in made.__mro__):
            self.operate(arguments)

    def _of_a_module(self, module: str, name: str, arguments: Sequence[Any]) -> None:
        if module in ("builtins", "_thread"):
            self._built_in(name, arguments)
        elif module in kinds.READING_MODULES:
            self.operate(arguments)
        elif module in kinds.CHANGING_MODULES:
            for value in arguments:
                self.touch(value, True)
        elif f"{module}.{name}" not in kinds.IGNORING_FUNCTIONS:
            self._in_native_code(natives.of_module(module), arguments)

    def _built_in(self, name: str, arguments: Sequence[Any]) -> None:
        if name.endswith("attr") and _names_an_attribute(arguments):
            self._attribute(arguments[0], arguments[1], name in ("setattr", "delattr"))
        elif name in ("len", "bool"):
            self.measure(arguments)
        elif name in kinds.GLANCE and not any(type(one) in _CALLABLES for one in arguments):
            self.glance(arguments)
        elif name in kinds.READ:
            self.operate(arguments)
        elif name == "print":
            self._printing(arguments)
        elif name not in kinds.IGNORE:
            self._in_native_code(natives.of_module("builtins"), arguments)

    def _method(self, name: str, arguments: Sequence[Any]) -> None:
        if name in ("__setattr__", "__getattribute__", "__delattr__") and _names_an_attribute(arguments):
            return self._attribute(arguments[0], arguments[1], name != "__getattribute__")
        if not arguments or arguments[0] is None or name == "__setstate__":
            return self._in_native_code(natives.UNKNOWN, arguments)
        owner = arguments[0]
        if issubclass(type(owner), type) and name != "__new__":
            return self._in_native_code(natives.of_class(owner), arguments[1:])
        if name in ("format", "format_map") and _has_paths(owner):
            self.found.append(READS_ANYTHING)  # a field may name an attribute of an attribute
        writes, deep = name not in kinds.READING_METHODS, name in kinds.SEARCHING_METHODS
        self.touch(owner, writes, deep=deep, is_atomic=name in natives.ATOMIC_METHODS)
        if kinds.of_class(type(owner)) >= NATIVE and not natives.is_only_for_the_user(owner):
            self._in_native_code(natives.of_class(type(owner)), arguments[1:])
        if name not in kinds.STORING_METHODS:
            self.operate(arguments[1:])

    def _in_python(self, function: Any, arguments: Sequence[Any]) -> None:
        """Only code without switch points does anything in the step that calls it."""
        code, module = function.__code__, str(function.__globals__.get("__name__"))
        owner = arguments[0] if arguments else None
        if self._scope.covers(code, module):
            return
        if code.co_filename.startswith(KIT):
            for argument in arguments:
                if type(argument) in _CALLABLES:
                    self.calling(argument, [_UNKNOWN])
        elif module not in ("threading", "queue") and not stacks.is_ours(code):
            self._in_native_code(natives.of_module(module), arguments)
        elif issubclass(type(owner), threading.Thread):
            self._of_a_thread(owner, function.__name__)
        elif stacks.is_ours(code):  # a hook, whose own step follows
            if kinds.of_class(type(owner)) != SCHEDULED and not issubclass(type(owner), threading.Condition):
                self.found.append(DOES_ANYTHING)
        elif code.co_varnames[:1] == ("self",):
            self._under_its_lock(code.co_name, owner, arguments[1:])
        elif code.co_name not in kinds.HARMLESS:  # such as `enumerate`
            self.threads_seen.append(EVERY_OBJECT)
            self.found.append(DOES_ANYTHING)

    def _under_its_lock(self, method: str, owner: Any, arguments: Sequence[Any]) -> None:
        """A method of an Event, a Queue or the like."""
        if method in ("is_set", "isSet", "locked"):
            self.found.append((self._number(owner), _INSIDE, False))
        elif method != "__init__":
            self.guarded.append((self._number(owner), _INSIDE, True))
            state = _dictionary(owner) or {}
            items = state.get("queue")
            if items is not None:
                self.guarded.append((self._number(items), WHOLE, True))
                self.insides.add(self._number(items))
            if items is not None and any(kind.__name__ == "PriorityQueue" for kind in type(owner).__mro__):
                self._compare_under_the_lock([items, *arguments])
            # A Condition calls the predicate of `wait_for`, and a Barrier its action.
            for callback in arguments if method == "wait_for" else [state.get("_action")]:
                if callable(callback):
                    self.calling(callback, ())

    def _compare_under_the_lock(self, values: Sequence[Any]) -> None:
        found, self.found = self.found, self.guarded
        try:
            self.operate(values)
        finally:
            self.found = found

    def _of_a_thread(self, thread: Any, method: str) -> None:
        """`start` checks that the thread has not started, and starts it, with no lock around the two."""
        self.found.append((self._number(thread), _STATE, True))
        if method in ("join", "is_alive"):
            self.threads_seen.append(id(thread))
        else:
            self.found.append((self._number(thread), _FACTS, True))
        if method == "start":
            self._reached.append((self._number(thread), _START, True))
