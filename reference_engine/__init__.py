"""A small threaded autograd engine, with switches that bring back concurrency bugs fixed upstream."""

from __future__ import annotations

import os

from .bugs import parts_with
from .engine import Engine

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

__all__ = ["Engine", "create", "from_environment"]


def create(bugs: Iterable[str] = ()) -> Engine:
    """Return an engine with the named switches on. With none, it is the fixed engine."""
    return Engine(parts_with([bugs] if isinstance(bugs, str) else bugs))


def from_environment() -> Engine:
    """Return an engine with the comma-separated switches in REFERENCE_ENGINE_BUGS."""
    names = os.environ.get("REFERENCE_ENGINE_BUGS", "").split(",")
    return create(name.strip() for name in names if name.strip())
