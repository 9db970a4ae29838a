"""Find the objects that a thread's next step touches, from the values on its stack. None of the program's code runs.

The answer may be too large, and must never be too small: a search leaves out the orders of steps that do not conflict.
So whatever no rule here covers may touch anything.
"""

from __future__ import annotations

import gc
import sys
import threading
from _functools import partial  # type: ignore[import-not-found,unused-ignore]
from types import (
    BuiltinFunctionType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    WrapperDescriptorType,
)

from ...frames import naming, stacks, value_stacks, with_blocks
from ...frames.value_stacks import Missing
from ...hooks.patching import BuiltinWrapper
from ..core.operations import DOES_ANYTHING, EVERY_OBJECT, READS_ANYTHING, WHOLE
from . import kinds
from .identities import Identities
from .kinds import CONSTANT, CONTAINER, ITERATOR, NATIVE, PLAIN, SCHEDULED
from .scope import KIT, Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Sequence

    from ..core.operations import Touch

_CLASSES, _CLOCK, _OUTPUT = 1, 2, 3  # the numbers of things that are no single object
_ORDER, _INSIDE = "<order>", "<inside>"  # of a dictionary's keys; the state of an Event or a Queue
_MOST_PARTS = 200
_NATIVE_FUNCTIONS = (BuiltinFunctionType, MethodWrapperType, MethodDescriptorType, WrapperDescriptorType)
_CALLABLES = (MethodType, partial, BuiltinWrapper, *_NATIVE_FUNCTIONS)
_ATOMS = frozenset([int, str, float, bool, bytes, type(None), type, FunctionType])
_UNKNOWN = memoryview(b"")  # stands for arguments that cannot be seen


def is_on_an_object(touch: Touch) -> bool:
    """One that the program knows, so that a story or a survey can go by it."""
    return touch[0] not in (EVERY_OBJECT, _CLOCK, _OUTPUT) and touch[1] != _ORDER


def _dictionary(value: object) -> Any:
    """None if it has none, or if asking would run the program's code, as with a proxy."""
    is_plain = type(naming.of_class(value, "__dict__")) in (GetSetDescriptorType, MemberDescriptorType)
    return naming.own_dictionary(value) if is_plain else None


