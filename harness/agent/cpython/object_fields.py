"""Read the fields of an object whose class is written in C, without knowing their layout."""

from __future__ import annotations

from . import native, versions

_WORD = 8


def words(value: object) -> list[int]:
    """The words of a small object of fixed size, and none for any other.

    The header is left out. Without the GIL it names the thread that made the object, which would look like an owner.
    """
    if not (native.IS_AVAILABLE and versions.IS_KNOWN):
        return []
    kind = type(value)
    if kind.__itemsize__ or not 32 <= kind.__basicsize__ <= 512:
        return []
    found = memoryview(native.read(id(value), kind.__basicsize__ // _WORD * _WORD)).cast("Q")
    return list(found[object.__basicsize__ // _WORD :])
