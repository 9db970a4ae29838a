"""Keep the head and the tail of a stream, however long it gets."""

from __future__ import annotations

import codecs
import os
import threading
from collections.abc import Callable

from ..model.processes import Output

KEPT_BYTES = 64 * 1024  # at each end


class Capture:
    """Drains a pipe on its own thread, so that the target never blocks on it."""

    def __init__(self, descriptor: int, echo: Callable[[str], None] | None = None) -> None:
        self._head, self._tail, self._total = bytearray(), b"", 0
        self._echo = echo
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")
        self._thread = threading.Thread(target=self._drain, args=(descriptor,), daemon=True)
        self._thread.start()

    def _drain(self, descriptor: int) -> None:
        while data := os.read(descriptor, 1 << 20):
            self._total += len(data)
            head = data[: KEPT_BYTES - len(self._head)]
            self._head += head
            self._tail = (self._tail + data[len(head) :])[-KEPT_BYTES:]
            if head and self._echo:
                self._echo(self._decoder.decode(head))
        os.close(descriptor)

    def finish(self) -> Output:
        """Call this once the tree is dead. An outsider may have been handed the pipe, so the wait is bounded."""
        self._thread.join(2)
        omitted = self._total - len(self._head) - len(self._tail)
        rest = self._decoder.decode(self._tail if not omitted else b"", final=True)
        ends = (self._head, self._tail) if omitted else (self._head + self._tail, b"")
        head, tail = (end.decode("utf-8", "backslashreplace") for end in ends)
        if self._echo:
            self._echo(rest + Output("", omitted, tail).text())
        return Output(head, omitted, tail)
