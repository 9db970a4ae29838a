"""Answer the supervisor's signals: with a snapshot, or with the threads that can still run."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os
import sys

from . import native, wire
from .cpython import collector
from .frames import stacks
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
    # Before 3.12, an import of ours deletes the note of an import that the signal interrupted, which then fails.
    imports = vars(sys.modules["_frozen_importlib"])["_blocking_on"] if sys.version_info < (3, 12) else {}
    note = {ident: lock for ident, lock in list(imports.items()) if ident == Real.get_ident()}
    try:
        request = _read_request()
        if isinstance(request, Request):
            _describe(request)
        elif request.pid == Real.getpid() and Real.monotonic() < request.until:
            journal.write(_analyse(request) or Liveness(until=request.until, doubt="the analysis did not run"))
    finally:
        imports.update(note)
        _answering.clear()


def _read_request() -> Request | Question:
    try:
        with Real.FileIO(f"{journal.folder}/{wire.REQUEST}") as file:
            return wire.decode(file.read())[0][0]  # type: ignore[no-any-return]
    except OSError:  # the process is another user's by now, or has no descriptor left
        return Request(futexes={}, last=False)


def _describe(request: Request) -> None:
    try:
        journal.write(records.Answering(step=records.BEGUN))  # before the import, which is slow
        with collector.Paused():
            from .snapshot import describing

            describing.write(request, answer.__code__)
    except Exception as error:  # our fault must not become the program's exception
        journal.write(records.Answering(step=records.DESCRIBED, failure=repr(error)))


@contained(*Liveness.gap)
def _analyse(question: Question) -> Liveness | None:
    if any(_signal.getitimer(timer)[0] for timer in (_signal.ITIMER_REAL, _signal.ITIMER_VIRTUAL, _signal.ITIMER_PROF)):
        return Liveness(until=question.until, doubt="an alarm is pending")
    if not question.running:
        return Liveness(until=question.until)
    waiting = [frame.f_code for frame in stacks.walk(sys._getframe()) if not stacks.is_ours(frame.f_code)][:1]
    if any("importlib" in code.co_filename for code in waiting):  # it may be halfway through a module that we need
        return None
    with collector.Paused() as paused:
        from .liveness import analysis

        found = analysis.answer(question, answer.__code__)
    if not found.doubt and paused.may_collect:  # and so run finalizers, which could do anything
        return found._replace(doubt="the garbage collector may run", is_passing=True)
    return found


def answer(number: int, frame: object = None) -> None:
    _answer()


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
