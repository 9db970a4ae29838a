"""From all that a survey has seen to the writes that are worth aiming at."""

from __future__ import annotations

from ....cpython.frame_memory import Missing
from ....frames import stacks
from ....wire.record import Record
from ...core.operations import SYNC, WHOLE, Site
from ...points.scope import function_of
from . import targets
from .authors import LIBRARY, OWN, TEST, Authors
from .callers import Callers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Container, Iterable, Sequence

    from ...points.scope import Table

_MOST_VISITS = 3  # of one write, beside the first


class Write(Record):
    """One instruction that changes shared state or takes a shared lock, as one function of the library reaches it."""

    place: str  # of its site
    key: str  # what the code calls the thing
    at: tuple[str, int, str]  # the file, the line and the function in the library
    thing: str  # in words
    visits: tuple[int, ...]  # The first, and those that store another value than the test leaves there.
    callers: tuple[str, ...]  # the library's functions on its stack
    is_repeated: bool  # The second run writes there too, so it is no matter of a first use.
    is_to_the_young: bool  # The first run has made the object, perhaps before anybody else could reach it.
    fingerprint: int  # of the constant that it stores, or 0

    @property
    def function(self) -> str:
        return function_of(self.at[0], self.at[2])

    @property
    def name(self) -> tuple[str, str]:
        """The same in every test."""
        return self.place, self.function


class Surveyed(Record):
    runs_begun: int = 2
    writes: Sequence[Write] = ()
    functions: tuple[str, ...] = ()  # those that need switch points
    own: str = ""  # something shared that the test itself changes, in words
    outside: str = ""  # what both runs do to a file or the like
    changing_own: frozenset[str] = frozenset()  # the library's functions that write to the test's data or settings
    own_keys: frozenset[str] = frozenset()  # what those functions call the things that the test has them change
    is_undone: bool = False  # The process can survey another test.
    was_skipped: bool = False
    in_fixtures: str = ""  # something shared that the library changes in a fixture, in words
    has_coasted: bool = False  # It was so long that its end went unobserved.


class Seen:
    """One write, in the survey's own process."""

    def __init__(self, site: Site, visit: int, target: Any, callers: Callers, *, is_to_the_young: bool = False) -> None:
        self.site, self.visit, self.target, self.callers = site, visit, target, callers
        self.owner_id, self.part = id(target[0]), target[1]
        self.is_to_the_young, self.is_to_test_data = is_to_the_young, False
        self.value: object = Missing
        self.fingerprint = 0
        self.brings: set[int] = set()  # the ids of the young objects in the value, if the test has stored that

    def in_words(self) -> str:
        return "a lock" if self.site.key == SYNC else targets.in_words(self.site.key, *self.target)


class _Locations:
    """A write to a container as a whole meets those to each of its parts."""

    def __init__(self, writes: Iterable[Seen]) -> None:
        self._parts: dict[int, set[str]] = {}
        for seen in writes:
            self._parts.setdefault(seen.owner_id, set()).add(seen.part)

    def __contains__(self, seen: Seen) -> bool:
        parts = self._parts.get(seen.owner_id, ())
        return bool(parts) and (seen.part == WHOLE or WHOLE in parts or seen.part in parts)


def _is_a_patch(seen: Seen) -> bool:
    """Whether a library replaces a variable in a module of another package."""
    space, file = seen.target[0], seen.callers.in_the_library[0].co_filename
    if type(space) is not dict or "__spec__" not in space or seen.site.file == space.get("__file__"):
        return False
    return f"/{str(space.get('__name__')).partition('.')[0]}/" not in file


def _own_writes(second: Sequence[Seen]) -> list[Seen]:
    """A first use may come about in any call, so only the second run shows what the test changes on purpose."""
    patching = {seen.callers.call for seen in second if not seen.callers.is_own and _is_a_patch(seen)}
    return [
        seen
        for seen in second
        if seen.site.key != SYNC
        and (seen.callers.is_own or seen.is_to_test_data or seen.callers.call in patching or seen.callers.is_a_setting)
    ]


