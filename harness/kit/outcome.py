"""The eight ways in which a run can end."""

from enum import Enum


class Outcome(str, Enum):
    """How a run ended. The first that applies wins."""

    ERROR = "error"
    CRASHED = "crashed"
    HUNG = "hung"
    TIMED_OUT = "timed_out"
    FAILED = "failed"
    LEAKED = "leaked"
    SKIPPED = "skipped"
    PASSED = "passed"

    def __str__(self) -> str:
        return self.value
