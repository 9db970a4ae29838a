"""An ordered queue of primitives, in the manner of an MKL-DNN stream."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Stream:
    """Like its model it has no lock: a stream belongs to one thread."""

    def __init__(self) -> None:
        self._pending: list[Callable[[], None]] = []
        self._running = False

    def submit(self, *primitives: Callable[[], None]) -> None:
        if self._running:
            raise RuntimeError("could not submit primitives: the stream is running another convolution")
        self._pending.extend(primitives)

    def wait(self) -> None:
        """Run everything submitted, in order."""
        self._running = True
        try:
            for primitive in self._pending:
                primitive()
        finally:
            self._pending.clear()
            self._running = False
