"""Which objects both runs of a test can reach, and which of those are the test's own data.

The fork server freezes its objects, so in a fork the collector lists only the young ones, which takes no time.
"""

from __future__ import annotations

import gc
import sys
from collections import OrderedDict, defaultdict, deque
from functools import lru_cache
from types import (
    BuiltinFunctionType,
    FrameType,
    FunctionType,
    GeneratorType,
    GetSetDescriptorType,
    MappingProxyType,
    MethodType,
    ModuleType,
)

from ....frames import naming
from .authors import LIBRARY, OWN, STANDARD, TEST, Authors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable

_CONTAINERS = frozenset([list, dict, set, tuple, bytearray, deque, OrderedDict, defaultdict])
_NO_DATA = (type, ModuleType, FunctionType, str, bytes, int, float, type(None))
_CACHE = type(lru_cache()(print))
_MACHINERY = frozenset([_CACHE, BuiltinFunctionType, FrameType, GeneratorType, MethodType, MappingProxyType])
_MOST_REACHED = 50_000

_has_a_dictionary: dict[int, bool] = {}  # by the id of a class


def dictionary_of(value: object) -> Any:
    """None if it has none, or if asking would run the program's code."""
    kind = id(type(value))
    if kind not in _has_a_dictionary:
        is_plain = type(naming.of_class(value, "__dict__")) is GetSetDescriptorType
        _has_a_dictionary[kind] = issubclass(type(value), ModuleType) or (
            is_plain and not issubclass(type(value), _NO_DATA)
        )
    if not _has_a_dictionary[kind]:
        return None
    if issubclass(type(value), ModuleType):  # A lazy module would load itself to answer.
        return vars(ModuleType)["__dict__"].__get__(value)
    return naming.own_dictionary(value)


def young_objects() -> list[object]:
    """The collector leaves out a dictionary of constants."""
    objects = gc.get_objects()
    parts = [part for part in gc.get_referents(*objects) if type(part) in (dict, bytearray)]
    return objects + list({id(part): part for part in parts if not gc.is_tracked(part)}.values())


def with_their_dictionaries(objects: list[object]) -> list[object]:
    """An instance may have none until somebody asks for it."""
    return objects + [space for space in map(dictionary_of, objects) if space is not None]


def reach(roots: Iterable[object], follows: Callable[[object], bool]) -> set[int]:
    """The ids of the data that `follows` accepts, and of all such data within it."""
    found: set[int] = set()
    waiting = list(roots)
    while waiting and len(found) < _MOST_REACHED:
        value = waiting.pop()
        if id(value) not in found and not issubclass(type(value), _NO_DATA) and follows(value):
            found.add(id(value))
            waiting += [dictionary_of(value), *gc.get_referents(value)]
    return found


class Heap:
    """Made in the fork server, once the tests are collected."""

    def __init__(self, authors: Authors) -> None:
        self._authors = authors
        self.old: set[int] = set()
        self.caches: list[Any] = []  # those of `functools`, which change without a step
        self._kept: list[object] = []  # so that no id is used again
        self._of_libraries: set[int] = set()  # the values of the other modules' variables
        self._plain_classes: dict[int, tuple[bool, type]] = {}  # by id, with the class so that it keeps that
        variables_of_tests: list[object] = []
        for module in list(sys.modules.values()):
            space = dictionary_of(module) or {}
            if authors.of(str(space.get("__file__") or "")) == TEST:
                variables_of_tests += self._variables_and_those_of_classes(space)
            else:
                self._of_libraries.update(map(id, [space, *space.values()]))
        self.of_tests = self.plain_data_in(variables_of_tests)

    def _variables_and_those_of_classes(self, space: dict[str, object]) -> list[object]:
        classes = [value for value in space.values() if issubclass(type(value), type) and self._is_own_class(value)]
        return [*space.values(), *(value for kind in classes for value in vars(kind).values())]

    def variables_of(self, module: object, kind: type | None) -> list[object]:
        """Those of a test's module and class that `setUpClass` and the like have set since the collection."""
        values = [*dictionary_of(module).values(), *(vars(kind).values() if kind else ())]
        return [value for value in values if id(value) not in self.of_tests]

    def _author_of(self, kind: Any) -> str:
        module = sys.modules.get(vars(kind).get("__module__"))
        return self._authors.of(str((dictionary_of(module) or {}).get("__file__") or ""))

    def _is_own_class(self, kind: Any) -> bool:
        return self._author_of(kind) in OWN

    def _is_plain(self, value: object) -> bool:
        kind = type(value)
        if id(kind) not in self._plain_classes:
            authors = {self._author_of(base) for base in kind.__mro__}
            is_plain = kind in _CONTAINERS or (kind not in _MACHINERY and authors <= {TEST, STANDARD})
            self._plain_classes[id(kind)] = is_plain, kind
        return self._plain_classes[id(kind)][0] and id(value) not in self._of_libraries

    def note_the_young(self) -> None:
        """Before they are frozen."""
        objects = [one for one in with_their_dictionaries(young_objects()) if id(one) not in self.old]
        self._kept.append(objects)
        self.old.update(map(id, objects))
        self.caches += [one for one in objects if type(one) is _CACHE and self._is_of_the_project(one)]

    def _is_of_the_project(self, cache: Any) -> bool:
        function = vars(cache).get("__wrapped__")
        return type(function) is not FunctionType or self._authors.of(function.__code__.co_filename) in (TEST, LIBRARY)

    def plain_data_in(self, roots: Iterable[object]) -> set[int]:
        """Objects of Python's classes or the tests'. One of a library's class is the library's, whoever made it."""
        return reach(roots, self._is_plain)

    def all_data_in(self, roots: Iterable[object]) -> set[int]:
        return reach(roots, lambda value: id(value) not in self._of_libraries)

    def young_data_in(self, roots: Iterable[object]) -> set[int]:
        return reach(roots, lambda value: id(value) not in self.old)
