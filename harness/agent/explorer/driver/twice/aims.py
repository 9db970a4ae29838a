"""Which schedules to try on a test. Many tests make the same writes, so each is aimed at only so often in a suite."""

from __future__ import annotations

from collections import Counter

from ....wire.record import Record
from .stops import BACK_IN_THE_TEST, FIRST, HERE, NEXT_STEP, SECOND, Step, Stop
from .writes import Write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Container, Iterator, Sequence

# In how many tests an aim is tried. What every call writes anew shows only with certain inputs, so it needs more.
_TESTS, _TESTS_IF_REPEATED, _TESTS_IF_VARIED, _PAIRS = 2, 6, 30, 4
_TESTS_IF_RACY = 40
_MOST_READS, _MOST_MIXED, _FEWEST_MIXED, _MIXED_FOR_A_WRITE = 40, 30, 4, 6  # schedules of one test


class Aim(Record):
    name: Any  # the same in every test
    write: Write
    stops: Sequence[Stop]
    tests: int = _TESTS
    partner: str = ""  # the test of the second run, if it is another one
    functions: tuple[str, ...] = ()  # of that test, which need switch points too


def _at_one_write(write: Write) -> Iterator[Aim]:
    name, place, first = write.name, write.place, write.visits[0]
    tests = _TESTS_IF_REPEATED if write.is_repeated else _TESTS
    for visit in write.visits:
        is_varied = visit != first and write.is_repeated and bool(write.fingerprint)
        after = [Stop(FIRST, place, visit, NEXT_STEP)]
        yield Aim((name, "after", is_varied), write, after, _TESTS_IF_VARIED if is_varied else tests)
    yield Aim((name, "before"), write, [Stop(FIRST, place, first, HERE)], tests)
    if not write.is_to_the_young:
        # Both have found it missing, and one has used its own; or each has saved what the other had stored.
        yield Aim((name, "both before"), write, [Stop(FIRST, place, first), Stop(SECOND, place, 1, BACK_IN_THE_TEST)])
        both_after = [Stop(actor, place, first, NEXT_STEP) for actor in (FIRST, SECOND)]
        yield Aim((name, "both after"), write, both_after)


def _group(test: str, write: Write) -> object:
    """Two tests can run together only if they are of one class or module."""
    return write.name, test.partition("[")[0].rpartition("::")[0]


class Aims:
    def __init__(self, random: Callable[[], float]) -> None:
        self._random = random
        self._mixed = 0  # schedules so far
        self._tries: Counter[object] = Counter()
        self._partners: dict[object, tuple[str, int, tuple[str, ...]]] = {}  # the test, its value and its functions

    def note_tried(self, aims: Sequence[Aim]) -> None:
        self._tries.update({aim.name for aim in aims})

    def is_new(self, write: Write) -> bool:
        return self._tries[write.name, "before"] < _TESTS

    def is_untried(self, aim: Aim) -> bool:
        return not self._tries[aim.name]

    def _due(self, aims: Sequence[Aim]) -> list[Aim]:
        due = [aim for aim in aims if self._tries[aim.name] < aim.tests]
        return sorted(due, key=lambda aim: (self._tries[aim.name], len(aim.stops), aim.write.is_to_the_young))

    def at_known_races(self, names: Container[object], writes: Sequence[Write]) -> list[Aim]:
        """To count the tests that they break."""
        aims = [aim for write in writes for aim in _at_one_write(write) if aim.name in names]
        return [aim for aim in aims if self._tries[aim.name] < _TESTS_IF_RACY]

    def at_writes(self, writes: Sequence[Write]) -> list[Aim]:
        return self._due([aim for write in writes for aim in _at_one_write(write)])

    def note_a_partner(self, test: str, writes: Sequence[Write], functions: tuple[str, ...]) -> None:
        for write in writes:
            self._partners[_group(test, write)] = test, write.fingerprint, functions

    def with_other_tests(self, test: str, writes: Sequence[Write]) -> list[Aim]:
        """Two runs of one test store the same values, so neither may notice that it has got the other's."""
        aims = []
        for write in writes:
            partner, fingerprint, their_functions = self._partners.get(_group(test, write), ("", 0, ()))
            differs = fingerprint != write.fingerprint or (write.is_repeated and not fingerprint)
            if partner and differs and not write.is_to_the_young:
                after = [Stop(FIRST, write.place, write.visits[0], NEXT_STEP)]
                aims.append(Aim((write.name, "pair"), write, after, _PAIRS, partner, their_functions))
        return self._due(aims)

    def at_reads(self, writes: Sequence[Write], places: Sequence[Step]) -> list[Aim]:
        """Before each look at something that is written. A second visit is in the middle of a loop over it."""
        by_key = {write.key: write for write in writes[::-1] if write.key}
        aims = [
            Aim((step.place, visit), by_key[step.key], [Stop(FIRST, step.place, visit)])
            for step in places
            if step.key in by_key and not (step.is_own or step.is_a_write)
            for visit in range(1, min(step.visit, 2) + 1)
        ]
        return self._due(aims)[:_MOST_READS]

    def mixed(self, writes: Sequence[Write], places: Sequence[Step]) -> list[Aim]:
        """One or two stops, anywhere in the functions that write."""
        by_function = {write.place.partition("+")[0]: write for write in writes[::-1]}
        steps = [step for step in places if step.place.partition("+")[0] in by_function]
        most = max(_MOST_MIXED - self._mixed // 5, _FEWEST_MIXED)  # A large suite has many chances.
        count = min(_MIXED_FOR_A_WRITE * len(writes), most) if steps else 0
        self._mixed += count
        aims = []
        for number in range(count):
            first, second = (steps[int(self._random() * len(steps))] for _ in range(2))
            stops = [self._stop_at(FIRST, first), self._stop_at(SECOND, second)][: 1 + number % 2]
            aims.append(Aim(None, by_function[first.place.partition("+")[0]], stops))
        return aims

    def _stop_at(self, actor: str, step: Step) -> Stop:
        when = BACK_IN_THE_TEST if actor == SECOND and self._random() < 0.3 else HERE
        return Stop(actor, step.place, 1 + int(step.visit * self._random() ** 3), when)
