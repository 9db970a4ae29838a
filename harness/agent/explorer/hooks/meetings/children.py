"""The start and the end of a process, the wait for that end, and signals."""

from __future__ import annotations

import _posixsubprocess
import _signal  # type: ignore[import-not-found]
import os
from os import waitid

from ....hooks import patching
from ....originals import Real
from ...core.interfaces import Meeting
from ...core.operations import DOES_ANYTHING, SYNC
from . import things
from .steps import Condition, Visit, hook_functions, hooked, visit_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .steps import Hook

__tracebackhide__ = True

# The order of starts and ends matters only to a look at the children, which therefore counts as the write.
_STARTED = Meeting("has started a process", SYNC, (things.touch(things.CHILDREN, writes=False),))


def _signals_of(pid: int, *, writes: bool) -> tuple[Any, ...]:
    return (things.touch(f"signals of {pid}", writes=writes),)


def _fork(visit: Visit, real: Any) -> Any:
    parent = Real.getpid()
    result = visit.company.fork(visit.me, real)
    if Real.getpid() == parent:
        visit.step(_STARTED)
    return result


def _spawn(visit: Visit, real: Any, *args: Any, **kwargs: Any) -> Any:
    """It is one step, in which nothing of the program's runs."""
    me = visit.me
    if me.may_be_away:
        visit.unseen(bool)
    me.busy = True
    try:
        pid = visit.company.spawn(me, lambda: real(*args, **kwargs))
    finally:
        me.busy = False
    visit.step(_STARTED)
    return pid


def _is_a_program(name: Any) -> bool:
    path = things.absolute(name)
    return things.exists(path) and Real.access(path, os.X_OK)


def _exec(visit: Visit, real: Any, *args: Any, **kwargs: Any) -> Any:
    if args and visit.unseen(_is_a_program, args[0]):
        visit.unseen(visit.company.leave, ends=False)
    return real(*args, **kwargs)


def end() -> None:
    """Just before this process ends. The others go on once it is gone."""
    visit = visit_of(None)
    if visit is None:
        return
    touches = (things.touch(things.CHILDREN, writes=False), *_signals_of(Real.getpid(), writes=True))
    visit.me.interruption = None
    visit.unseen(visit.company.step, visit.me, Meeting("ends", SYNC, touches))
    visit.unseen(visit.company.leave, ends=True)


def _waiting(visit: Visit, kind: int, number: int, options: int) -> None:
    """Take the step of a wait for a child, and wait until the real call will not block."""
    meeting = Meeting("checks on a child", SYNC, (things.touch(things.CHILDREN, writes=True),))
    if options & os.WNOHANG:
        visit.step(meeting)
    else:
        flags = options | os.WEXITED | os.WNOHANG | os.WNOWAIT
        visit.wait_until(Condition(lambda: waitid(kind, number, flags)), None, None)


def _wait_by_pid(at: int | None, options_at: int | None) -> Hook:
    def hook(visit: Visit, real: Any, *args: Any) -> Any:
        if len(args) == (0 if options_at is None else options_at + 1) and all(isinstance(one, int) for one in args):
            pid, options = -1 if at is None else args[at], 0 if options_at is None else args[options_at]
            kind = os.P_PID if pid > 0 else os.P_ALL if pid == -1 else os.P_PGID
            _waiting(visit, kind, abs(pid) or os.getpgrp(), options)
        return real(*args)

    return hook


def _waitid(visit: Visit, real: Any, *args: Any) -> Any:
    if len(args) == 3 and all(isinstance(one, int) for one in args):
        _waiting(visit, *args)
    return real(*args)


def _kill(visit: Visit, real: Any, *args: Any) -> Any:
    if len(args) != 2 or not all(isinstance(one, int) for one in args):
        return real(*args)
    target, number = args
    if not number:
        return visit.do(Meeting("checks on a process", SYNC, _signals_of(target, writes=False)), lambda: real(*args))
    meeting = Meeting("sends", f"<signal {number}", (*_signals_of(target, writes=True), DOES_ANYTHING))
    result = visit.do(meeting, lambda: real(*args))
    visit.unseen(visit.company.after_a_signal)
    return result


def _set_a_handler(visit: Visit, real: Any, *args: Any) -> Any:
    meeting = Meeting("sets the handler of", "<a signal", _signals_of(Real.getpid(), writes=True))
    return visit.do(meeting, lambda: real(*args))


def _exit(visit: Visit, real: Any, *args: Any, **kwargs: Any) -> Any:
    end()
    return real(*args, **kwargs)


def install() -> None:
    hooks = {
        **dict.fromkeys(("fork", "forkpty"), _fork),
        **dict.fromkeys(("posix_spawn", "posix_spawnp"), _spawn),
        **dict.fromkeys(("execv", "execve"), _exec),
        **dict.fromkeys(("kill", "killpg"), _kill),
        **dict.fromkeys(("waitpid", "wait4"), _wait_by_pid(0, 1)),
    }
    hook_functions(os, {**hooks, "wait": _wait_by_pid(None, None), "wait3": _wait_by_pid(None, 0), "waitid": _waitid})
    hook_functions(os, {"_exit": _exit})
    hook_functions(_posixsubprocess, {"fork_exec": _spawn})
    patching.replace(_signal, "signal", hooked(_signal.signal, _set_a_handler))
