"""The fork protocol without pytorch/pytorch#4158, and without its extension to busy workers."""

from __future__ import annotations

from ..fork import ForkProtocol


class ForkLosesWorkers(ForkProtocol):
    """A forked child keeps the "started" flag, but not the worker threads."""

    def after_fork_in_child(self) -> None:
        pass


class ForkWhileBusy(ForkProtocol):
    """Nothing waits for running passes before a fork, so the child can inherit a held gradient lock."""

    def before_fork_on_caller(self) -> None:
        self._pause()
