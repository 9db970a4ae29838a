"""Give one of pytest's tests a twin that has its own fixtures and its own instance. This is all the private API."""

from __future__ import annotations

import copy
import dataclasses
from unittest import SkipTest

import pytest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Sequence

SKIPS = (pytest.skip.Exception, pytest.xfail.Exception, SkipTest)


def _without_errors(teardown: Callable[[], object]) -> None:
    """A fixture may insist on the thread that made it, so its errors say nothing."""
    try:
        teardown()
    except BaseException:
        pass


def tear_down_everything(session: Any) -> None:
    _without_errors(lambda: session._setupstate.teardown_exact(None))


def wider_fixtures(item: Any) -> list[object]:
    """Two tests have equal ones if the second can use all that the first has set up."""
    callspec = getattr(item, "callspec", None)
    found: list[object] = []
    for name, definitions in item._fixtureinfo.name2fixturedefs.items():
        for definition in definitions:
            if definition.scope != "function":
                node = {"class": item.parent, "session": None}.get(definition.scope, item.path)
                found.append((id(definition), node, callspec.indices.get(name) if callspec else None))
    return found


class Run:
    """One of the two runs. It works on a copy of the item, so that all which belongs to it is young."""

    def __init__(self, original: Any) -> None:
        self._copies: dict[int, Any] = {}  # of the definitions of its fixtures, by the id of the original
        self.item = item = copy.copy(original)
        item.stash = pytest.Stash()
        item.stash._storage.update(original.stash._storage)
        item.own_markers, item.user_properties, item._report_sections = list(original.own_markers), [], []
        if original.cls is not None:
            for name in ("_instance", "_obj"):
                vars(item).pop(name, None)
        own = {name: self._own_copies(found) for name, found in original._fixtureinfo.name2fixturedefs.items()}
        item._fixtureinfo = dataclasses.replace(original._fixtureinfo, name2fixturedefs=own)
        item._initrequest()
        self._redirect_later_lookups()

    def _own_copies(self, definitions: Sequence[Any]) -> tuple[Any, ...]:
        """A definition holds the value of its fixture."""
        for definition in definitions:
            if definition.scope == "function" and id(definition) not in self._copies:
                own = self._copies[id(definition)] = copy.copy(definition)
                own.cached_result, own._finalizers = None, []
        return tuple(self._copies.get(id(definition), definition) for definition in definitions)

    def _redirect_later_lookups(self) -> None:
        """Those of `request.getfixturevalue`."""
        manager = self.item.session._fixturemanager
        look_up = self._look_up = manager.getfixturedefs

        def getfixturedefs(name: str, node: Any) -> Any:
            found = look_up(name, node)
            return self._own_copies(found) if found and node is self.item else found

        manager.getfixturedefs = getfixturedefs

    def parameters(self) -> list[object]:
        return list(self.item.callspec.params.values()) if hasattr(self.item, "callspec") else []

    def fixtures(self) -> list[object]:
        return list(self.item.funcargs.values())

    def belongings(self) -> list[object]:
        return [self.item, *self._copies.values()]

    def set_up(self) -> None:
        """pytest keeps a stack of what is set up, and allows only one test on it."""
        state = self.item.session._setupstate
        stack = state.stack
        others = {node: stack.pop(node) for node in list(stack) if isinstance(node, pytest.Item)}
        try:
            state.teardown_exact(self.item)  # what was kept of an earlier test
            self._phase("setup", lambda: self.item.ihook.pytest_runtest_setup(item=self.item))
        finally:
            stack.update(others)
            if self.item in stack:
                stack[self.item] = stack.pop(self.item)

    def call(self) -> None:
        """The wrappers of pytest's hook would set up logging and the like for the whole process."""
        self.item.runtest()
        for raised in getattr(self.item, "_excinfo", None) or ():  # unittest keeps them
            raise raised.value

    def tear_down(self, kept: Any) -> None:
        """All that the node `kept` needs stays set up."""
        self.item.session._fixturemanager.getfixturedefs = self._look_up
        _without_errors(lambda: self.item.ihook.pytest_runtest_teardown(item=self.item, nextitem=kept))

    def _phase(self, when: Any, work: Callable[[], object]) -> None:
        """Some fixtures look at the reports on their test."""
        call = pytest.CallInfo.from_call(work, when)
        if call.excinfo is not None:
            raise call.excinfo.value
        self.item.ihook.pytest_runtest_makereport(item=self.item, call=call)
