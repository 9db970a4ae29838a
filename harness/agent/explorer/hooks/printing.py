"""Let threads switch between the pieces of a `print`, where each piece is a system call of its own."""

from __future__ import annotations

import builtins
import sys
from _io import FileIO, TextIOWrapper
from _thread import get_ident

from ...frames import stacks
from ...hooks import patching
from ..core.operations import PRINTS
from ..core.rules import rules
from ..core.scheduler import ScheduledThread, controlled
from ..points import natives

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__tracebackhide__ = True

_real_print = print


class _InPieces:
    def __init__(self, me: ScheduledThread, file: Any) -> None:
        self._me, self._file, self.flush = me, file, file.flush

    def write(self, text: str) -> None:
        self._me.scheduler.sync(self._me, PRINTS)
        self._file.write(text)


def _is_unbuffered(file: Any) -> bool:
    return type(file) is TextIOWrapper and file.write_through and type(file.buffer) is FileIO


def _print(*values: object, **options: Any) -> None:
    me, file = controlled.get(get_ident()), options.get("file")
    if file is None:
        file = getattr(sys, "stdout", None)
    if me is not None and not me.busy and _is_unbuffered(file) and not natives.is_only_for_the_user(file):
        options["file"] = _InPieces(me, file)
    try:
        _real_print(*values, **options)
    except BaseException as error:
        stacks.leave_traceback(error)
        raise


def install() -> None:
    if rules.has_anchors:
        patching.replace_builtin(builtins, "print", _print)
