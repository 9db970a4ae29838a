"""The rules that differ between the formats of a replay file, and the limit on delays, which such a file keeps too.

A file of format 1 or 2 counts steps, so it can only be followed with the switch points by which it was written. Since
format 3 a switch is anchored at a place, and a new kind of switch point needs no rule here as long as it is minor (see
`Site.is_minor`).
"""

from __future__ import annotations

NEWEST_FORMAT = 3
USUAL_MAX_DELAY = 400_000  # microseconds


class Rules:
    def __init__(self) -> None:
        self.use(NEWEST_FORMAT)

    def use(self, file_format: int, max_delay: int = USUAL_MAX_DELAY) -> None:
        self.max_delay = max_delay  # how much time one schedule may skip while work could run
        self.has_all_sites = file_format >= 2  # the unkeyed ones, and those of a generator that is thrown into
        self.shares_tracing = file_format >= 2  # a thread keeps its sites beside the program's own trace function
        self.is_fair = file_format >= 2  # a thread that polls lets others take the locks that it releases
        self.knows_the_kit = file_format >= 2  # its threads start in one piece, and need no gate
        self.steers_loops = file_format >= 2  # an event loop waits in the scheduler, and its timing is chosen
        self.has_anchors = file_format >= 3  # and with them minor sites, and switch points inside an import


rules = Rules()
