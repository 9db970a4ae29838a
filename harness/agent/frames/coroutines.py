"""The frames of a suspended coroutine."""

from __future__ import annotations

import gc
from types import AsyncGeneratorType, CoroutineType, GeneratorType

from . import naming

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterator

_FRAME = {CoroutineType: "cr_frame", GeneratorType: "gi_frame", AsyncGeneratorType: "ag_frame"}
_AWAITED = {CoroutineType: "cr_await", GeneratorType: "gi_yieldfrom", AsyncGeneratorType: "ag_await"}
RESUMABLE = tuple(_FRAME)
_WRAPPERS = ("async_generator_asend", "async_generator_athrow", "coroutine_wrapper", "anext_awaitable")


def frame_of(resumable: Any) -> FrameType | None:
    """None once the generator or coroutine has ended."""
    frame: FrameType | None = getattr(resumable, _FRAME[type(resumable)])
    return frame


def chain(awaitable: Any) -> Iterator[tuple[Any, FrameType]]:
    """A coroutine and those that it is suspended in, each with its frame, outermost first."""
    while awaitable is not None:
        kind = type(awaitable)
        if kind in _FRAME:
            frame = frame_of(awaitable)
            if frame is not None:
                yield awaitable, frame
            awaitable = getattr(awaitable, _AWAITED[kind])
        elif kind.__name__ in _WRAPPERS or naming.of_class(awaitable, "throw"):
            inside = [*gc.get_referents(awaitable), *naming.attributes(awaitable).values()]
            awaitable = next((one for one in inside if type(one) in _FRAME or type(one).__name__ in _WRAPPERS), None)
        else:
            return