def _of_the_library(first: Sequence[Seen], own: Sequence[Seen]) -> list[Seen]:
    """Those of the first run that have nothing to do with what the test changes."""
    changed, repeated = _Locations(own), {(seen.callers.call, seen.site.place) for seen in own}
    brought = {thing for seen in first if seen in changed for thing in seen.brings}
    return [
        seen
        for seen in first
        if not (seen.callers.is_own or seen.is_to_test_data or seen in changed or seen.owner_id in brought)
        and not (seen.is_to_the_young and seen.callers.is_in_a_constructor)
        and (seen.callers.call, seen.site.place) not in repeated  # The second run may have found another object there.
    ]


def _write(group: list[Seen], last: dict[tuple[int, str], int], repeated: _Locations) -> Write:
    first = group[0]
    others = {
        seen.fingerprint: seen.visit for seen in group[::-1] if seen.fingerprint != last[seen.owner_id, seen.part]
    }
    visits = sorted({first.visit, *sorted(others.values())[:_MOST_VISITS]})
    if len(visits) == 1 and not first.fingerprint:
        visits = sorted({first.visit, group[len(group) // 2].visit, group[-1].visit})
    return Write(
        first.site.place,
        first.site.key,
        first.callers.place,
        first.in_words(),
        tuple(visits),
        tuple(function_of(code.co_filename, code.co_name) for code in first.callers.in_the_library),
        is_repeated=first.site.key != SYNC and any(seen in repeated for seen in group),
        is_to_the_young=all(seen.is_to_the_young for seen in group),
        fingerprint=first.fingerprint,
    )


def _readers_and_own_code(used: Iterable[Table], keys: set[str], authors: Authors) -> set[str]:
    found = set()
    for table in filter(None, used):
        first = next(iter(table.values()))
        author = authors.of(first.file)
        if author in OWN or (author == LIBRARY and any(site.key in keys for site in table.values())):
            found.add(first.function)
    return found


def without_a_second_run(first: list[Seen], settled: Container[object]) -> Surveyed | None:
    """None if it takes one. `settled` names the writes that only a first use makes, and that need no further search."""
    if any(seen.callers.is_own or seen.is_to_test_data for seen in first):
        return None
    writes = _grouped(_of_the_library(first, []), first, [])
    return Surveyed(2, writes) if all(write.name in settled for write in writes) else None


def _grouped(worthy: list[Seen], first: list[Seen], second: list[Seen]) -> list[Write]:
    groups: dict[object, list[Seen]] = {}
    for seen in sorted(worthy, key=lambda seen: seen.visit):
        groups.setdefault((seen.site.place, seen.callers.in_the_library[0]), []).append(seen)
    last, repeated = {(seen.owner_id, seen.part): seen.fingerprint for seen in first}, _Locations(second)
    order = {id(seen): at for at, seen in enumerate(first)}
    return [_write(group, last, repeated) for group in sorted(groups.values(), key=lambda one: order[id(one[0])])]


def sum_up(first: list[Seen], second: list[Seen], used: Iterable[Table], authors: Authors) -> Surveyed:
    """`used` has all the sites of each function that has run."""
    own = _own_writes(second)
    worthy = _of_the_library(first, own)
    if not (worthy or own):  # A helper of the tests may have a first use too.
        own = [seen for seen in first if seen.is_to_test_data or authors.of(seen.site.file) == TEST]
    changes = f"{own[0].in_words()}{own[0].callers.where_in_the_test}" if own else ""
    if not worthy:
        return Surveyed(own=changes)
    writes = _grouped(worthy, first, second)
    codes = {code for seen in (*worthy, *own) for code in seen.callers.codes if not stacks.is_ours(code)}
    functions = {function_of(code.co_filename, code.co_name) for code in codes}
    functions |= _readers_and_own_code(used, {write.key for write in writes} - {"", "self"}, authors)
    kept = set(map(id, worthy))
    left_out = [seen for seen in first if id(seen) not in kept and not (seen.callers.is_own or seen.is_to_the_young)]
    changing_own = frozenset(seen.site.function for seen in left_out)
    own_keys = frozenset(seen.site.key for seen in own if not seen.callers.is_own) - {"", "self"}
    return Surveyed(
        2, writes, tuple(sorted(functions | changing_own)), changes, changing_own=changing_own, own_keys=own_keys
    )
