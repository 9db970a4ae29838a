"""Mark the semaphores and listeners that multiprocessing names at random, for the use of one program.

To the kernel they look like those that a user names so that others can find them. The marks are on the objects
themselves, where the proof reads them from outside.
"""

from __future__ import annotations

import os
import sys
import threading

from .. import wire
from ..cpython import native
from ..originals import Real
from ..recording.containment import contained
from . import patching

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

__tracebackhide__ = True

_PAGE = 4096
_about_a_name = contained("that a name is multiprocessing's own")


def mark_listener(listener: Any) -> None:
    """The mode of a socket's own inode has no effect once it is bound."""
    if sys.platform == "linux":
        os.fchmod(listener.fileno(), 0o777 | wire.PRIVATE_LISTENER)


@_about_a_name
def _mark_semaphore(semaphore: Any, name: str, frame: FrameType) -> None:
    """The constructor that has drawn a name reads it back, to have it removed at the end."""
    if frame.f_code.co_name != "__init__" or not native.IS_AVAILABLE or semaphore.handle % _PAGE:
        return
    draw = getattr(type(frame.f_locals.get("self")), "_make_name", None)
    given = any(type(value) is str and value == name for value in frame.f_locals.values())
    if "_rand" in getattr(getattr(draw, "__code__", None), "co_names", ()) and not given:
        native.write(semaphore.handle + wire.SEMAPHORE_MAKER, Real.getpid().to_bytes(4, "little"))


def watch_manager(process: Any) -> None:
    """In a new worker, which may be about to become a Manager's server."""
    managers, stored = sys.modules.get("multiprocessing.managers"), vars(process)
    target = stored.get("_target")
    if managers is None or type(target) is not type(managers.BaseManager._run_server):
        return
    if target.__func__ is not managers.BaseManager._run_server.__func__ or stored["_args"][1] is not None:
        return  # the user chose its address

    def begin(server: Any, stop: Any) -> None:
        # It waits in a loop, a second at a time, only so that Ctrl-C works on Windows.
        stop.wait = lambda timeout=None: threading.Event.wait(stop)
        del managers.Server.stop_event
        server.stop_event = stop
        _about_a_name(lambda: mark_listener(server.listener._listener._socket))()

    patching.replace(managers.Server, "stop_event", property(None, begin))


def install() -> None:
    try:
        from _multiprocessing import SemLock  # type: ignore[import-not-found,unused-ignore]
    except ImportError:  # a platform without sem_open
        return
    read = vars(SemLock)["name"].__get__

    def name(self: Any) -> Any:
        found = read(self)
        if found is not None:
            _mark_semaphore(self, found, sys._getframe(1))
        return found

    if sys.platform == "linux":
        patching.replace(SemLock, "name", property(name))
