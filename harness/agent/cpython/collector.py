"""Keep the garbage collector from running on the agent's account.

It runs when its count of new objects, less those freed, passes the first threshold. A collection could run any of the
program's finalizers, and takes time in proportion to the heap. The agent sets the count itself, because other threads
would notice `gc.disable`, and because the collection would then merely come right afterwards.
"""

from __future__ import annotations

import os
import sys

from ..originals import Real
from . import native, versions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WORD, _FLAGS = 8, 3  # the flags are the low bits of a link between two objects
_FAR_BELOW_ZERO = -(1 << 30)


def _find_the_count() -> Any:
    """The newest object links to the head of the youngest generation, which the threshold and the count follow."""
    if not (native.ctypes and versions.IS_KNOWN) or versions.IS_FREE_THREADED:
        return None
    words = native.ctypes.cast(_WORD, native.ctypes.POINTER(native.ctypes.c_size_t))  # reading makes no new object
    head_size = sys.getsizeof(set()) - set().__sizeof__()
    newest: set[object] = set()
    head = words[(id(newest) - head_size) // _WORD - 1] & ~_FLAGS
    threshold, count = (native.ctypes.c_int.from_address(head + head_size + offset) for offset in (0, 4))
    before = count.value
    another: set[object] = set()
    is_the_count = threshold.value == Real.get_threshold()[0] and count.value == before + 1
    del another
    return count if is_the_count else None


class Paused:
    """Afterwards the count is what it was. Where it cannot be found, the collector runs as usual."""

    _count: Any = None
    _before: int | None = None

    def __enter__(self) -> None:
        if Paused._count is None:
            Paused._count = _find_the_count()
        if Paused._count is not None:
            Paused._before, Paused._count.value = Paused._count.value, _FAR_BELOW_ZERO

    def __exit__(self, *_: object) -> None:
        _resume()


def _resume() -> None:
    if Paused._before is not None:
        Paused._count.value, Paused._before = Paused._before, None


def stay_idle_for(objects: int) -> bool:
    """While paused: see to it that so many more objects will start no collection. False if that cannot be done."""
    threshold = Real.get_threshold()[0]
    if not threshold or not Real.collects():
        return True
    if Paused._before is None or objects >= threshold:
        return False
    Paused._before = min(Paused._before, threshold - objects)
    return True


os.register_at_fork(after_in_child=_resume)  # another thread may fork during a pause
