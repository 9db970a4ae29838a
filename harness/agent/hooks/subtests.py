"""Record a subtest as a test of its own, whose name is that of its test, a space, and its description."""

from __future__ import annotations

from ..recording.journal import write  # bound now, because the explorer replaces it
from ..wire import records

_skipped: set[str] = set()


def record(test: str, description: str, state: str, obstacle: str = "") -> None:
    """Several subtests may have one description. They then count as passed only if all of them do."""
    first, *rest = description.split(" at 0x")  # an address differs from run to run
    name = f"{test} {first}" + "".join(part.lstrip("0123456789abcdef") for part in rest)
    if state == "skipped":
        _skipped.add(name)
    if state != "passed" or name not in _skipped:
        write(records.TestState(name=name, state=state, obstacle=obstacle))
