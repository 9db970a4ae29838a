"""The rules that differ between the formats of a replay file.

A file counts steps and lists turns, so it can only be followed under the rules by which it was written. Whatever adds
or removes a switch point or a forced switch needs a new format, and a name here.
"""

from __future__ import annotations

NEWEST_FORMAT = 2


class Rules:
    def __init__(self) -> None:
        self.use(NEWEST_FORMAT)

    def use(self, file_format: int) -> None:
        self.has_all_sites = file_format >= 2  # those of `opcodes.py`, and those of a generator that is thrown into
        self.shares_tracing = file_format >= 2  # a thread keeps its sites beside the program's own trace function
        self.is_fair = file_format >= 2  # a thread that polls lets others take the locks that it releases
        self.knows_the_kit = file_format >= 2  # its threads start in one piece, and need no gate
        self.steers_loops = file_format >= 2  # an event loop waits in the scheduler, and its timing is chosen


rules = Rules()
