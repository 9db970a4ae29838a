"""Frames as plain data, without the agent's own."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType, TracebackType

    from ..wire.records import Site as Site

_AGENT = os.path.dirname(os.path.dirname(__file__)) + os.sep
_DEEPEST = 200
PAUSED_IN = "_wait_for_the_harness_to_look"  # the name of pytest's handler for Ctrl-C, which stacks leave out too


def is_ours(code: CodeType) -> bool:
    return code.co_filename.startswith(_AGENT)


def walk(frame: FrameType | None, most: int = sys.maxsize) -> list[FrameType]:
    """The frame and its callers, innermost first."""
    frames: list[FrameType] = []
    while frame is not None and len(frames) < most:
        frames.append(frame)
        frame = frame.f_back
    return frames


def of_threads(handler: CodeType) -> dict[int, list[FrameType]]:
    """The frames of each thread by its ident, without those of the signal handler that runs on top of one."""
    found = {ident: walk(top) for ident, top in sys._current_frames().items()}
    for frames in found.values():
        codes = enumerate([frame.f_code for frame in frames], 1)
        del frames[: max((depth for depth, code in codes if code is handler or code.co_name == PAUSED_IN), default=0)]
    return found


def sites(frames: list[FrameType]) -> list[Site]:
    return of_lines([(frame.f_code, frame.f_lineno) for frame in frames])


def of_lines(lines: list[tuple[CodeType, int | None]]) -> list[Site]:
    found = [(code.co_filename, line or 0, code.co_name) for code, line in lines if not is_ours(code)]
    return found if len(found) <= _DEEPEST else found[: _DEEPEST // 2] + found[-_DEEPEST // 2 :]


def here() -> list[Site]:
    return sites(walk(sys._getframe(1)))


def entries(traceback: TracebackType | None) -> list[TracebackType]:
    """One for each frame that the exception has left, outermost first."""
    found = []
    while traceback is not None:
        found.append(traceback)
        traceback = traceback.tb_next
    return found


def of_traceback(traceback: TracebackType | None) -> list[Site]:
    lines = [(entry.tb_frame.f_code, entry.tb_lineno or 0) for entry in reversed(entries(traceback))]
    return [(code.co_filename, line, code.co_name) for code, line in lines if not is_ours(code)][:_DEEPEST]


def leave_traceback(error: BaseException) -> None:
    """Before a wrapper's bare `raise`: take its frame out of the traceback. Before 3.11 the frame stays."""
    error.__traceback__ = error.__traceback__.tb_next if error.__traceback__ else None
