"""Convolution without each half of pytorch/pytorch#17022."""

from __future__ import annotations

from ..convolution import Convolver
from ..stream import Stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..tensor import Values


class SharedStream(Convolver):
    """One stream serves all threads."""

    def __init__(self) -> None:
        super().__init__()
        self._stream = Stream()

    def stream(self) -> Stream:
        return self._stream


class SharedScratchpad(Convolver):
    """One scratch buffer serves all threads."""

    def __init__(self) -> None:
        super().__init__()
        self._scratchpad: list[Values] = []

    def scratchpad(self) -> list[Values]:
        return self._scratchpad
