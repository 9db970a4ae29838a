"""The fork protocol without apache/mxnet#8804."""

from __future__ import annotations

from ..fork import ForkProtocol


class AtforkWaitsOnSelf(ForkProtocol):
    """The before-fork handler waits for all work even on a worker, whose own task is part of it."""

    def before_fork_on_worker(self) -> None:
        self._pause()
        self._workers.drain()
