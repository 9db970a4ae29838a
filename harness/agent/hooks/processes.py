"""A record of each process: how it began, what a fork left behind, its alarms, and how its children ended."""

from __future__ import annotations

import _posixsubprocess
import _signal  # type: ignore[import-not-found]
import atexit
import os
import sys
from collections import deque

from .. import wire
from ..cpython import native
from ..cpython.frame_memory import Copy
from ..frames import stacks
from ..originals import Real
from ..recording import journal
from ..recording.containment import contained, note_gap
from ..wire import records
from . import patching, private_names, threads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__tracebackhide__ = True

_forks: dict[int, Any] = {}  # by the forking thread's ident: what it saw just before
workers: deque[tuple[str, threads.Job]] = deque(maxlen=200)  # that multiprocessing started from here, with their names
_MOST_LOOKS = 4
_ENDING_SIGNALS = {getattr(_signal, f"SIG{name}") for name in ("HUP", "INT", "QUIT", "ABRT", "KILL", "SEGV", "TERM")}
_about_a_process = contained(*records.ProcessEvent.gap)


def _note_worker() -> None:
    """multiprocessing drops a Process's target and arguments once it has started."""
    for frame in stacks.walk(sys._getframe(1), 10):
        is_launcher = str(frame.f_globals.get("__name__")).startswith("multiprocessing.popen_")
        process = frame.f_locals.get("process_obj") if is_launcher else None
        if process is not None:
            job = threads.Job()
            job.take_from(process)
            workers.append((threads.name_of(process), job))
            return


@_about_a_process
def _note_spawn(child: int, *_: object) -> None:
    _note_worker()
    for frame in stacks.walk(sys._getframe(1), 8):
        if frame.f_globals.get("__name__") == "multiprocessing.forkserver" and "listener" in frame.f_locals:
            private_names.mark_listener(frame.f_locals["listener"])
            if not isinstance(frame.f_globals["read_signed"], patching.BuiltinWrapper):
                patching.observe("read_signed", _note_order, sys.modules["multiprocessing.forkserver"])
    journal.write(records.Spawned(child=child, thread=threads.current().name, stack=stacks.here()[:12]))
    if not Real.access(journal.folder, os.W_OK, effective_ids=True):
        note_gap(wire.DETAIL, "the threads of programs that were started as another user")


@_about_a_process
def _note_order(child: int, *_: object) -> None:
    """A fork server answers with the pid of the new worker, and later with its exit status."""
    if any(frame.f_code.co_name == "_launch" for frame in stacks.walk(sys._getframe(1), 5)):
        _note_worker()
        journal.write(records.Ordered(child=child, thread=threads.current().name, stack=stacks.here()[:12]))


@_about_a_process
def _note_signal(target: Any = 0, number: Any = 0, *_: object) -> None:
    if isinstance(target, int) and isinstance(number, int) and target > 0 and number in _ENDING_SIGNALS:
        me, stack = threads.current().name, stacks.here()[:12]
        journal.write(records.Signalled(target=int(target), number=int(number), thread=me, stack=stack))


@_about_a_process
def _note_wait(result: Any, *_: object) -> None:
    if result[0] > 0 and (os.WIFEXITED(result[1]) or os.WIFSIGNALED(result[1])):
        journal.write(records.Reaped(child=result[0], status=result[1]))


@contained(*records.AlarmSet.gap)
def _note_alarm(*_: object) -> None:
    remaining, interval = _signal.getitimer(_signal.ITIMER_REAL)
    journal.write(records.AlarmSet(remaining=remaining, repeats=bool(interval)))


def _native_ids() -> list[int]:
    try:
        return [int(tid) for tid in Real.listdir("/proc/self/task")]
    except OSError:  # there is no /proc
        return []


@_about_a_process
def _before_fork() -> None:
    _note_worker()
    me, tids = threads.current(), _native_ids()
    for _ in range(_MOST_LOOKS):
        # Holding the Thread objects keeps their targets and arguments alive in the child.
        alive = [(record, record.thread()) for record in list(threads.by_ident.values()) if not record.ended_at]
        others = {ident: stacks.walk(frame) for ident, frame in sys._current_frames().items() if ident != me.ident}
        seen = {ident: [(Copy(f), f.f_lineno, f.f_globals) for f in frames] for ident, frames in others.items()}
        _forks[me.ident] = seen, tids, alive
        # A thread that got the GIL meanwhile may have taken a lock.
        now = sys._current_frames()
        del now[me.ident]  # a frame that refers to itself would keep all of this until the next collection
        tops = [(ident, frames[0], seen[ident][0][0]) for ident, frames in others.items()]
        if all(now.get(ident) is top and top.f_lasti == copy.instruction for ident, top, copy in tops):
            return


@_about_a_process
def _after_fork_in_parent() -> None:
    _forks.pop(threads.current().ident, None)


