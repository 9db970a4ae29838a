"""Read and write the program's objects as a heartbeat would, without touching them.

Every other thread sleeps, so only heartbeats change the heap, and all that they may do is to put a scalar in the place
of a scalar. Every other object therefore stays where it is now, and none loses its last reference.
"""

from __future__ import annotations

import _thread
from collections import deque
from types import FunctionType, MemberDescriptorType, MethodDescriptorType, ModuleType, SimpleNamespace

from ..cpython import lazy_imports
from ..frames import naming
from ..wire.liveness import NotUnderstood
from . import values
from .values import Method, has_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterable, Mapping

_MOST_ITEMS = 20_000  # of a container that must be looked through
_SCALAR_TYPES = {id(kind) for kind in (int, bool, float, str, bytes, type(None))}
# Their attributes are found in the ordinary way.
_ORDINARY = (object, list, deque, dict, SimpleNamespace, ModuleType, _thread.LockType, _thread.RLock)
_LOOP_PACKAGES = ("asyncio", "selectors", "uvloop", "trio", "anyio")
_ABSENT = object()
_mro, _class_dictionary = vars(type)["__mro__"].__get__, vars(type)["__dict__"].__get__


def _find(kind: type, name: str) -> tuple[Any, Any]:
    """The class among its bases that has this name, and the value there."""
    for base in _mro(kind):
        if name in _class_dictionary(base):
            return base, _class_dictionary(base)[name]
    return None, _ABSENT


def _is_descriptor(value: object) -> bool:
    return any(_find(type(value), name)[0] is not None for name in ("__get__", "__set__", "__delete__"))


def _require_ordinary(value: object, access: str) -> None:
    if values.is_symbol(value) or not any(_find(type(value), access)[0] is kind for kind in _ORDINARY):
        raise NotUnderstood("an object with its own way to get or set attributes")


def _belongs_to_a_loop(owner: Any) -> bool:
    """A loop changes its own objects as it runs, and acts on what they hold."""
    if has_type(owner, ModuleType):
        module = vars(owner).get("__name__")
    else:
        module = _class_dictionary(owner if has_type(owner, type) else type(owner)).get("__module__")
    return has_type(module, str) and module.partition(".")[0] in _LOOP_PACKAGES


def are_scalars(items: Any) -> bool:
    return len(items) <= _MOST_ITEMS and _SCALAR_TYPES.issuperset(map(id, map(type, items)))


class Place:
    """Where a value is kept: by the id of a dictionary, a list, a cell or an object, and a name or an index."""

    def __init__(self, holder: object, name: object, value: Any) -> None:
        if value is _ABSENT:
            raise NotUnderstood(f"{name} has no value")
        if lazy_imports.is_pending(value):
            raise NotUnderstood(f"{name} is yet to be imported")
        self.key, self.value = (id(holder), name), value


def in_dictionary(dictionary: Mapping[Any, Any], name: object) -> Place:
    if not has_type(dictionary, dict):
        raise NotUnderstood("a namespace that is no plain dictionary")
    return Place(dictionary, name, dictionary.get(name, _ABSENT))


def in_cell(cell: Any) -> Place:
    try:
        return Place(cell, "", cell.cell_contents)
    except (ValueError, AttributeError):  # the cell is empty, or is yet to be made
        raise NotUnderstood("a variable has no value") from None


def _of_class(kind: type, name: str) -> Place:
    base, value = _find(kind, name)
    if _is_descriptor(value):
        raise NotUnderstood(f"{name} is a descriptor")
    return Place(base, name, value)


def _stored(owner: object, name: str) -> Place | None:
    """In a slot or in the object's dictionary."""
    base, found = _find(type(owner), name)
    if has_type(found, MemberDescriptorType) and "__slots__" in _class_dictionary(base):
        if found.__objclass__ is not base or found.__name__ != name or name.startswith("__"):
            raise NotUnderstood(f"{name} is another name's slot")
        try:
            return Place(owner, name, found.__get__(owner))
        except AttributeError:
            raise NotUnderstood(f"{name} has no value") from None
    if _is_descriptor(found) and not has_type(found, FunctionType, MethodDescriptorType):
        raise NotUnderstood(f"{name} is a descriptor")
    dictionary = own_dictionary(owner)
    return in_dictionary(dictionary, name) if name in dictionary else None


