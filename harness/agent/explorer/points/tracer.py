"""What stops a thread at its sites. `monitoring.py` and `tracing.py` are the two ways of doing that."""

from __future__ import annotations

DISPLACED, NO_TOOL_ID, GREEN = "displaced", "no tool id", "green"  # why a program cannot be explored


class Tracer:
    lost = ""  # why threads have run without their switch points
    lapsed = False  # an exception has passed through the trace function, which ends a thread's tracing

    def begin(self) -> None:
        """On a new thread."""

    def start(self) -> None:
        """On a thread that is in the middle of its work."""

    def check(self) -> None:
        """Note it if this thread has lost its switch points."""

    def end_coasting(self) -> None:
        """The next thread to run has its switch points, whether or not the last one had."""

    def suspend(self) -> None:
        """On this thread, which is also made `quiet`."""

    def stop(self) -> None:
        """On all threads. Each may go on until its next site."""
