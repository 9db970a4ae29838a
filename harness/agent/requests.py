"""Answer the supervisor's signals. They come only after the verdict, so a run that ends by itself never sees one."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]

from . import journal, native, protocol


def answer(number: int, frame: object = None) -> None:
    try:
        from . import snapshot

        snapshot.write()
    except Exception as error:  # our fault must not become the program's exception
        journal.write("snapshot", failure=repr(error))


def install() -> bool:
    try:
        _signal.signal(protocol.SNAPSHOT_SIGNAL, answer)
    except ValueError:
        return False
    native.handle_at_once(protocol.SLEEPER_SNAPSHOT_SIGNAL, answer)
    return True
