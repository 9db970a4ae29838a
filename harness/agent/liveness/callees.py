"""The calls whose effect is known without reading their code: sleeps, timed waits, clocks and a few more."""

from __future__ import annotations

import _thread
import sys
import threading
from collections import deque
from types import FunctionType, MethodDescriptorType

from ..hooks import patching
from ..originals import Real
from ..wire.liveness import NotUnderstood
from . import values
from .heap import Heap
from .unpatched import Libraries
from .values import FLOAT, NUMBER, Exit, Raised, has_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Sequence

_LONGEST_WAIT = 365 * 24 * 3600  # seconds. A far longer one overflows.


def require_duration(seconds: object) -> None:
    if not has_type(seconds, int, float) or not 0 < seconds < _LONGEST_WAIT:  # type: ignore[operator]
        raise NotUnderstood("a wait whose length is not a fixed, positive number")


class Callees:
    def __init__(self, heap: Heap, libraries: Libraries) -> None:
        self._heap, self._libraries = heap, libraries
        # The methods are unbound, since a cycle would keep the program's objects alive.
        self._waits: dict[int, Callable[..., Any]] = {
            id(Real.sleep): Callees._sleep,
            id(threading.Event.wait): Callees._wait_for_event,
            id(threading.Condition.wait): Callees._wait_for_condition,
        }
        self._others: dict[int, Callable[..., Any]] = {
            id(len): Callees._length,
            id(threading.Event.is_set): Callees._is_set,
            **{id(kind.append): Callees._append for kind in (list, deque)},
            **{id(kind.clear): Callees._clear for kind in (list, deque)},
            **{id(clock): lambda _: FLOAT for clock in (Real.monotonic, Real.time, Real.perf_counter)},
            **{id(clock): lambda _: NUMBER for clock in (Real.monotonic_ns, Real.time_ns)},
        }
        self._queue: Any = sys.modules.get("queue", object)
        if has_type(getattr(self._queue, "Queue", None), type):
            self._waits[id(self._queue.Queue.get)] = Callees._get
        self._stack: Sequence[Any] = ()

    def knows(self, function: object) -> bool:
        return id(function) in self._waits or id(function) in self._others

    def is_wait(self, function: object) -> bool:
        return id(function) in self._waits

    def call(self, function: Any, arguments: Sequence[Any], keywords: dict[str, Any], stack: Sequence[Any]) -> Any:
        """What it returns or raises. `stack` is the caller's, and shows the `with` blocks that it is in."""
        model, self._stack = self._waits.get(id(function)) or self._others[id(function)], stack
        if has_type(function, FunctionType):
            self._libraries.require(function)
        elif keywords:
            raise NotUnderstood(f"keywords for {function.__name__}")
        elif has_type(function, MethodDescriptorType) and not (
            arguments and type(arguments[0]) is function.__objclass__
        ):
            raise NotUnderstood(f"{function.__name__} on an object of another class")
        if not keywords.keys() <= {"block", "timeout"}:
            raise NotUnderstood(f"these keywords for {function.__name__}")
        try:
            return model(self, *arguments, **keywords)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:  # it was entered, so the arguments did fit
                raise
            raise NotUnderstood(f"these arguments of {function.__name__}") from None

    def require_free(self, manager: Any) -> None:
        """Of a lock or a Condition. No thread sleeps on a free lock, so to take it and let it go wakes nobody."""
        lock = manager
        if has_type(manager, threading.Condition):
            self._libraries.require_object(manager)
            lock = self._heap.attribute(manager, "_lock")
        if not has_type(lock, _thread.LockType, _thread.RLock):
            raise NotUnderstood("a `with` on something that is no lock")
        is_ours = has_type(lock, _thread.RLock) and lock._is_owned()
        if is_ours or not patching.original(type(lock), "acquire")(lock, False):
            raise NotUnderstood("a lock that is held")
        lock.release()

    def _require(self, value: object, kind: type) -> None:
        if not has_type(value, kind):
            raise NotUnderstood(f"a subclass of {kind.__name__}")
        self._libraries.require_object(value)

    def _sleep(self, seconds: Any) -> None:
        require_duration(seconds)

    def _length(self, container: Any) -> Any:
        return self._heap.length(container)

    def _is_set(self, event: Any) -> Any:
        self._require(event, threading.Event)
        return self._heap.attribute(event, "_flag")

    def _wait_for_event(self, event: Any, timeout: Any = None) -> bool:
        require_duration(timeout)
        if self._is_set(event) is not False:
            raise NotUnderstood("an Event that may be set")
        self._require_waitable(self._heap.attribute(event, "_cond"))
        return False

    def _wait_for_condition(self, condition: Any, timeout: Any = None) -> bool:
        require_duration(timeout)
        if not any(has_type(one, Exit) and one.parts[0] is condition for one in self._stack):
            raise NotUnderstood("a wait for a Condition outside its `with`")
        self._require_waitable(condition)
        return False

    def _require_waitable(self, condition: Any) -> None:
        self._require(condition, threading.Condition)
        self.require_free(condition)
        waiters = self._heap.attribute(condition, "_waiters")
        self._require(waiters, deque)
        self._heap.resize(waiters, drops_items=waiters.maxlen is not None)

    def _get(self, queue: Any, block: Any = True, timeout: Any = None) -> Raised:
        require_duration(timeout)
        self._require(queue, self._queue.Queue)
        if block is not True or self._heap.truth(self._heap.attribute(queue, "queue")) is not False:
            raise NotUnderstood("a Queue that may have an item")
        if hasattr(self._queue, "ShutDown") and self._heap.attribute(queue, "is_shutdown") is not False:
            raise NotUnderstood("a Queue that may be shut down")
        self._require_waitable(self._heap.attribute(queue, "not_empty"))
        return Raised(self._queue.Empty)

    def _append(self, container: Any, item: Any) -> None:
        if not values.kind_of(item):
            raise NotUnderstood("it would store an object that is no scalar")
        self._heap.resize(container, drops_items=has_type(container, deque) and container.maxlen is not None)

    def _clear(self, container: Any) -> None:
        self._heap.resize(container, drops_items=True)
