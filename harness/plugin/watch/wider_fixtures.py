"""Keep what a class, module or session fixture starts apart from what the test that first uses it starts."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Generator, Iterator
from types import FunctionType, ModuleType
from typing import Any

import pytest

from .link import Link

_DEEPEST, _MOST_OBJECTS = 6, 50_000
_PROCESSES = (("subprocess", "Popen"), ("multiprocessing.process", "BaseProcess"))


class WiderFixtures:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._values: dict[pytest.FixtureDef[Any], object] = {}

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, object, object]:
        __tracebackhide__ = True
        if fixturedef.scope == "function":
            return (yield)
        link = self._link
        subject, owner = link.subject, link.owner
        link.hand_to(link.new_number())
        link.describe(subject._replace(owner=link.owner))
        try:
            self._values[fixturedef] = value = yield
            return value
        finally:
            link.describe(subject)
            link.hand_to(owner)

    def pytest_fixture_post_finalizer(self, fixturedef: pytest.FixtureDef[Any]) -> None:
        self._values.pop(fixturedef, None)

    def _held(self) -> Iterator[Any]:
        """A pool starts its workers on first use, which is during some test. They are still the fixture's."""
        level = list(self._values.values())
        seen: set[int] = set()
        leads_everywhere = (type, ModuleType, FunctionType, pytest.Config, pytest.Collector, pytest.FixtureRequest)
        for _ in range(_DEEPEST):
            fresh = {id(one): one for one in level[:_MOST_OBJECTS] if not issubclass(type(one), leads_everywhere)}
            level = [one for key, one in fresh.items() if key not in seen]
            seen.update(fresh)
            yield from level
            level = gc.get_referents(*level)

    def processes(self) -> list[int]:
        kinds = [getattr(sys.modules.get(module), name, None) for module, name in _PROCESSES]
        real = tuple(kind for kind in kinds if isinstance(kind, type))  # a test may have mocked one
        handles = [vars(one).get("_popen", one) for one in self._held() if issubclass(type(one), real)]
        return [pid for one in handles if isinstance(pid := getattr(one, "pid", None), int)]

    def threads(self) -> list[int]:
        return [one.native_id for one in self._held() if issubclass(type(one), threading.Thread)]
