"""What every schedule does, in a program that is known to pass without the explorer, is no finding.

A test may want a thread to die. If its first schedule goes wrong, a short search finds out whether any schedule passes,
and which threads and tasks die in all that do. The next search expects those exceptions, and goes on past them.
"""

from __future__ import annotations

import threading
from _thread import get_ident

from ...cpython import origins
from ...frames import stacks
from . import log
from .log import Excused
from .messages import Report, Request, Usual

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType


def _place(entry: TracebackType) -> str:
    code = entry.tb_frame.f_code
    return f"{code.co_filename.rpartition('/')[2]}:{code.co_name}+{(entry.tb_lineno or 0) - code.co_firstlineno}"


def name_of(error: BaseException) -> str:
    """Its class, its place and its outermost caller, in a form that survives a function's move within its file."""
    entries = [entry for entry in stacks.entries(error.__traceback__) if not stacks.is_ours(entry.tb_frame.f_code)]
    own = [entry for entry in entries if not origins.is_standard(entry.tb_frame.f_code.co_filename)] or entries
    if not own:
        return type(error).__name__
    return f"{type(error).__name__} in {' from '.join(map(_place, [own[-1], *own[:-1][:1]]))}"


class Excuses:
    """Which uncaught exceptions do not end a schedule."""

    def __init__(self) -> None:
        self._expected: tuple[str, ...] = ()
        self._covers_all = False

    def use(self, request: Request) -> None:
        self._expected, self._covers_all = request.expected, request.finds_baseline

    def cover(self, error: BaseException, task: str, *, ends_a_child: bool = False) -> bool:
        """The main thread's exception is the program's own failure, which nothing excuses."""
        is_the_programs = not (task or ends_a_child) and threading.main_thread().ident == get_ident()
        if not (self._expected or self._covers_all) or is_the_programs:
            return False
        if self._covers_all:
            log.write(Excused(name_of(error)))
        return self._covers_all or name_of(error) in self._expected


excuses = Excuses()


class Baseline:
    """The fork server's part in that short search, which no failure ends."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self.usual = Usual()

    @property
    def is_settled(self) -> bool:
        return self.usual.passes and not self.usual.raises

    def take(self, report: Report) -> Report:
        """Return the report without its verdict."""
        if report.verdict:
            return report._replace(verdict="", findings=None)
        raised = {one.name for one in log.only(Excused, log.read(self._folder))}
        if self.usual.passes:
            raised &= set(self.usual.raises)
        self.usual = Usual(True, tuple(sorted(raised)))
        return report
