"""Have the watcher look at pytest before SIGTERM or Ctrl-C takes effect. Tests must still find the usual handlers."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import faulthandler
import os
import signal
from _thread import get_ident
from collections.abc import Callable
from contextlib import suppress
from io import FileIO
from os import getpid, kill

from ...agent.frames.stacks import PAUSED_IN

_TERM, _INT, _RAISE = int(signal.SIGTERM), int(signal.SIGINT), signal.default_int_handler


class Handlers:
    def __init__(self, terminated: FileIO, wait_for_a_look: Callable[[], None]) -> None:
        self._terminated = terminated
        self._installed = False
        self._masks: dict[int, set[int]] = {}

        def on_ctrl_c(number: int, frame: object) -> None:
            __tracebackhide__ = True
            if self._installed:
                wait_for_a_look()
            raise KeyboardInterrupt

        on_ctrl_c.__code__ = on_ctrl_c.__code__.replace(co_name=PAUSED_IN)
        self._on_ctrl_c = on_ctrl_c
        os.register_at_fork(before=self._block, after_in_parent=self._unblock, after_in_child=self._forked)

    def install(self) -> None:
        self._installed = True
        if _signal.getsignal(_INT) is _RAISE:
            _signal.signal(_INT, self._on_ctrl_c)
            # asyncio and trio bring their own handler only if they find this one.
            signal.default_int_handler = self._on_ctrl_c  # type: ignore[assignment]
        self.renew()

    def renew(self) -> None:
        """faulthandler's is a C handler: it works in native code, and `getsignal` does not see it.

        A test that had a handler of its own has put the default back, and so removed ours.
        """
        if self._installed and _signal.getsignal(_TERM) == _signal.SIG_DFL:
            faulthandler.unregister(_TERM)
            faulthandler.register(_TERM, self._terminated.fileno())

    def remove(self) -> None:
        was_installed, self._installed = self._installed, False
        if was_installed and _signal.getsignal(_TERM) == _signal.SIG_DFL:
            faulthandler.unregister(_TERM)
        if signal.default_int_handler is self._on_ctrl_c:
            signal.default_int_handler = _RAISE
        if _signal.getsignal(_INT) is self._on_ctrl_c:
            with suppress(ValueError):  # on another thread
                _signal.signal(_INT, _RAISE)

    @property
    def is_terminated(self) -> bool:
        try:
            return self._installed and self._terminated.tell() > 0
        except OSError:  # a test has closed it
            return False

    def die(self) -> None:
        """As SIGTERM would have had it."""
        self.remove()
        kill(getpid(), _TERM)

    def _block(self) -> None:
        """A child may be terminated before it has run at all, and that must end it, not pytest."""
        if self._installed:
            self._masks[get_ident()] = _signal.pthread_sigmask(_signal.SIG_BLOCK, [_TERM])

    def _unblock(self) -> None:
        if _TERM not in self._masks.pop(get_ident(), [_TERM]):
            _signal.pthread_sigmask(_signal.SIG_UNBLOCK, [_TERM])

    def _forked(self) -> None:
        self.remove()
        self._unblock()
