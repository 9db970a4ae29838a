"""Answer the supervisor's signals: with a snapshot, or with the threads that can still run."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import sys

from . import deferred_signals, late_imports, wire
from .cpython import collector, frame_memory, module_locks, native, versions
from .hooks import patching
from .originals import Real
from .recording import journal
from .recording.containment import contained
from .wire import records
from .wire.liveness import Liveness, Question
from .wire.snapshot import Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_answering: dict[str, object] = {}  # not a lock, which the agent would watch


@contained("the threads' waits")
def _answer() -> None:
    """A busy machine answers late, so several threads may have been asked. The first one answers."""
    turn = object()
    if _answering.setdefault("turn", turn) is not turn:
        return
    try:
        with collector.Paused():
            request = _read_request()
            if isinstance(request, Request):
                _describe(request)
            elif request.pid == Real.getpid() and Real.monotonic() < request.until:
                _reply(request)
    finally:
        _answering.clear()


def _read_request() -> Request | Question:
    try:
        with Real.FileIO(f"{journal.folder}/{wire.REQUEST}") as file:
            return wire.decode(file.read())[0][0]  # type: ignore[no-any-return]
    except OSError:  # the process is another user's by now, or has no descriptor left
        return Request(futexes={}, last=False)


def _load(name: str) -> Any:
    with module_locks.KeptNote():
        return late_imports.load(f"{__package__}.{name}")


def _describe(request: Request) -> None:
    failure = "it was interrupted"
    try:
        journal.write(records.Answering(step=records.BEGUN))  # before the import, which is slow
        if versions.IS_KNOWN:
            _load("snapshot.describing").write(request, answer.__code__)
        failure = "" if versions.IS_KNOWN else f"{versions.NAME} is not known"
    except Exception as error:  # our fault must not become the program's exception
        failure = repr(error)
    finally:
        if failure:
            journal.write(records.Answering(step=records.DESCRIBED, failure=failure))


def _reply(question: Question) -> None:
    found = None
    try:
        journal.write(records.Answering(step=records.BEGUN))
        found = _analyse(question)
    finally:
        journal.write(found or Liveness(until=question.until, doubt="the analysis did not run to its end"))


@contained(*Liveness.gap)
def _analyse(question: Question) -> Liveness | None:
    if any(_signal.getitimer(timer)[0] for timer in (_signal.ITIMER_REAL, _signal.ITIMER_VIRTUAL, _signal.ITIMER_PROF)):
        return Liveness(until=question.until, doubt="an alarm is pending")
    if not question.running:
        return Liveness(until=question.until)
    if not frame_memory.READABLE:
        return Liveness(until=question.until, doubt="the frames of this interpreter cannot be read while it runs")
    if sys.gettrace() or sys.getprofile():  # and it would see the analysis run
        return Liveness(until=question.until, doubt="a hook for tracing or profiling is set")
    found: Liveness = _load("liveness.analysis").answer(question, answer.__code__)
    return found


def answer(number: int, frame: object = None) -> None:
    deferred = deferred_signals.Deferred(frame)
    try:
        deferred.begin()
        _answer()
    finally:
        deferred.end()


@contained("the threads' waits")
def preload() -> None:
    from .recording import values  # noqa: F401


@contained("the threads' waits")
def _preload_all() -> None:
    preload()
    from .snapshot import describing  # noqa: F401


def _preloading(original: Any) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        _preload_all()
        return original(*args, **kwargs)

    return call


def install() -> None:
    for name in ("setuid", "seteuid", "setreuid", "setresuid", "chroot"):  # afterwards, files may be out of reach
        if type(getattr(os, name, None)) is type(len):
            patching.replace_builtin(os, name, _preloading(getattr(os, name)))
    _signal.signal(wire.SNAPSHOT_SIGNAL, answer)
    native.handle_at_once(wire.SLEEPER_SNAPSHOT_SIGNAL, answer)