class Finder:
    """Each action of `operands.py` is a method, which adds to `found`."""

    def __init__(self, scope: Scope, identities: Identities) -> None:
        self._scope, self._number = scope, identities.of
        self.found: list[Touch] = []
        self.guarded: list[Touch] = []  # what `threading` or `queue` will touch once it has its own lock
        self._parts = 0

    def begin(self) -> None:
        self.found, self.guarded, self._parts = [], [], 0

    def at(self, frame: FrameType, instruction: Any) -> None:
        action, count, top, name, argument = instruction
        if not with_blocks.FIRST_VARIABLE:
            return self.anything()
        try:
            getattr(self, action)(value_stacks.operands(frame, top, count) if count else (), name, argument, frame)
        except Exception:  # the stack is nearly full, or a metaclass is in the way
            self.found.append(DOES_ANYTHING)

    # The actions

    def nothing(self, *_: object) -> None:
        pass

    def anything(self, *_: object) -> None:
        self.found.append(DOES_ANYTHING)

    def attribute(self, values: Sequence[Any], name: str, attribute: str, *_: object) -> None:
        owner, writes = values[0], name.startswith(("STORE", "DELETE"))
        kind, member = kinds.of_class(type(owner)), naming.of_class(owner, attribute)
        self.found.append((_CLASSES, attribute, writes and issubclass(type(owner), type)))
        if writes and attribute.startswith("__") and attribute.endswith("__"):  # the interpreter reads these unseen
            self.anything()
        if type(member) is property and type(member.fset if writes else member.fget) is not FunctionType:
            self.anything()
        if kind == NATIVE and type(member) not in _NATIVE_FUNCTIONS and type(owner) not in _CALLABLES:
            self.found.append(DOES_ANYTHING if writes else READS_ANYTHING)
        if type(member) is not FunctionType and kinds.is_trusted(type(owner)):
            self.found.append((self._number(owner), _INSIDE, writes))
        if kind != CONSTANT and not issubclass(type(owner), type):
            space = _dictionary(owner)
            if space is not None and type(member) is not MemberDescriptorType:
                self.found.append((self._number(space), attribute, writes))
            elif type(member) not in (FunctionType, *_NATIVE_FUNCTIONS) and type(owner) is not threading.local:
                self.found.append((self._number(owner), attribute, writes))

    def named(self, _: object, name: str, variable: str, frame: FrameType) -> None:
        spaces = [frame.f_globals, *([frame.f_locals] if name.endswith("NAME") else [])]
        writes = not name.startswith("LOAD")
        spaces += [frame.f_builtins] * (not writes and variable not in frame.f_globals)
        self.found += [(self._number(space), variable, writes) for space in spaces]

    def cell(self, _: object, name: str, place: int, frame: FrameType) -> None:
        self.found.append((self._number(value_stacks.variable(frame, place)), WHOLE, name != "LOAD_DEREF"))

    def item(self, values: Sequence[Any], name: str, *_: object) -> None:
        container, key = values[:2]
        writes = not name.startswith("BINARY")
        if type(container) is dict and type(key) is str and key:
            self.found += [(self._number(container), part, writes) for part in (key, _ORDER)[: 1 + writes]]
            return
        fills_in = type(naming.of_class(container, "default_factory")) is MemberDescriptorType
        self.touch(container, writes or fills_in, deep=False)
        self.touch(key)
        if fills_in:
            self.calling(container.default_factory, ())
        if writes and (name.endswith("SLICE") or type(key) is slice):  # it goes through the value too
            self.found.append(READS_ANYTHING)

    def glance(self, values: Sequence[Any], *_: object) -> None:
        for value in values:
            self.touch(value, deep=False)

    advance = glance

    def operate(self, values: Sequence[Any], *_: object) -> None:
        for value in values:
            self.touch(value)

    def contains(self, values: Sequence[Any], *_: object) -> None:
        self.touch(values[0])
        self.touch(values[1], deep=not issubclass(type(values[1]), (dict, set, frozenset)))

    def update(self, values: Sequence[Any], *_: object) -> None:
        self.touch(values[0], kinds.of_class(type(values[0])) != PLAIN, deep=False)
        self.touch(values[1])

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

    def spread(self, values: Sequence[Any], *_: object) -> None:
        function, *packed = [value for value in values if value is not Missing]
        self.glance(packed)
        parts = [
            one if type(one) in (tuple, list) else one.values() if type(one) is dict else [_UNKNOWN] for one in packed
        ]
        self.calling(function, [argument for part in parts for argument in part])

    # Objects

    def touch(self, value: Any, writes: bool = False, *, deep: bool = True) -> None:
        """What native code may do with a value. The methods of a Python class have steps of their own."""
        if type(value) in _ATOMS:
            return
        if type(value) in _CALLABLES:
            return self.calling(value, [_UNKNOWN]) if deep else None
        kind = kinds.of_class(type(value))
        self._parts += 1
        if self._parts > _MOST_PARTS or kind == NATIVE:
            self.found.append(DOES_ANYTHING if writes or kind == NATIVE else READS_ANYTHING)
        if kind == CONSTANT or self._parts > _MOST_PARTS:
            return
        if kind == SCHEDULED:
            return self.found.append((id(value), WHOLE, writes))
        if type(value) not in (tuple, frozenset):
            self.found.append((self._number(value), WHOLE, writes or kind == ITERATOR))
        space = _dictionary(value) if deep and type(value).__dictoffset__ else None
        if space is not None:
            self.found.append((self._number(space), WHOLE, writes and kind == PLAIN))
        is_view = kind == CONTAINER and type(value).__name__.endswith(("_keys", "_values", "_items", "proxy"))
        if (kind == CONTAINER and deep) or is_view or (kind == ITERATOR and type(value).__name__ != "generator"):
            name, parts = type(value).__name__, gc.get_referents(value)
            calls_them = name in ("map", "filter", "callable_iterator") or type(value).__module__ == "itertools"
            self.found += [READS_ANYTHING] * (len(parts) > _MOST_PARTS)
            for part in parts[:_MOST_PARTS]:
                self.touch(part, deep=deep or calls_them or (kind == ITERATOR and type(part) is tuple))

    # Calls

    def calling(self, function: Any, arguments: Sequence[Any]) -> None:
        kind = type(function)
        if kind is FunctionType:
            self._in_python(function, arguments)
        elif kind is MethodType:
            self.calling(function.__func__, [function.__self__, *arguments])
        elif kind is partial:
            self.calling(function.func, [*function.args, *arguments, *function.keywords.values()])
        elif kind is BuiltinWrapper:
            name = function.__name__
            self.found += [(_CLOCK, WHOLE, True) if name in kinds.CLOCKS else DOES_ANYTHING] * (name != "sleep")
        elif kind in _NATIVE_FUNCTIONS:
            owner = getattr(function, "__self__", Missing)
            if type(owner) is type(sys):
                self._built_in(owner.__name__, function.__name__, arguments)
            else:
                self._method(function.__name__, arguments if owner is Missing else [owner, *arguments])
        elif issubclass(kind, type) and type(naming.of_class(function, "__call__")) is not FunctionType:
            self._making(function, arguments)
        elif function is not None:
            method = naming.of_class(function, "__call__")
            self.calling(method, [function, *arguments]) if type(method) is FunctionType else self.anything()

    def _making(self, made: type, arguments: Sequence[Any]) -> None:
        kind = kinds.of_class(made)
        if made.__module__ in ("builtins", "_thread", "collections") and made.__name__ in kinds.IGNORE | kinds.GLANCE:
            self._built_in("builtins", made.__name__, arguments)
        elif kind == NATIVE:
            self.anything()
        elif kind != PLAIN or any(base.__name__ in kinds.READ for base in made.__mro__):
            self.operate(arguments)

    def _built_in(self, module: str, name: str, arguments: Sequence[Any]) -> None:
        is_ours = module in ("builtins", "_thread")
        if is_ours and name.endswith("attr") and len(arguments) > 1 and type(arguments[1]) is str:
            self.attribute(arguments, "STORE" if name in ("setattr", "delattr") else "LOAD", arguments[1])
        elif is_ours and name in kinds.GLANCE and not any(type(one) in _CALLABLES for one in arguments):
            self.glance(arguments)
        elif (is_ours and name in kinds.READ) or module in kinds.READING_MODULES:
            self.operate(arguments)
        elif module in kinds.CHANGING_MODULES:
            for value in arguments:
                self.touch(value, True)
        elif is_ours and name == "print":
            self.operate(arguments)
            self.touch(sys.stdout, True) if type(sys.stdout).__name__ != "TextIOWrapper" else None
            self.found.append((_OUTPUT, WHOLE, True))
        elif not (is_ours and name in kinds.IGNORE) and f"{module}.{name}" not in kinds.IGNORING_FUNCTIONS:
            self.anything()

    def _method(self, name: str, arguments: Sequence[Any]) -> None:
        if (
            name in ("__setattr__", "__getattribute__", "__delattr__")
            and len(arguments) > 1
            and type(arguments[1]) is str
        ):
            return self.attribute(arguments, "LOAD" if name == "__getattribute__" else "STORE", arguments[1])
        if not arguments or arguments[0] is None or (issubclass(type(arguments[0]), type) and name != "__new__"):
            return self.anything()
        self.touch(arguments[0], name not in kinds.READING_METHODS, deep=name in kinds.SEARCHING_METHODS)
        if name not in kinds.STORING_METHODS:
            self.operate(arguments[1:])

    def _in_python(self, function: Any, arguments: Sequence[Any]) -> None:
        """Only code without switch points does anything in the step that calls it."""
        code, module = function.__code__, str(function.__globals__.get("__name__"))
        owner = arguments[0] if arguments else None
        if self._scope.covers(code.co_filename, module):
            return
        if code.co_filename.startswith(KIT):
            for argument in arguments:
                self.calling(argument, [_UNKNOWN]) if type(argument) in _CALLABLES else None
        elif stacks.is_ours(code):  # a hook, whose own step follows
            is_known = kinds.of_class(type(owner)) == SCHEDULED or issubclass(type(owner), threading.Condition)
            self.found += [DOES_ANYTHING] * (not (is_known or issubclass(type(owner), threading.Thread)))
            self._of_a_thread(owner)
        elif module not in ("threading", "queue") or not (
            code.co_varnames[:1] == ("self",) or code.co_name in kinds.HARMLESS
        ):
            self.anything()
        elif issubclass(type(owner), threading.Thread):
            self._of_a_thread(owner)
        elif code.co_name in ("is_set", "isSet", "locked"):
            self.found.append((self._number(owner), _INSIDE, False))
        elif code.co_name not in kinds.HARMLESS and code.co_name != "__init__":
            self.guarded.append((self._number(owner), _INSIDE, True))
            items = (_dictionary(owner) or {}).get("queue")
            self.guarded += [(self._number(items), WHOLE, True)] if items is not None else []
            for argument in arguments[1:]:  # the predicate of a Condition
                self.calling(argument, ()) if type(argument) in _CALLABLES and code.co_name == "wait_for" else None

    def _of_a_thread(self, thread: Any) -> None:
        if issubclass(type(thread), threading.Thread):
            self.found.append((self._number(thread), "<state>", True))
