"""Read the values that a thread is about to work on, while it stands at a site."""

from __future__ import annotations

from types import ModuleType

from .. import frame_memory

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

ARE_READABLE = bool(frame_memory.FIRST_VARIABLE)
# Nothing can be learned from the death of these, and no operator changes them. An empty place reads as a class.
_INERT = frozenset([int, str, float, bool, bytes, complex, type(None), type, ModuleType])
_HAS_STAR_ARGUMENTS = 0x4  # a flag of a code object


def are_inert(places: tuple[int, int, tuple[int, ...]], frame: FrameType) -> bool:
    """Whether a minor site works only on plain constants this time, so that the thread may pass it by."""
    top, count, variables = places
    if not ARE_READABLE:
        return False
    for place in variables:
        if type(frame_memory.variable(frame, place)) not in _INERT:
            return False
    return not count or _INERT.issuperset(map(type, frame_memory.operands(frame, top, count)))


def first_parameters(frame: FrameType, most: int) -> list[Any]:
    """The values of its positional parameters. Those behind a `*` are one tuple."""
    count = frame.f_code.co_argcount
    if frame.f_code.co_flags & _HAS_STAR_ARGUMENTS:
        count += 1
    return [frame_memory.variable(frame, place) for place in range(min(count, most))] if ARE_READABLE else []
