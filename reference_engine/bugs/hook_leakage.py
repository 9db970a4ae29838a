"""Saved-tensor hooks before PyTorch made them thread-local, and with only half of that fix."""

from __future__ import annotations

import threading

from ..saved_tensors import SavedTensorHooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from ..saved_tensors import Pair


class GlobalHooks(SavedTensorHooks):
    """One pair of hooks, behind a mutex, serves all threads."""

    def __init__(self) -> None:
        super().__init__()
        self._mutex = threading.Lock()
        self._pair: Pair | None = None

    def current(self) -> Pair | None:
        return self._pair

    def replace(self, pair: Pair | None) -> None:
        self._pair = pair

    def register(self, pair: Pair) -> None:
        with self._mutex:
            super().register(pair)

    def carried_into(self, work: Callable[[], None]) -> Callable[[], None]:
        return work  # The workers see the one pair already.


class HooksNotPropagated(SavedTensorHooks):
    """The pair is thread-local, but backward workers are not given their caller's."""

    def carried_into(self, work: Callable[[], None]) -> Callable[[], None]:
        return work
