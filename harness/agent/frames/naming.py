"""What the program calls an object. Nothing here runs the program's code: no property, no `repr`."""

from __future__ import annotations

import gc
from collections import deque
from itertools import islice
from types import FunctionType, MemberDescriptorType, ModuleType

from ..cpython import frame_memory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterator, Sequence

_FEW = 32


def own_dictionary(value: object) -> Any:
    try:
        return object.__getattribute__(value, "__dict__")
    except (AttributeError, TypeError):
        return {}


def attributes(value: Any) -> dict[str, Any]:
    """An object's stored attributes, slots included."""
    found = dict(own_dictionary(value))
    for kind in type(value).__mro__:
        if "__slots__" in vars(kind):
            for name, slot in vars(kind).items():
                if type(slot) is MemberDescriptorType:
                    try:
                        found[name] = slot.__get__(value)
                    except AttributeError:
                        pass
    return found


def attribute(value: object, name: str) -> Any:
    """One stored attribute, or None."""
    found = own_dictionary(value).get(name)
    slot = of_class(value, name) if found is None else None
    try:
        return slot.__get__(value) if type(slot) is MemberDescriptorType else found
    except AttributeError:
        return None


def closure(function: FunctionType) -> dict[str, Any]:
    """The variables that it has from the functions around it."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        try:
            found[name] = cell.cell_contents
        except ValueError:  # it has no value yet
            pass
    return found


def of_class(value: object, name: str) -> Any:
    """What the object's class defines under this name, unbound."""
    return next((vars(kind)[name] for kind in type(value).__mro__ if name in vars(kind)), None)


def expressions(frame: FrameType) -> Iterator[tuple[str, Any]]:
    """The variables that a frame's code mentions, and their attributes and items, shortest first."""
    mentioned = frame.f_code.co_names
    variables = frame_memory.variables(frame)
    level = list(variables.items()) if variables is not frame.f_globals else []
    level += [(name, frame.f_globals[name]) for name in mentioned if name in frame.f_globals]
    yield from level
    for _ in range(2):
        level = [part for text, value in level[: 8 * _FEW] for part in _parts(text, value, mentioned)]
        yield from level


def _parts(text: str, value: Any, mentioned: Sequence[str]) -> list[tuple[str, Any]]:
    """The first items of a container, or the mentioned attributes of another object, each with its expression."""
    if type(value) in (list, tuple):
        return [(f"{text}[{index}]", item) for index, item in enumerate(value[:_FEW])]
    if type(value) is dict:
        return [(f"{text}[{key!r}]", item) for key, item in islice(value.items(), _FEW) if type(key) in (str, int)]
    if type(value) is FunctionType:
        return []
    stored = attributes(value) if issubclass(type(value), type) else {**vars(type(value)), **attributes(value)}
    return [(f"{text}.{name}", stored[name]) for name in mentioned if name in stored]


def _stands_for(value: Any, target: object) -> bool:
    if value is target:
        return True
    wraps_a_lock = getattr(type(value), "__module__", "") in ("threading", "multiprocessing.synchronize")
    return wraps_a_lock and any(attributes(value).get(name) is target for name in ("_lock", "_semlock"))


def name_of(target: object, frames: list[FrameType]) -> str:
    """A global's name if it has one, since all threads know it by that; else how the nearest frame reaches it."""
    for frame in frames[:4]:
        found = [text for text, value in expressions(frame) if _stands_for(value, target)]
        found = [text for text in found if text[:1] not in "@."]  # pytest's and the compiler's own variables
        if found:
            return _global_name(target, frame) or _most_telling(found, frame)
    return ""


def _global_name(target: object, frame: FrameType) -> str:
    items = list(frame.f_globals.items())
    return next((name for name, value in items if type(value) is not ModuleType and _stands_for(value, target)), "")


def _most_telling(found: list[str], frame: FrameType) -> str:
    """An attribute or an item says more than a variable, and a class's name more than `self`."""
    text = next((text for text in found if "." in text or "[" in text), found[0])
    if text.startswith("self.") and "self" in frame.f_locals:
        return type(frame.f_locals["self"]).__name__ + text[4:]
    return text if text != "self" else ""


def items(queue: Any) -> list[Any]:
    """What waits in a Queue or SimpleQueue."""
    stored = attributes(queue).get("queue")
    if stored is not None:
        base: Any = next((one for one in (deque, list, set, dict) if issubclass(type(stored), one)), None)
        return list(base.__iter__(stored)) if base else []
    inside = [part for part in gc.get_referents(queue) if part is not type(queue)]
    return [item for part in inside for item in (part if type(part) is list else [part]) if item is not None]
