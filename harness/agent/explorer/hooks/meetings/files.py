"""Operations on paths, and file locks."""

from __future__ import annotations

import errno
import fcntl
import io
import os
import struct
from sys import _getframe

from ....cpython import origins
from ....hooks import patching
from . import things
from .steps import LOOKS_FOR, Change, Visit, hook_functions, visit_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from ...core.interfaces import Meeting
    from .steps import Hook

__tracebackhide__ = True

_LOOKS = {"stat": LOOKS_FOR, "lstat": LOOKS_FOR, "access": "checks", "readlink": "reads the link"}
_CHANGES = {
    "mkdir": "creates",
    "rmdir": "removes",
    "unlink": "removes",
    "remove": "removes",
    "truncate": "truncates",
    "ftruncate": "truncates",
    "chmod": "changes the mode of",
    "utime": "touches",
    "mkfifo": "creates",
}
_MOVES = {"rename": "renames a file to", "replace": "renames a file to", "link": "links", "symlink": "links"}
_SUPPORTS = ("supports_dir_fd", "supports_fd", "supports_follow_symlinks", "supports_effective_ids")
_TIMES = ("st_atime", "st_ctime", "st_mtime", "st_atime_ns", "st_ctime_ns", "st_mtime_ns")
_GETTERS = ("getatime", "getctime", "getmtime")
_WAITING_COMMANDS = {fcntl.F_SETLKW: fcntl.F_SETLK, 38: 37}  # The second pair is that of F_OFD_SETLKW.


def _path(args: Any, kwargs: Any, at: int = 0, name: str = "path", folder: str = "dir_fd") -> str:
    return things.absolute(args[at] if len(args) > at else kwargs.get(name, "."), kwargs.get(folder))


def _at_one_path(verb: str, *, writes: bool, lists: bool = False) -> Hook:
    def hook(visit: Visit, real: Any, *args: Any, **kwargs: Any) -> Any:
        def describe() -> Meeting | None:
            path = _path(args, kwargs)
            meeting = things.at_paths(verb, path, writes=writes, lists=lists)
            if meeting is not None and (not writes or verb == "creates"):
                visit.company.looks_at(path)
            return meeting

        return visit.do(visit.unseen(describe), lambda: real(*args, **kwargs))

    return hook


def _at_two_paths(verb: str) -> Hook:
    def hook(visit: Visit, real: Any, *args: Any, **kwargs: Any) -> Any:
        def describe() -> Meeting | None:
            paths = _path(args, kwargs, 0, "src", "src_dir_fd"), _path(args, kwargs, 1, "dst", "dst_dir_fd")
            return things.at_paths(verb, *paths, writes=True)

        return visit.do(visit.unseen(describe), lambda: real(*args, **kwargs))

    return hook


def _opening(visit: Visit, path: str, call: Callable[[], Any], *, creates: bool, truncates: bool) -> Any:
    meeting = visit.unseen(things.at_paths, "opens", path, writes=creates or truncates)
    if meeting is None:
        return call()
    if not truncates:
        visit.unseen(visit.company.looks_at, path)
    visit.step(meeting)
    if creates and not visit.unseen(things.exists, path):
        meeting = meeting._replace(verb="creates")
    elif truncates:
        meeting = meeting._replace(verb="truncates")
    return visit.finish(meeting, call)


def _os_open(visit: Visit, real: Any, *args: Any, **kwargs: Any) -> Any:
    flags = args[1] if len(args) > 1 else kwargs.get("flags")
    flags = flags if isinstance(flags, int) else 0
    path, call = visit.unseen(_path, args, kwargs) or "", lambda: real(*args, **kwargs)
    return _opening(visit, path, call, creates=bool(flags & os.O_CREAT), truncates=bool(flags & os.O_TRUNC))


