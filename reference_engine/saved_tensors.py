"""Keep tensors for the backward pass, through the saving thread's pack and unpack hooks."""

from __future__ import annotations

import threading
from contextlib import contextmanager

from .tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from .tensor import Values

    Pair = tuple[Callable[[Tensor], Any], Callable[[Any], Tensor]]


class SavedTensorHooks:
    def __init__(self) -> None:
        self._thread = threading.local()
        # Spares programs without hooks the look-up. Never cleared: another thread may still have a pair.
        self._ever_registered = False

    def current(self) -> Pair | None:
        return getattr(self._thread, "pair", None)

    def replace(self, pair: Pair | None) -> None:
        self._thread.pair = pair

    def register(self, pair: Pair) -> None:
        if self.current() is not None:
            raise RuntimeError("saved-tensor hooks are already registered; only one pair can be in use at a time")
        self._ever_registered = True
        self.replace(pair)

    @contextmanager
    def registered(self, pair: Pair) -> Iterator[None]:
        self.register(pair)
        try:
            yield
        finally:
            self.replace(None)

    def carried_into(self, work: Callable[[], None]) -> Callable[[], None]:
        """Wrap `work` so that the worker which runs it uses this thread's pair meanwhile."""
        pair = self.current()
        if pair is None:
            return work

        def work_with_pair() -> None:
            with self.registered(pair):
                work()

        return work_with_pair

    def save(self, tensor: Tensor) -> Callable[[], Values]:
        """Return a function that gives back the values that `tensor` has now."""
        values = tensor.values
        pair = self.current() if self._ever_registered else None
        if pair is None:
            return lambda: values
        pack, unpack = pair
        packed, size = pack(tensor.detach()), len(values)

        def restore() -> Values:
            restored = unpack(packed)
            if not isinstance(restored, Tensor) or len(restored) != size:
                raise ValueError(f"the unpack hook must return a tensor of {size} values, not {restored!r}")
            return restored.values

        return restore
