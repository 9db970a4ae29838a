"""Tell a forked child from its ancestors. A process id cannot: a descendant may be given a dead ancestor's."""

from __future__ import annotations

import os

_generation = 0


def generation() -> int:
    """Return the number of forks between this process and the one that imported the engine."""
    return _generation


def _count_fork() -> None:
    global _generation
    _generation += 1


os.register_at_fork(after_in_child=_count_fork)
