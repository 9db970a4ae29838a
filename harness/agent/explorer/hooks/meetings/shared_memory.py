"""The semaphores behind all of `multiprocessing`'s locks, and memory that processes share."""

from __future__ import annotations

import mmap
import struct

from ....cpython import native
from ....hooks import patching
from ...core.interfaces import Meeting
from ...core.operations import READS, SYNC, WRITES
from .. import importlib_bootstrap
from . import things
from .steps import Condition, Visit, hook_functions, hook_methods, hooked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .steps import Hook

__tracebackhide__ = True

_RECURSIVE = 0
_watched_types: set[type] = set()


def _at_a_semaphore(verb: str, semaphore: Any, *, writes: bool) -> Meeting:
    """One that has no name is only known to forks, which have it at the same address."""
    name = patching.original(type(semaphore), "name").__get__(semaphore) or f"semaphore {semaphore.handle}"
    return Meeting(verb, SYNC, (things.touch(name, writes=writes),))


def _acquire(visit: Visit, real: Any, self: Any, block: Any = True, timeout: Any = None) -> Any:
    if (self.kind == _RECURSIVE and self._is_mine()) or not (timeout is None or isinstance(timeout, (int, float))):
        return real(self, block, timeout)
    meeting = _at_a_semaphore("acquires", self, writes=True)
    visit.step(meeting)
    if block:
        visit.wait_until(Condition(lambda: not self._is_zero(), meeting.touches), timeout, meeting)
    kwargs = {"block": block, "timeout": visit.seconds_left}  # A snapshot reads this variable.
    taken = real(self, **kwargs)
    visit.has_done(meeting, "" if taken else "finds a lock taken")
    return taken


def _release(visit: Visit, real: Any, self: Any, *of_a_with: Any) -> Any:
    is_inner = self.kind == _RECURSIVE and self._count() > 1
    return visit.do(
        None if is_inner else _at_a_semaphore("releases", self, writes=True), lambda: real(self, *of_a_with)
    )


def _look(visit: Visit, real: Any, self: Any) -> Any:
    return visit.do(_at_a_semaphore("looks at a semaphore", self, writes=False), lambda: real(self))


def _hook_semaphores(module: Any) -> None:
    kind, acquire = module.SemLock, module.SemLock.acquire
    hooks: dict[str, Hook] = {"acquire": _acquire, "release": _release, "__exit__": _release}
    hooks["__enter__"] = lambda visit, real, self: _acquire(visit, acquire, self)
    hook_methods(kind, {**hooks, "_get_value": _look, "_is_zero": _look})


def _in_memory(name: str, *, writes: bool) -> Meeting:
    return Meeting(WRITES if writes else READS, "<shared memory", (things.touch(name, writes=writes),))


def _at_a_value(*, writes: bool, by_name: bool) -> Hook:
    def hook(visit: Visit, real: Any, self: Any, part: Any, *value: Any) -> Any:
        wrapper = object.__getattribute__(self, "__dict__").get("_wrapper")
        if wrapper is None or (by_name and part.startswith("_")):
            return real(self, part, *value)
        return visit.do(_in_memory(f"value at {wrapper._state[0][1]}", writes=writes), lambda: real(self, part, *value))

    return hook


def _watch_a_type(kind: Any) -> None:
    """Shared values are instances of ordinary `ctypes` classes. Only they have a `_wrapper`."""
    if _watched_types.isdisjoint(kind.__mro__):
        _watched_types.add(kind)
        for name in ("__getattribute__", "__setattr__", "__getitem__", "__setitem__"):
            if hasattr(kind, name):
                hook = _at_a_value(writes=name.startswith("__set"), by_name="attr" in name)
                setattr(kind, name, hooked(getattr(kind, name), hook))


def _hook_values(module: Any) -> None:
    rebuild = module.rebuild_ctype

    def rebuild_ctype(*args: Any) -> Any:
        value = rebuild(*args)
        _watch_a_type(type(value))
        return value

    rebuild_ctype.__module__, rebuild_ctype.__qualname__ = rebuild.__module__, rebuild.__qualname__  # for pickle
    patching.replace(module, "rebuild_ctype", rebuild_ctype)


def _at_a_buffer(at: int, *, writes: bool) -> Hook:
    """All mappings count as one thing, since each process has them at addresses of its own."""

    def hook(visit: Visit, real: Any, *args: Any, **kwargs: Any) -> Any:
        buffer = args[at] if len(args) > at else None
        try:
            is_mapped = isinstance(buffer.obj if type(buffer) is memoryview else buffer, mmap.mmap)
        except ValueError:  # It has been released.
            is_mapped = False
        return visit.do(_in_memory("mappings", writes=writes) if is_mapped else None, lambda: real(*args, **kwargs))

    return hook


def _hook_mappings() -> None:
    reads, writes = _at_a_buffer(0, writes=False), _at_a_buffer(0, writes=True)
    hook_methods(mmap.mmap, {"read": reads, "read_byte": reads, "write": writes, "write_byte": writes})
    for kind in (mmap.mmap, memoryview):
        hook_methods(kind, {"__getitem__": reads, "__setitem__": writes})
        native.subscript_by_methods(kind)
    hook_functions(struct, {"unpack_from": _at_a_buffer(1, writes=False), "pack_into": _at_a_buffer(1, writes=True)})


def install() -> None:
    importlib_bootstrap.when_imported("_multiprocessing", _hook_semaphores)
    importlib_bootstrap.when_imported("multiprocessing.sharedctypes", _hook_values)
    _hook_mappings()