def own_dictionary(owner: object) -> Any:
    getter = _find(type(owner), "__dict__")[1]
    if getter is not _ABSENT and not has_type(getter, MemberDescriptorType, type(vars(type)["__dict__"])):
        raise NotUnderstood("an object with its own __dict__")
    dictionary = naming.own_dictionary(owner)
    if not has_type(dictionary, dict):
        raise NotUnderstood("a namespace that is no plain dictionary")
    return dictionary


class Heap:
    def __init__(self, of_loops: Iterable[object]) -> None:
        """`of_loops` are the containers that event loops work with."""
        self._of_loops = set(map(id, of_loops))
        self._written: dict[object, Any] = {}  # what each place may come to hold
        self._resized: set[int] = set()  # containers
        self.changes = 0  # to these. What was worked out before a change may be too narrow.

    def read(self, place: Place) -> Any:
        return self._written.get(place.key, place.value)

    def write(self, place: Place, value: Any) -> None:
        before = self.read(place)
        after = values.join(before, value)
        if values.key(after) != values.key(before):
            self._written[place.key] = after
            self.changes += 1

    def attribute(self, owner: Any, name: str) -> Any:
        if has_type(owner, type) and _find(type, name)[0] is None:
            return self.read(_of_class(owner, name))
        _require_ordinary(owner, "__getattribute__")
        place = _stored(owner, name)
        if place and _belongs_to_a_loop(owner) and not has_type(owner, ModuleType) and type(owner).__name__ != "Event":
            raise NotUnderstood("it looks into an event loop")
        if place:
            return self.read(place)
        method = _find(type(owner), name)[1]
        if has_type(method, FunctionType, MethodDescriptorType):
            return Method(method, owner)
        return self.read(_of_class(type(owner), name))

    def set_attribute(self, owner: Any, name: str, value: Any) -> None:
        """No write may change where a name is found, so a new one must hide nothing."""
        if has_type(owner, type):
            is_own = name in _class_dictionary(owner) and _find(type, name)[0] is None
            place = _of_class(owner, name) if is_own and "__module__" in _class_dictionary(owner) else None
        else:
            _require_ordinary(owner, "__setattr__")
            place = _stored(owner, name) or self._new_attribute(owner, name)
        if place is None or _belongs_to_a_loop(owner):
            raise NotUnderstood(f"{name} has no value yet, or is an event loop's")
        self.write(place, value)

    def _new_attribute(self, owner: Any, name: str) -> Place | None:
        """Until it is really there, an attempt to read it is not understood."""
        if has_type(owner, ModuleType) or _find(type(owner), name)[0] is not None:
            return None
        dictionary = own_dictionary(owner)
        if dictionary is not own_dictionary(owner):  # it has none
            return None
        self.resize(dictionary, drops_items=False)
        return Place(dictionary, name, values.SCALAR)

    def _require_unshared(self, container: object) -> None:
        if id(container) in self._of_loops:
            raise NotUnderstood("it looks into an event loop")

    def item(self, container: Any, index: Any) -> Place:
        self._require_unshared(container)
        if has_type(container, dict) and has_type(index, str, int) and are_scalars(container):
            return in_dictionary(container, index)
        is_fixed_list = has_type(container, list) and id(container) not in self._resized
        if is_fixed_list and has_type(index, int) and -len(container) <= index < len(container):
            return Place(container, index % len(container), container[index])
        raise NotUnderstood("an item that may be missing")

    def length(self, container: Any) -> Any:
        self._require_unshared(container)
        if not has_type(container, list, deque, dict, set, tuple):
            raise NotUnderstood("the length of something that is no plain container")
        return values.NUMBER if id(container) in self._resized else len(container)

    def resize(self, container: Any, *, drops_items: bool) -> None:
        self._require_unshared(container)
        if drops_items and not are_scalars(container):
            raise NotUnderstood("it would drop objects that are no scalars")
        if id(container) not in self._resized:
            self._resized.add(id(container))
            self.changes += 1

    def truth(self, value: Any) -> bool | None:
        """None if it could be either."""
        if not values.kind_of(value):
            value = self.length(value)
        return None if values.is_symbol(value) else bool(value)
