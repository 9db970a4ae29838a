"""For each sleeping thread: what must running code get at, or which thread must run, to wake it?"""

from __future__ import annotations

import threading
from itertools import chain

from .. import native
from ..frames import naming, stacks, with_blocks
from ..hooks import locks, threads
from ..snapshot import holders
from ..wire.liveness import ANYTHING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Collection, Mapping, Sequence

    from ..wire.liveness import Sleep
    from .marking import Marker

_WITH_DESCRIPTOR = {("_socket", "socket"), ("_io", "FileIO"), ("select", "epoll")}


class Sleepers:
    def __init__(self, frames: Mapping[int, list[FrameType]], marker: Marker, live: Collection[int]) -> None:
        """`live` has the idents of the threads that may go on and end, and grows."""
        self._frames, self._marker, self._live = frames, marker, live
        self._holders: holders.Holders | None = None
        self._handles: set[int] = set()
        self._seen = 0
        self.loops: Collection[int] = ()  # a task may release what its thread holds

    def handles(self) -> set[int]:
        """Those that running code can get at."""
        marker, dangers = self._marker, self._marker.dangers
        for value in list(marker.objects.values())[self._seen :] if len(marker.objects) > self._seen else ():
            for kind in type(value).__mro__:
                if (kind.__module__, kind.__name__) in _WITH_DESCRIPTOR:
                    try:
                        self._handles.add(kind.fileno(value))  # type: ignore[attr-defined]
                    except ValueError:  # it is closed
                        pass
                elif kind.__name__ == "SemLock" and kind.__module__ == "_multiprocessing":
                    self._handles.add(value.handle)
        self._seen = len(marker.objects)
        if dangers.reaches_all or dangers.uses_any_descriptor:
            return {ANYTHING}
        return (self._handles | marker.numbers if dangers.uses_numbers else self._handles) - {ANYTHING}

    def gets_at(self, handles: Sequence[int] | None, reached: set[int]) -> bool:
        if handles is None or ANYTHING in handles:
            return True
        return bool(handles) if ANYTHING in reached else not reached.isdisjoint(handles)

    def condition(self, ident: int, sleep: Sleep) -> Callable[[], bool] | None:
        """When a wait on one of this process's futexes may end. None if nothing narrower than its handles is known."""
        frames = [frame for frame in self._frames.get(ident, ()) if not stacks.is_ours(frame.f_code)]
        for frame in frames[:3]:
            if frame.f_globals is not vars(threading):
                break
            if frame.f_code.co_name == "join":
                joined = naming.attributes(with_blocks.variables(frame)["self"])["_ident"]
                return lambda: joined in self._live or joined not in self._frames
            if frame.f_code.co_name == "_shutdown":
                awaited = {one._ident for one in threading._active.values() if not one._daemonic}  # type: ignore[attr-defined]
                return lambda: all(one in self._live for one in awaited - {ident})
        subject = self._subject(ident, sleep)
        if subject is not None:
            is_private = frames[0].f_globals is vars(threading) and frames[0].f_code.co_name == "wait"
            return self._for_object(subject, is_private=is_private)
        owners = [
            record.ident for record in [*threads.by_ident.values(), *threads.lost] if record.tid == sleep.mutex_owner
        ]
        return (lambda: self._runs(owners[0])) if owners else None

    def _runs(self, ident: int) -> bool:
        return ident in self._live or ident in self.loops

    def _subject(self, ident: int, sleep: Sleep) -> Any:
        """The lock or SimpleQueue that the futex belongs to."""

        def is_it(value: object) -> bool:
            kind = next((one for one in type(value).__mro__ if one.__module__ in ("_thread", "_queue")), None)
            if kind is None or kind.__name__ not in ("lock", "RLock", "SimpleQueue"):
                return False
            words = memoryview(native.ctypes.string_at(id(value), kind.__basicsize__ // 8 * 8)).cast("Q")
            return sleep.futex in words or 0 <= sleep.parked_on - id(value) < kind.__basicsize__

        for frame in self._frames.get(ident, ())[:1]:
            named = (value for _, value in naming.expressions(frame))
            stacked = (value for one in [frame] for value in with_blocks.alive_at(with_blocks.Copy(one).stack).values())
            for value in chain(named, stacked):
                value = value.__self__ if with_blocks.is_bound(value) else value
                if is_it(value):
                    return value
        return None

    def _for_object(self, subject: Any, *, is_private: bool) -> Callable[[], bool]:
        marker, dangers = self._marker, self._marker.dangers
        if issubclass(type(subject), locks.RLock):
            owner = holders.owner_of(subject) or 0
            return lambda: not owner or self._runs(owner)
        is_lock = type(subject) is locks.Lock
        if not subject.locked() if is_lock else not subject.empty():  # it has been woken already
            return lambda: True
        taker: list[int | None] = [None] * (is_private or not is_lock)

        def may_end() -> bool:
            if not (marker.has(subject) or dangers.reaches_all):
                return False
            taker.extend([] if taker else [self._taker(subject)])
            if taker[0] is None or self._runs(taker[0]):
                return True
            return id(subject) in marker.released or (dangers.releases and marker.has(subject))

        return may_end

    def _taker(self, lock: Any) -> int | None:
        """The thread that holds it in a `with` block, or 0 for one that a fork has lost."""
        self._holders = self._holders or holders.Holders(self._frames)
        hold = self._holders.of_lock(lock)
        if hold is None or hold.record is None or not hold.scoped or hold.may_have_left:
            return None
        return 0 if hold.record.lost_in else hold.record.ident