@_about_a_process
def _after_fork_in_child() -> None:
    me = threads.current()
    others, tids, alive = _forks.get(me.ident, ({}, [], []))
    _forks.clear()
    workers.clear()
    parent, parent_tid, lost = me.pid, me.tid, []
    me.pid, me.tid, me.loop = Real.getpid(), threads.native_id(), None
    for record, thread in alive:
        if record.ident in others and not record.ended_at:
            frames = others[record.ident]
            record.last_frames = [copy for copy, _, _ in frames]
            record.last_stack = stacks.of_lines([(copy.code, line) for copy, line, _ in frames])
            record.codes += [(copy.code, space.get("__name__", "")) for copy, _, space in frames]
            record.lost_in, record.lost_thread = me.pid, thread
            lost.append(record)
    threads.lost.extend(lost)
    threads.by_ident.clear()
    threads.by_ident[me.ident] = me
    known = {parent_tid, *(record.tid for record, _ in alive)}
    journal.open_faults()
    forked = records.Forked(
        parent=parent,
        parent_tid=parent_tid,
        thread=me.name,
        ident=me.ident,
        stack=stacks.here(),
        lost=[record.facts("lost") for record in lost],
        lost_native=[tid for tid in tids if tid not in known],
    )
    journal.write(forked)
    _allow_tracing()
    if "multiprocessing.process" in sys.modules:
        _watch_multiprocessing()


def _watch_multiprocessing() -> None:
    """multiprocessing prints a child's exception and exits with 1. Its parent decides what that means; note it."""
    from multiprocessing.process import BaseProcess

    bootstrap = vars(BaseProcess)["_bootstrap"]
    if stacks.is_ours(bootstrap.__code__):
        return

    def bootstrap_with_record(self: Any, *args: Any, **kwargs: Any) -> Any:
        run, stored = self.run, vars(self)
        own = {"run": stored["run"]} if "run" in stored else {}
        journal.write(records.WorkerBegan(name=threads.name_of(self), parent=self._parent_pid))
        private_names.watch_manager(self)

        def run_with_record() -> None:
            del stored["run"]
            stored.update(own)
            try:
                run()
            except BaseException as error:
                stacks.leave_traceback(error)
                threads.record_exception(error, in_worker=True)
                raise

        stored["run"] = run_with_record
        return bootstrap(self, *args, **kwargs)

    patching.replace(BaseProcess, "_bootstrap", bootstrap_with_record)


@contained(*records.Raised.gap)
def record_fatal_exception() -> None:
    """The interpreter leaves the exception that ended the script in `sys.last_value`, whatever the excepthook."""
    error = getattr(sys, "last_value", None)
    if error is not None:
        traceback = getattr(sys, "last_traceback", None)
        if traceback is None or traceback.tb_frame.f_back is None:  # not one that a debugger or pytest put there
            threads.record_exception(error.with_traceback(traceback))


def _allow_tracing() -> None:
    native.let_descendants_trace(int(os.environ.get(wire.SUPERVISOR_VARIABLE, 0)))


def is_multiprocessing_child() -> bool:
    argv = getattr(sys, "orig_argv", None) or getattr(sys, "argv", [])
    if not argv and Real.access("/proc/self/cmdline", os.R_OK):  # 3.7 has none yet
        with Real.FileIO("/proc/self/cmdline") as file:
            argv = os.fsdecode(file.read()).split("\0")
    return any("--multiprocessing-fork" in word or "multiprocessing.forkserver" in word for word in argv)


def announce() -> None:
    me = threads.current()
    journal.write(records.Started(parent=os.getppid(), ident=me.ident, worker=is_multiprocessing_child()))
    if _signal.getitimer(_signal.ITIMER_REAL)[0]:  # an alarm survives exec
        _note_alarm()
    _allow_tracing()


def install() -> None:
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child)
    atexit.register(record_fatal_exception)
    posix = sys.modules["posix"]
    for name in ("wait", "waitpid", "wait3", "wait4"):
        patching.observe(name, _note_wait, os, posix)
    for name in ("posix_spawn", "posix_spawnp"):
        patching.observe(name, _note_spawn, os, posix)
    patching.observe("kill", _note_signal, os, posix, before=True)  # it may be the caller that dies
    patching.observe("fork_exec", _note_spawn, _posixsubprocess)
    subprocess = sys.modules.get("subprocess")
    if getattr(subprocess, "_fork_exec", None):  # from 3.11 it keeps the function that it found when it was imported
        patching.replace(subprocess, "_fork_exec", _posixsubprocess.fork_exec)
    for name in ("alarm", "setitimer"):
        patching.observe(name, _note_alarm, _signal, sys.modules.get("signal"))
    private_names.install()
    if is_multiprocessing_child():
        _watch_multiprocessing()
