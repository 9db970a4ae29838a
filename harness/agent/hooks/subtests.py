"""Record a subtest as a test of its own, whose name is that of its test, a space, and its description."""

from __future__ import annotations

import re

from ..recording import journal
from ..wire import records

_skipped: set[str] = set()


def record(test: str, description: str, state: str, obstacle: str = "") -> None:
    """Several subtests may have one description. They then count as passed only if all of them do."""
    name = f"{test} {re.sub(' at 0x[0-9a-f]+', '', description)}"  # an address differs from run to run
    if state == "skipped":
        _skipped.add(name)
    if state != "passed" or name not in _skipped:
        journal.write(records.TestState(name=name, state=state, obstacle=obstacle))
