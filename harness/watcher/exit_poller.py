"""Wait for a moment, and notice when pytest, or the controller of an xdist worker, is gone."""

from __future__ import annotations

import os
import select
from contextlib import suppress

from .messages import Setup


class ExitPoller:
    def __init__(self, setup: Setup) -> None:
        self._pid, self._poller = setup.pid, select.poll()
        self._pidfd: int | None = None
        with suppress(AttributeError, OSError):  # before Linux 5.3, and elsewhere
            self._pidfd = os.pidfd_open(setup.pid)
            self._poller.register(self._pidfd, select.POLLIN)
        if setup.channel:
            self._poller.register(setup.channel.outgoing, 0)  # an error is always reported: the reader has gone
        self.pytest_is_gone = False

    def wait(self, seconds: float) -> bool:
        """Whether there is still a run to watch."""
        ready = dict(self._poller.poll(max(seconds, 0) * 1000))
        self.pytest_is_gone = self._pidfd in ready if self._pidfd is not None else not self._is_running()
        return not ready and not self.pytest_is_gone

    def _is_running(self) -> bool:
        import psutil

        try:
            return psutil.Process(self._pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False