def _open(visit: Visit, real: Any, *args: Any, **kwargs: Any) -> Any:
    file = args[0] if args else kwargs.get("file")
    mode = args[1] if len(args) > 1 else kwargs.get("mode", "r")
    if isinstance(file, int) or kwargs.get("opener") or not isinstance(mode, str):
        return real(*args, **kwargs)
    path, call = visit.unseen(things.absolute, file) or "", lambda: real(*args, **kwargs)
    return _opening(visit, path, call, creates=not set(mode).isdisjoint("wxa"), truncates="w" in mode)


def _locking(visit: Visit, file: Any, verb: str, real: Callable[[], Any], attempt: Callable[[], Any] | None) -> Any:
    """`attempt` is the form of `real` that does not block, if that one does."""
    number = file if isinstance(file, int) else file.fileno() if hasattr(file, "fileno") else -1
    meeting = visit.unseen(lambda: things.at_a_descriptor(verb, things.link_of(number), writes=True))
    if meeting is None:
        return real()
    visit.step(meeting)
    while True:  # A further try is no step, or two processes that wait would wake each other for ever.
        try:
            result = (attempt or real)()
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.EACCES):
                raise
            if attempt is None:
                visit.has_done(meeting, "cannot lock")
                raise
        else:
            visit.has_done(meeting)
            return result
        if not visit.wait_for(Change(visit.company, meeting.touches), None):
            return real()


def _flock(visit: Visit, real: Any, *args: Any) -> Any:
    if len(args) < 2 or not isinstance(args[1], int):
        return real(*args)
    file, command, *rest = args
    unlocks = command & fcntl.LOCK_UN
    attempt = None if unlocks or command & fcntl.LOCK_NB else lambda: real(file, command | fcntl.LOCK_NB, *rest)
    return _locking(visit, file, "unlocks" if unlocks else "locks", lambda: real(*args), attempt)


def _fcntl(visit: Visit, real: Any, *args: Any) -> Any:
    is_a_lock = len(args) == 3 and isinstance(args[2], bytes) and len(args[2]) > 1
    if not is_a_lock or args[1] not in (*_WAITING_COMMANDS, *_WAITING_COMMANDS.values()):
        return real(*args)
    file, command, lock = args
    verb = "unlocks" if struct.unpack_from("h", lock)[0] == fcntl.F_UNLCK else "locks"
    attempt = (lambda: real(file, _WAITING_COMMANDS[command], lock)) if command in _WAITING_COMMANDS else None
    return _locking(visit, file, verb, lambda: real(*args), attempt)


def _watched_time(field: Any) -> property:
    """The standard library reads the times of sources for a traceback, and otherwise mostly copies them."""

    def read(status: Any) -> Any:
        caller = _getframe().f_back
        visit = visit_of(caller)
        if (
            visit
            and caller
            and (not origins.is_standard(caller.f_code.co_filename) or caller.f_code.co_name in _GETTERS)
        ):
            visit.unseen(visit.company.reads_a_file_time)
        return field.__get__(status)

    return property(read)


def install() -> None:
    for name in _TIMES:
        patching.replace(os.stat_result, name, _watched_time(vars(os.stat_result)[name]))
    hooks: dict[str, Hook] = {
        **{name: _at_one_path(verb, writes=False) for name, verb in _LOOKS.items()},
        **{name: _at_one_path("lists", writes=False, lists=True) for name in ("listdir", "scandir")},
        **{name: _at_one_path(verb, writes=True) for name, verb in _CHANGES.items()},
        **{name: _at_two_paths(verb) for name, verb in _MOVES.items()},
        "open": _os_open,
    }
    originals = {name: getattr(os, name) for name in hooks}
    hook_functions(os, hooks)
    for functions in (getattr(os, name) for name in _SUPPORTS):
        functions.update([getattr(os, name) for name, original in originals.items() if original in functions])
    hook_functions(io, {"open": _open})
    hook_functions(fcntl, {"flock": _flock, "lockf": _flock, "fcntl": _fcntl})
