"""Note which thread takes a file lock, and which one fails to. The kernel knows only the process that holds one."""

from __future__ import annotations

import fcntl
import os
import sys

from ..cpython import origins
from ..frames import stacks
from ..originals import Real
from ..recording.containment import contained
from . import patching, threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

__tracebackhide__ = True

_NEAREST = 12  # of the callers, those among which the user's line is looked for
takers: dict[int, tuple[int, threads.Record, stacks.Site]] = {}  # by descriptor: the inode, the thread and its line


@contained("who took a file lock")
def _note(file: Any, operation: Any, error: int) -> None:
    number = file if type(file) is int else file.fileno()
    record, status = threads.current(), Real.fstat(number)
    frames = [frame for frame in stacks.walk(sys._getframe(), _NEAREST) if not stacks.is_ours(frame.f_code)]
    if not frames:
        return
    place = frames[0].f_code, frames[0].f_lasti
    record.refused.pop(place, None)
    if error:
        link = f"/proc/self/fd/{number}"
        record.refused[place] = Real.readlink(link) if Real.access(link, os.F_OK) else "", status.st_ino, error
    elif operation & fcntl.LOCK_UN:
        takers.pop(number, None)
    else:
        users = [frame for frame in frames if not origins.is_installed(frame.f_code.co_filename)]
        takers[number] = status.st_ino, record, stacks.sites(users[:1] or frames[:1])[0]


def _watched(original: Callable[..., Any]) -> Callable[..., Any]:
    def lock(*args: Any, **kwargs: Any) -> Any:
        try:
            result = original(*args, **kwargs)
        except BaseException as error:
            if type(error) in (BlockingIOError, PermissionError) and not sys.is_finalizing():
                _note(args[0], args[1], error.errno)  # type: ignore[attr-defined]
            stacks.leave_traceback(error)
            raise
        if not sys.is_finalizing():
            _note(args[0], args[1], 0)
        return result

    return lock


def install() -> None:
    for name in ("flock", "lockf"):
        patching.replace_builtin(fcntl, name, _watched(getattr(fcntl, name)))
