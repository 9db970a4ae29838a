"""Put the program's signal handlers off while the agent's own runs.

They would run on top of the agent's code, which could catch what they raise, as a timeout's handler does.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import threading

from . import wire
from .cpython import native
from .originals import Real

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_AGENTS = (wire.SNAPSHOT_SIGNAL, wire.SLEEPER_SNAPSHOT_SIGNAL, wire.INTERRUPT_SIGNAL)
_get_handler, _set_handler = _signal.getsignal, _signal.signal
_shown: dict[int, Any] = {}  # what `getsignal` gave for each handler that is put off


def programs_handler(number: int) -> Any:
    return _shown[number] if number in _shown else _signal.getsignal(number)


class Deferred:
    """Only the main thread runs handlers, so on another thread this does nothing."""

    def __init__(self, frame: object) -> None:
        self._frame = frame
        self._handlers: dict[int, Any] = {}
        self._arrived: list[int] = []

    def begin(self) -> None:
        if not native.IS_AVAILABLE or Real.get_ident() != vars(threading.main_thread()).get("_ident"):
            return
        for number in range(1, _signal.NSIG):
            handler = _get_handler(number)
            # KeyboardInterrupt is safe, since the agent catches only `Exception`.
            if callable(handler) and handler is not _signal.default_int_handler and number not in _AGENTS:
                self._handlers[number], _shown[number] = handler, programs_handler(number)
                _replace(number, self._note)

    def _note(self, number: int, frame: object) -> None:
        self._arrived.append(number)

    def end(self) -> None:
        for number, handler in self._handlers.items():
            _replace(number, handler)
            _shown.pop(number, None)
        for number in self._arrived:
            self._handlers[number](number, self._frame)


def _replace(number: int, handler: Any) -> None:
    """Only in the interpreter's table. The kernel's flags, and a native handler that chains to it, stay."""
    action = native.signal_action(number)
    try:
        _set_handler(number, handler)
    finally:
        native.restore_signal_action(number, action)
