"""What the instruction at a site is about to write to. None of the program's code runs."""

from __future__ import annotations

from _thread import _local
from collections import deque
from types import BuiltinFunctionType, MethodDescriptorType, MethodWrapperType, ModuleType, WrapperDescriptorType

from ....cpython import frame_memory
from ....cpython.frame_memory import Missing
from ....frames import naming
from ...core.operations import WHOLE, WRITES, Site
from ...points import natives
from .heap import dictionary_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Optional, Sequence, Tuple

    Target = Optional[Tuple[Any, str, bool]]  # the object, the name in it or WHOLE, and whether that is an attribute

_NATIVE_FUNCTIONS = (BuiltinFunctionType, MethodWrapperType, MethodDescriptorType, WrapperDescriptorType)
_SETTING_AN_ATTRIBUTE = ("setattr", "delattr", "__setattr__", "__delattr__")
_CHANGED_IN_PLACE = (list, dict, set, deque, bytearray)


def may_write(site: Site) -> bool:
    action = site.action
    if action is None or site.subject_at is not None or action.kind not in _FINDERS:
        return False
    if action.kind in ("call", "spread"):
        return site.verb == WRITES
    return action.writes or action.kind == "update"


def find(frame: FrameType, site: Site) -> Target:
    action: Any = site.action
    values = frame_memory.operands(frame, action.top, action.operands) if action.operands else ()
    target: Target = _FINDERS[action.kind](values, action, frame)
    return target


def is_written_here(site: Site, owner: object) -> bool:
    """A Python class's method for items has sites of its own, and the program cannot read its output back."""
    if site.action is not None and site.action.kind in ("item", "items"):
        return type(naming.of_class(owner, "__setitem__")) in _NATIVE_FUNCTIONS
    return not natives.is_only_for_the_user(owner)


def _attribute_of(owner: object, name: str) -> Target:
    """A module's attribute is its variable, and each thread has a `threading.local` of its own."""
    if issubclass(type(owner), ModuleType):
        return dictionary_of(owner), name, False
    return None if issubclass(type(owner), _local) else (owner, name, True)


def _item(values: Sequence[Any], *_: object) -> Target:
    return values[0], values[1] if type(values[1]) is str and issubclass(type(values[0]), dict) else WHOLE, False


def _update(values: Sequence[Any], *_: object) -> Target:
    return (values[0], WHOLE, False) if issubclass(type(values[0]), _CHANGED_IN_PLACE) else None


def _call(values: Sequence[Any], *_: object) -> Target:
    """The name of the function is that of one which changes its first argument."""
    function, *arguments = [value for value in values if value is not Missing]
    if type(function) not in _NATIVE_FUNCTIONS:
        return None
    owner = getattr(function, "__self__", None)
    if owner is not None and type(owner) is not ModuleType:
        arguments.insert(0, owner)
    if not arguments:
        return None
    if function.__name__ in _SETTING_AN_ATTRIBUTE:
        return _attribute_of(arguments[0], arguments[1]) if [*map(type, arguments[1:2])] == [str] else None
    return arguments[0], WHOLE, False


_FINDERS: dict[str, Any] = {
    "attribute": lambda values, action, frame: _attribute_of(values[0], action.name),
    "global_variable": lambda values, action, frame: (frame.f_globals, action.name, False),
    "cell": lambda values, action, frame: (frame_memory.variable(frame, action.cell), WHOLE, False),
    "item": _item,
    "items": _item,
    "update": _update,
    "call": _call,
    "spread": _call,
}


def value_at(owner: Any, name: str, is_an_attribute: bool) -> object:
    """`Missing` if there is none, or if the write was to a container as a whole."""
    if type(owner).__name__ == "cell":
        try:
            return owner.cell_contents
        except ValueError:
            return Missing
    if not name:
        return Missing
    if not is_an_attribute:
        return dict.get(owner, name, Missing)
    if issubclass(type(owner), type):
        return vars(type)["__dict__"].__get__(owner).get(name, Missing)
    is_a_slot = dictionary_of(owner) is None and not type(owner).__dictoffset__
    return naming.attribute(owner, name) if is_a_slot else (dictionary_of(owner) or {}).get(name, Missing)


def in_words(key: str, owner: Any, name: str, is_an_attribute: bool) -> str:
    """`key` is what the code at the site calls it."""
    if is_an_attribute:
        kind = owner if issubclass(type(owner), type) else type(owner)
        return f"`{kind.__name__}.{name}`"
    if issubclass(type(owner), dict) and name == key and type(dict.get(owner, "__name__")) is str:
        return f"`{owner['__name__']}.{name}`"
    key = key.replace("[]", "")
    if type(owner).__name__ == "cell":
        return f"the variable `{key}`"
    return (
        f"the {type(owner).__name__} `{key}`" if key.isidentifier() and key != "self" else f"a {type(owner).__name__}"
    )
