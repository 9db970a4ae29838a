"""Which sockets and pipes a thread has in hand. The kernel knows only the process that has each."""

from __future__ import annotations

import _io  # type: ignore[import-not-found,unused-ignore]
import sys
from itertools import islice
from types import FunctionType, MethodType, ModuleType

from ..cpython import origins
from ..frames import naming, stacks
from ..hooks import jobs, threads
from ..originals import Real
from ..wire.snapshot import DeadHolder
from . import reach
from .scopes import parameters

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Iterator

    from ..wire.records import ThreadFacts

_FARTHEST, _WIDEST, _FEW = 5, 150, 16
_MOST_DEAD, _MOST_THREADS = 4, 500
_USING = {"read", "readv", "write", "writev", "close", "dup2", "splice", "sendfile", "eventfd_write", "open", "fdopen"}
_OPAQUE = (str, bytes, int, float, type(None), type, ModuleType, FunctionType)


def _number(value: Any) -> int:
    """Its descriptor, or -1. None of the program's code runs."""
    kind, sockets = type(value), sys.modules.get("_socket")
    if sockets is not None and issubclass(kind, sockets.socket):
        return int(sockets.socket.fileno(value))
    if kind is _io.FileIO:
        return -1 if value.closed else int(value.fileno())
    handle = naming.attributes(value).get("_handle") if naming.of_class(value, "recv_bytes") else None  # a Connection
    return handle if type(handle) is int else -1


def _registered(value: Any) -> list[int]:
    """What a selector watches, such as that of an event loop which the thread runs."""
    return list(naming.attributes(value).get("_fd_to_key", ())) if type(value).__module__ == "selectors" else []


def _parts(value: Any) -> list[Any]:
    kind = type(value)
    if kind in (list, tuple, dict):
        return list(islice(value.values() if kind is dict else value, _FEW))
    if kind in (_io.BufferedReader, _io.BufferedWriter, _io.BufferedRandom):
        return [value.raw]
    if kind is _io.TextIOWrapper:
        return [value.buffer]
    return [value.__self__] if kind is MethodType else list(naming.attributes(value).values())


def _variables(frames: list[FrameType]) -> Iterator[tuple[int, Any, bool]]:
    """Each value with its distance, and whether it may be a bare descriptor that is written to."""
    for frame in frames:
        code, scope = frame.f_code, frame.f_globals
        if stacks.is_ours(code) or scope.get("__name__") == "threading":
            continue
        writes, is_top = "write" in code.co_names, frame.f_locals is scope
        for name, value in () if is_top else list(frame.f_locals.items()):
            yield 0 if name in parameters(code) else 1, value, writes
        # A script's top level mentions nearly everything.
        yield from ((3 if is_top else 2, scope[name], writes) for name in code.co_names if name in scope)


def _in_hand(frames: list[FrameType]) -> dict[int, int]:
    levels: list[list[Any]] = [[] for _ in range(_FARTHEST + 2)]
    found: dict[int, int] = {}
    for distance, value, writes in _variables(frames):
        if type(value) is int and writes and value > 2:
            found[value] = min(found.get(value, _FARTHEST), distance + 1)
        levels[distance].append(value)
    seen: dict[int, Any] = {}
    for distance in range(_FARTHEST + 1):
        fresh = (one for one in levels[distance] if not issubclass(type(one), _OPAQUE) and id(one) not in seen)
        for value in islice(fresh, _WIDEST):
            seen[id(value)] = value
            number = _number(value)
            for one in [number] if number >= 0 else _registered(value):
                found[one] = min(found.get(one, distance), distance)
            levels[distance + 1] += _parts(value) if number < 0 else ()
    return found


def of_live_threads(
    frames: dict[int, list[FrameType]], first: Callable[[int], bool]
) -> dict[int, list[tuple[int, int]]]:
    """By ident: each descriptor and its distance. An argument has 0, a local variable 1, and each attribute adds 1.

    Of very many threads, those for which `first` is true are preferred.
    """
    chosen = sorted(reversed(list(frames)), key=first, reverse=True)[:_MOST_THREADS]
    return {ident: list(_in_hand(frames[ident]).items()) for ident in chosen}


def is_shared_value(value: object) -> bool:
    """A Value or an Array of multiprocessing, with a lock or without."""
    is_raw = type(naming.attribute(value, "_wrapper")).__module__ == "multiprocessing.heap"
    return is_raw or type(value).__module__ == "multiprocessing.sharedctypes"


def may_use_one(found: reach.Reach | None) -> bool:
    """Whether some code leads to a pipe, a socket or what multiprocessing shares, or handles bare descriptors."""
    if found is None or not found.complete:
        return True
    if any(_number(one) > 2 or naming.attribute(one, "_semlock") is not None for one in found.objects.values()):
        return True
    if any(map(is_shared_value, found.objects.values())):
        return True
    codes = [code for code in found.codes if not origins.is_standard(code.co_filename)]
    return any(not _USING.isdisjoint(reach.foreign_names(code, found.codes[code])) for code in codes)


def _reached(job: threads.Job) -> list[Any]:
    found = reach.Reach.of_job(job)
    found.explore()
    return list(found.objects.values())


def of_the_dead() -> list[DeadHolder]:
    """The threads and jobs that have raised, each with the open descriptors that its code could get at."""
    dead: list[tuple[threads.Job, ThreadFacts]] = [(one, one.facts("ended")) for one in threads.ended if one.error]
    dead = [*dead[-_MOST_DEAD:], *((job, job.facts()) for job in list(jobs.failed)[-_MOST_DEAD:])]
    return [
        DeadHolder(who=who, numbers=[n for n in map(_number, _reached(job)) if n >= 0])
        for job, who in dead
        if who.pid == Real.getpid()
    ]
