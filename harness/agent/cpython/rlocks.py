"""Read the owner of an RLock from its memory. No method gives it."""

from __future__ import annotations

import _thread

from . import native, versions

_RLock = _thread.RLock
_WORD = 8


def _word(lock: object, offset: int) -> int:
    return int(native.ctypes.c_size_t.from_address(id(lock) + offset).value)


def _find_owner() -> int:
    """The offset of the word that has this thread's ident just while it holds the lock, or 0."""
    if not (native.IS_AVAILABLE and versions.IS_KNOWN):
        return 0
    lock = _RLock()
    offsets = range(object.__basicsize__, _RLock.__basicsize__ - _WORD + 1, _WORD)
    with lock:
        found = [offset for offset in offsets if _word(lock, offset) == _thread.get_ident()]
    return next((offset for offset in found if not _word(lock, offset)), 0)


_OWNER = _find_owner()


def owner(lock: object) -> int:
    """The owner's ident; 0 if the lock is free, or cannot be read."""
    return _word(lock, _OWNER) if _OWNER else 0
