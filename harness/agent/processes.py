"""A record of each process: how it began, what a fork left behind, its alarms, and how its children ended."""

from __future__ import annotations

import _posixsubprocess
import _signal  # type: ignore[import-not-found]
import atexit
import os
import sys

from . import journal, native, protocol, stacks, threads
from .unfaked import Real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

__tracebackhide__ = True

_forks: dict[int, Any] = {}  # by the forking thread's ident: what it saw just before
workers: dict[str, threads.Job] = {}  # the latest that multiprocessing started from here, by name
_MOST_WORKERS = 200


class _Observed:
    """A built-in function whose results are noted. Not a Python function, which would bind as a class attribute."""

    def __init__(self, function: Callable[..., Any], note: Callable[[Any], None]) -> None:
        self.__wrapped__, self._note = function, note
        self.__name__, self.__qualname__ = function.__name__, function.__qualname__
        self.__module__, self.__doc__ = function.__module__, function.__doc__

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            result = self.__wrapped__(*args, **kwargs)
        except BaseException as error:
            stacks.leave_traceback(error)
            raise
        self._note(result)
        return result

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> str:
        return self.__name__


def _observe(name: str, note: Callable[[Any], None], *modules: Any) -> None:
    if hasattr(modules[0], name):
        observed = _Observed(getattr(modules[0], name), note)
        for module in filter(None, modules):
            setattr(module, name, observed)


def _note_worker() -> None:
    """multiprocessing drops a Process's target and arguments once it has started."""
    for frame in stacks.walk(sys._getframe(1))[:8]:
        is_launcher = str(frame.f_globals.get("__name__")).startswith("multiprocessing.popen_")
        process = frame.f_locals.get("process_obj") if is_launcher else None
        if process is not None:
            job = threads.Job()
            job.take_from(process)
            workers[str(process.name)] = job
            for name in list(workers)[:-_MOST_WORKERS]:
                workers.pop(name, None)
            return


def _note_spawn(child: int) -> None:
    _note_worker()
    journal.write("spawn", child=child, thread=threads.current().name, stack=stacks.here()[:12])


def _note_wait(result: Any) -> None:
    if result[0] > 0 and (os.WIFEXITED(result[1]) or os.WIFSIGNALED(result[1])):
        journal.write("reaped", child=result[0], status=result[1])


def _note_alarm(_: object = None) -> None:
    remaining, interval = _signal.getitimer(_signal.ITIMER_REAL)
    journal.write("alarm", remaining=remaining, repeats=bool(interval))


def _native_ids() -> list[int]:
    try:
        return [int(tid) for tid in Real.listdir("/proc/self/task")]
    except OSError:  # there is no /proc
        return []


def _before_fork() -> None:
    _note_worker()
    tids = _native_ids()
    others = {}
    for ident, frame in sys._current_frames().items():
        frames = stacks.walk(frame)
        others[ident] = stacks.sites(frames), [(f.f_code, f.f_globals.get("__name__", "")) for f in frames]
    me = threads.current()
    # Holding the Thread objects keeps their targets and arguments alive in the child.
    alive = [(record, record.thread()) for record in list(threads.by_ident.values()) if not record.ended_at]
    _forks[me.ident] = others, tids, alive


def _after_fork_in_parent() -> None:
    _forks.pop(threads.current().ident, None)


def _after_fork_in_child() -> None:
    me = threads.current()
    others, tids, alive = _forks.get(me.ident, ({}, [], []))
    _forks.clear()
    workers.clear()
    parent, parent_tid, lost = me.pid, me.tid, []
    me.pid, me.tid = os.getpid(), threads.native_id()
    for record, thread in alive:
        if record is not me and record.ident in others and not record.ended_at:
            record.last_stack, codes = others[record.ident]
            record.codes += codes
            record.lost_in, record.keep = me.pid, thread
            lost.append(record)
    threads.lost.extend(lost)
    threads.by_ident.clear()
    threads.by_ident[me.ident] = me
    known = {parent_tid, *(record.tid for record, _ in alive)}
    try:
        journal.open_faults()
    except OSError:  # out of descriptors, or no longer the same user
        pass
    journal.write(
        "fork",
        parent=parent,
        parent_tid=parent_tid,
        thread=me.name,
        ident=me.ident,
        stack=stacks.here(),
        lost=[record.facts() for record in lost],
        lost_native=[tid for tid in tids if tid not in known],
    )
    _allow_tracing()
    if "multiprocessing.process" in sys.modules:
        _watch_multiprocessing()


def _watch_multiprocessing() -> None:
    """multiprocessing prints a child's exception and exits with 1. Its parent decides what that means; note it."""
    from multiprocessing.process import BaseProcess

    process: Any = BaseProcess
    bootstrap = process._bootstrap
    if stacks.is_ours(bootstrap.__code__):
        return

    def bootstrap_with_record(self: Any, *args: Any, **kwargs: Any) -> Any:
        run = self.run
        journal.write("worker", name=str(self.name), parent=self._parent_pid)

        def run_with_record() -> None:
            del self.run
            try:
                run()
            except BaseException as error:
                stacks.leave_traceback(error)
                threads.record_exception(error, event="worker_exception")
                raise

        self.run = run_with_record
        return bootstrap(self, *args, **kwargs)

    process._bootstrap = bootstrap_with_record


def record_fatal_exception() -> None:
    """The interpreter leaves the exception that ended the script in `sys.last_value`, whatever the excepthook."""
    error = getattr(sys, "last_value", None)
    if error is not None:
        traceback = getattr(sys, "last_traceback", None)
        if traceback is None or traceback.tb_frame.f_back is None:  # not one that a debugger or pytest put there
            threads.record_exception(error.with_traceback(traceback))


def _allow_tracing() -> None:
    native.let_descendants_trace(int(os.environ.get(protocol.SUPERVISOR_VARIABLE, 0)))


def _is_multiprocessing_child() -> bool:
    argv = getattr(sys, "orig_argv", None) or getattr(sys, "argv", [])
    return any("--multiprocessing-fork" in word or "multiprocessing.forkserver" in word for word in argv)


def announce() -> None:
    me = threads.current()
    journal.write("start", parent=os.getppid(), ident=me.ident, worker=_is_multiprocessing_child())
    if _signal.getitimer(_signal.ITIMER_REAL)[0]:  # an alarm survives exec
        _note_alarm()
    _allow_tracing()


def install() -> None:
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
    atexit.register(record_fatal_exception)
    posix = sys.modules["posix"]
    for name in ("wait", "waitpid", "wait3", "wait4"):
        _observe(name, _note_wait, os, posix)
    for name in ("posix_spawn", "posix_spawnp"):
        _observe(name, _note_spawn, os, posix)
    _observe("fork_exec", _note_spawn, _posixsubprocess)
    subprocess: Any = sys.modules.get("subprocess")
    if getattr(subprocess, "_fork_exec", None):  # from 3.11 it keeps the function that it found when it was imported
        subprocess._fork_exec = _posixsubprocess.fork_exec
    for name in ("alarm", "setitimer"):
        _observe(name, _note_alarm, _signal, sys.modules.get("signal"))
    if _is_multiprocessing_child():
        _watch_multiprocessing()
