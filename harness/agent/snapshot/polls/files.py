"""What an attempt at a file lock would give now: a lock of the kernel's, or a file whose existence is the lock."""

from __future__ import annotations

import errno
import os

from ...hooks import threads
from ...originals import Real
from ..fields import LockedFile
from . import values
from .calls import Failure
from .values import NotUnderstood, Value, Watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..scopes import Scope
    from .calls import Call


def outcome(call: Call, scope: Scope, index: int) -> Value | Failure | None:
    """`index` is the call's instruction. None unless it is known what the call does, and that it changes nothing."""
    if not call.is_standard:
        return None
    if call.module == "fcntl" and call.name in ("flock", "lockf"):
        return _refusal(call.ident, scope, index)
    if call.name == "close" and call.module == "posix" and not call.argument(0).is_known:
        return Value(None)  # of the descriptor that this round has opened
    given = [one.value for one in call.arguments]
    if call.name in ("join", "fspath", "Path") and call.module.startswith(("posix", "pathlib")):
        return values.derived(call.function(*given), call.arguments) if given and all(map(_is_a_path, given)) else None
    if values.is_path(call.receiver):
        given.insert(0, call.receiver)
    elif call.receiver is not None and not call.module:  # a method of something else
        return None
    if call.name in ("link", "symlink"):
        given = given[1:]
    creates, looks = _creates(call, given), call.name in ("exists", "lexists", "isfile", "isdir")
    file = _existing(given[0], creates=creates) if given and (creates or looks) and _is_a_path(given[0]) else None
    if file is None:
        return None
    found = Value(True, [Watch("file_lock", file)])
    return Failure(FileExistsError, found, errno.EEXIST) if creates else found


def _refusal(ident: int, scope: Scope, index: int) -> Failure:
    """A loop that gets a file lock, or gives one up, does more than wait."""
    record = threads.by_ident.get(ident)
    for (code, offset), (path, inode, number) in list(record.refused.items()) if record else ():
        if code is scope.code and scope.outline.flow.position(offset) == index:
            because = Value(False, [Watch("file_lock", LockedFile(path, inode))])
            return Failure(BlockingIOError if number == errno.EAGAIN else PermissionError, because, number)
    raise NotUnderstood


def _is_a_path(value: object) -> bool:
    return type(value) is str or values.is_path(value)


def _creates(call: Call, given: list[Any]) -> bool:
    """Whether the call makes a file or a folder, and fails if that is there."""
    if call.name == "open":
        how = given[1] if given[1:] else call.argument(2, "mode", "flags").value
        return (type(how) is str and "x" in how) or (type(how) is int and bool(how & os.O_EXCL))
    if call.name in ("mkdir", "makedirs", "touch"):
        return not given[2:] and call.argument(3, "exist_ok", default=call.name == "touch").value is False
    return call.name in ("link", "symlink")


def _existing(path: Any, *, creates: bool) -> LockedFile | None:
    try:
        whole = str(path) if str(path).startswith("/") else f"{Real.getcwd()}/{path}"
        return LockedFile(whole, Real.lstat(whole).st_ino, by_existence=True, is_attempted=creates)
    except (OSError, ValueError):
        return None
