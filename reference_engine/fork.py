"""Keep autograd usable on both sides of a fork."""

from __future__ import annotations

import os
import threading

from .workers import on_worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .autograd import Autograd


class ForkProtocol:
    def __init__(self, autograd: Autograd) -> None:
        self._autograd = autograd
        self._workers = autograd.workers
        self._thread = threading.local()  # Several threads can be inside fork() at once.

    def install(self) -> None:
        os.register_at_fork(before=self._before, after_in_parent=self._in_parent, after_in_child=self._in_child)

    def before_fork_on_caller(self) -> None:
        """Let running passes end, so that the child inherits whole gradients and no held lock."""
        self._pause()
        self._workers.drain()

    def before_fork_on_worker(self) -> None:
        """Do nothing: the work to wait for would include the task that is forking."""

    def after_fork_in_child(self) -> None:
        """Only the forking thread survives, so leave the next backward pass to start new workers."""
        self._workers.forget_workers()

    def _before(self) -> None:
        if on_worker():
            self.before_fork_on_worker()
        else:
            self.before_fork_on_caller()

    def _in_parent(self) -> None:
        if self._end_pause():
            self._workers.resume()

    def _in_child(self) -> None:
        if not self._end_pause():
            # The other workers ran right up to the fork, and may have been lost with a lock in hand.
            self._autograd.renew_gradient_locks()
        self._workers.forget_callers()
        self.after_fork_in_child()

    def _pause(self) -> None:
        self._workers.pause()
        self._thread.paused = True

    def _end_pause(self) -> bool:
        """Return whether this thread paused the workers for the fork that has just happened."""
        paused = getattr(self._thread, "paused", False)
        self._thread.paused = False
        return paused
