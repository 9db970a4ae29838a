"""Leave out most steps of a process that repeats itself. They are counted and not timed, so a replay skips the same."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.operations import Touch

_FIRST_STEPS, _FIRST_VISITS, _ONE_IN = 500, 20, 37
_LONGEST_RUN = 1000  # skipped steps


class Thinning:
    def __init__(self) -> None:
        self.skipped = self._steps = 0
        self._visits: dict[int, int] = {}  # by site
        self._untold: set[Touch] = set()

    def skips(self, site: int, touches: tuple[Touch, ...]) -> bool:
        self._steps += 1
        visits = self._visits[site] = self._visits.get(site, 0) + 1
        if self._steps <= _FIRST_STEPS or visits <= _FIRST_VISITS or visits % _ONE_IN == 0:
            return False
        self.skipped += 1
        self._untold.update(touches)
        return True

    @property
    def ends_a_run(self) -> bool:
        """The loop may be waiting for another process."""
        return self.skipped % _LONGEST_RUN == 0

    def take_the_untold(self) -> tuple[Touch, ...]:
        """What the skipped steps have touched, which may end the waits of others."""
        untold, self._untold = self._untold, set()
        return tuple(untold)
