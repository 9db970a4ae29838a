"""Frames as plain data, without the agent's own."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType, TracebackType
    from typing import Tuple

    Site = Tuple[str, int, str]

_AGENT = os.path.dirname(__file__) + os.sep
_DEEPEST = 200


def is_ours(code: CodeType) -> bool:
    return code.co_filename.startswith(_AGENT)


def walk(frame: FrameType | None) -> list[FrameType]:
    """The frame and its callers, innermost first."""
    frames = []
    while frame is not None:
        frames.append(frame)
        frame = frame.f_back
    return frames


def sites(frames: list[FrameType]) -> list[Site]:
    found = [(f.f_code.co_filename, f.f_lineno or 0, f.f_code.co_name) for f in frames if not is_ours(f.f_code)]
    return found if len(found) <= _DEEPEST else found[: _DEEPEST // 2] + found[-_DEEPEST // 2 :]


def here() -> list[Site]:
    return sites(walk(sys._getframe(1)))


def of_traceback(traceback: TracebackType | None) -> list[Site]:
    found = []
    while traceback is not None:
        code = traceback.tb_frame.f_code
        if not is_ours(code):
            found.append((code.co_filename, traceback.tb_lineno or 0, code.co_name))
        traceback = traceback.tb_next
    return found[::-1][:_DEEPEST]


def leave_traceback(error: BaseException) -> None:
    """Before a wrapper's bare `raise`: take its frame out of the traceback. Before 3.11 the frame stays."""
    error.__traceback__ = error.__traceback__.tb_next if error.__traceback__ else None
