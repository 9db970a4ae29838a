"""With `--native`: where to pause the first run of a test inside an extension."""

from __future__ import annotations

from collections import Counter

from ...core.operations import SYNC
from .stops import FIRST, NativeStep

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Sequence

_TRIES = 3  # of one place, in a whole suite
_MOST_INSTRUCTIONS = 100


def instructions(racy: Sequence[tuple[str, str, bool]]) -> tuple[str, ...]:
    """Those of a survey's that become switch points. The ones at which both runs update a word come first."""
    names = [name for name, actor, _ in sorted(racy, key=lambda one: not one[2]) if actor == FIRST]
    return tuple(names[:_MOST_INSTRUCTIONS])


class NativeAims:
    """Of a suite."""

    def __init__(self) -> None:
        self._tries: Counter[int] = Counter()  # by site
        self.racy: set[int] = set()

    def among(self, steps: Sequence[NativeStep], names: Sequence[str]) -> list[NativeStep]:
        ranks = {hash(name): rank for rank, name in enumerate(names)}
        due = [one for one in steps if one.site in self.racy or self._tries[one.site] < _TRIES]
        return sorted(due, key=lambda one: (one.site not in self.racy, one.step.key != SYNC, ranks.get(one.site, 0)))

    def is_untried(self, aim: NativeStep) -> bool:
        return not self._tries[aim.site]

    def note_tried(self, aim: NativeStep) -> None:
        self._tries[aim.site] += 1
