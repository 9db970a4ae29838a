"""Name the calls to a Manager's objects. Beneath them there are only sockets, which all count as one thing."""

from __future__ import annotations

from ...core.interfaces import Meeting
from .. import importlib_bootstrap
from . import things
from .steps import Visit, hook_methods

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

__tracebackhide__ = True

_ONLY_READ = {
    "__contains__", "__getattribute__", "__getitem__", "__len__", "copy", "count", "empty", "full", "index", "is_set",
    "items", "keys", "qsize", "values",
}  # fmt: skip


def _call(visit: Visit, real: Any, proxy: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    token = object.__getattribute__(proxy, "_token")
    only_reads = method in _ONLY_READ or (method == "get" and "Queue" not in token.typeid)
    touch = things.touch(f"{token.address} {token.id}", writes=not only_reads)
    meeting = Meeting(f"calls `{method}` of", f"<a Manager's {token.typeid}", (touch,))
    visit.step(meeting)
    visit.has_done(meeting)
    return real(proxy, method, *args, **kwargs)


def install() -> None:
    importlib_bootstrap.when_imported(
        "multiprocessing.managers", lambda module: hook_methods(module.BaseProxy, {"_callmethod": _call})
    )
