"""Answer the supervisor's signals. They come only after the verdict, so a run that ends by itself never sees one."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import os

from .. import native, wire
from ..hooks import patching
from ..recording import journal
from ..recording.containment import contained
from ..wire import records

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
        journal.write(records.Answering(step=records.BEGUN))  # before the import, which is slow
        from . import describing

        describing.write(answer.__code__)
    except Exception as error:  # our fault must not become the program's exception
        journal.write(records.Answering(step=records.DESCRIBED, failure=repr(error)))
    finally:
        _answering.clear()


def answer(number: int, frame: object = None) -> None:
    _answer()


@contained("the threads' waits")
def preload() -> None:
    from ..recording import values  # noqa: F401


def _preloading(original: Any) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        preload()
        return original(*args, **kwargs)

    return call


def install() -> None:
    for name in ("setuid", "seteuid", "setreuid", "setresuid", "chroot"):  # afterwards, files may be out of reach
        if type(getattr(os, name, None)) is type(len):
            patching.replace_builtin(os, name, _preloading(getattr(os, name)))
    _signal.signal(wire.SNAPSHOT_SIGNAL, answer)
    native.handle_at_once(wire.SLEEPER_SNAPSHOT_SIGNAL, answer)
