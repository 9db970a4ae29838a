"""Pass a target's output on as it comes."""

from __future__ import annotations

from typing import TextIO

from ..reporting.plain import for_terminal, visible


class Echo:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self._line = stream, ""

    def __call__(self, text: str) -> None:
        # With the line so far, so that a workflow command split over two reads is still caught.
        shown = for_terminal(self._line + text)[len(for_terminal(self._line)) :]
        line = visible(self._line + text).rpartition("\n")[2].lstrip(" \t")
        self._line = line if len(line) <= 3 else f"…{line[-2:]}"
        print(shown, end="", file=self._stream, flush=True)

    def end_line(self) -> None:
        if self._line:
            self("\n")
