"""What a call of the standard library would give now, such as `event.is_set()` or `lock.acquire(timeout=1)`."""

from __future__ import annotations

import sys
import threading
from types import FunctionType, GetSetDescriptorType

from ...cpython import origins
from ...frames import naming
from ...hooks import locks, threads
from ...wire.wait_kinds import SIGNALS
from .. import channels, holders
from . import values
from .calls import Failure, is_standard
from .values import PASSING, UNKNOWN, Items, NotUnderstood, Value, Watch, is_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from .calls import Call

_LOCKS = ("_thread.lock", "_thread.RLock", "_multiprocessing.SemLock", "threading.Condition", "asyncio.locks.Lock")
CONNECTION = "multiprocessing.connection.Connection"
_CLOCKS = ("time", "monotonic", "perf_counter", "time_ns", "monotonic_ns", "perf_counter_ns", "now", "utcnow")
SLEEPERS = ("time", "asyncio", "trio", "anyio")
ENDLESS = object()  # an iterator that never ends
_FAILING = (("_pytest", "fail"), ("unittest", "fail"))
_ENDING = (("posix", "_exit"), ("posix", "abort"), ("posix", "execv"), ("_pytest", "skip"), ("unittest", "skipTest"))
_UNSET = threading.Event()
_LOGGING = ("debug", "info", "warning", "error", "log")


class _Pending:
    """The coroutine of an asyncio primitive that is not ready."""

    def __init__(self, because: Value) -> None:
        self.because = because


def _error(module: str, name: str, because: Value) -> Failure:
    return Failure(getattr(sys.modules[module], name), because)


def _event(call: Call, event: Any) -> Value | None:
    if event is _UNSET:
        return Value(False) if call.name == "wait" and call.gives_up else UNKNOWN
    flag = naming.attributes(event).get("_flag", naming.attribute(event, "_value"))
    is_shared = type(flag) is not bool
    is_set = bool(flag._semlock._get_value()) if is_shared else flag
    watch = Watch("flag", event, ("clear",)) if is_set else Watch("event", event)
    state = call.callee.leading_to(is_set, Watch("shared_signal", event, watch.signals) if is_shared else watch)
    if call.name == "wait" and is_of(event, "asyncio.locks.Event"):
        return None if is_set else Value(_Pending(state))
    return state if call.name in ("is_set", "isSet") or (call.name == "wait" and (is_set or call.gives_up)) else None


def _lock(call: Call, lock: Any) -> Value | None:
    if type(lock).__name__ == "SemLock":
        is_taken = lock._is_zero() and not (lock.kind == 0 and lock._is_mine())
        watch = Watch("shared_lock" if lock.maxvalue == 1 else "shared_signal", lock, ("release",))
    elif type(lock) is locks.Lock:
        is_taken, watch = lock.locked(), Watch("lock", lock, ("release",))
    elif is_of(lock, "threading.Semaphore"):
        is_taken, watch = not lock._value, Watch("semaphore", lock)
    else:
        is_taken, watch = holders.owner_of(lock) not in (0, call.ident), Watch("rlock", lock)
    if is_taken and (call.name == "locked" or (call.name == "acquire" and call.gives_up)):
        return call.callee.leading_to(call.name == "locked", watch)
    return None


def _queue(call: Call, queue: Any) -> Value | Failure | None:
    is_async, stored = is_of(queue, "asyncio.queues.Queue"), naming.attributes(queue)
    size = values.length(Value(stored.get("_queue" if is_async else "queue"))).value if stored else queue.qsize()
    if type(size) is not int:
        return None
    is_full = 0 < stored.get("_maxsize" if is_async else "maxsize", 0) <= size
    wanted, taken = Watch("queue_get", queue), Watch("flag", queue, SIGNALS["queue_put"])
    if call.name == "empty":
        return call.callee.leading_to(not size, taken if size else wanted)
    if call.name == "qsize":
        return call.callee.leading_to(size, Watch("flag", queue, wanted.signals + taken.signals) if size else wanted)
    if call.name in ("get", "get_nowait") and not size:
        state, error = call.callee.leading_to(True, wanted), "Empty"
    elif call.name in ("put", "put_nowait", "full") and is_full:
        state, error = call.callee.leading_to(True, Watch("queue_put", queue)), "Full"
    else:
        return None
    if call.name == "full":
        return state
    if is_async:
        return _error("asyncio", f"Queue{error}", state) if call.gives_up else Value(_Pending(state))
    return _error("queue", error, state) if call.gives_up else None


def _is_readable(connection: Any) -> bool:
    """One that is closed counts, since to read it would end the wait too."""
    if connection._handle is None:
        return True
    readable = sys.modules["select"].poll()
    readable.register(connection._handle, sys.modules["select"].POLLIN)
    return bool(readable.poll(0))


def _shared_queue(call: Call, queue: Any) -> Value | Failure | None:
    is_a_look = call.name in ("empty", "qsize", "get", "get_nowait")
    if not is_a_look or _is_readable(queue._reader) or naming.attribute(queue, "_buffer"):
        return None
    state = call.callee.leading_to(call.name == "empty" or 0, Watch("shared_queue", queue, SIGNALS["queue_get"]))
    if call.name in ("empty", "qsize"):
        return state
    return _error("queue", "Empty", state) if call.gives_up else None


def _result(call: Call, result: Any) -> Value | Failure | None:
    """Of a Future of either kind, or of a pool of `multiprocessing`."""
    if is_of(result, "multiprocessing.pool.ApplyResult"):
        kind, is_done, module = "pool_result", result._event._flag, "multiprocessing"
    else:
        kind, is_done, module = "future", result._state not in ("PENDING", "RUNNING"), "concurrent.futures"
    state = call.callee.leading_to(is_done, *([] if is_done else [Watch(kind, result)]))
    if call.name in ("done", "ready"):
        return state
    if call.name == "cancelled" and not is_done:
        return call.callee.leading_to(False, Watch("flag", result, ("cancel",)))
    if is_done or call.argument(0, "timeout").value is None:
        return None
    if call.name in ("result", "exception", "get"):
        return _error(module, "TimeoutError", state)
    return Value(None) if call.name == "wait" else None


def _thread(call: Call, thread: Any) -> Value | None:
    ident = naming.attribute(thread, "_ident")
    record = threads.by_ident.get(ident)
    is_alive = record is not None and record.thread() is thread and not record.ended_at
    if ident and call.name in ("is_alive", "isAlive"):
        return call.callee.leading_to(is_alive, *([Watch("thread", thread)] if is_alive else []))
    return Value(None) if call.name == "join" and (call.gives_up or not is_alive) else None


def _exit_status(owner: Value, process: Any) -> Value:
    """The loop asks in every round, so the status that has been stored is a recent one."""
    popen = naming.attributes(process).get("_popen", process)
    if popen is None:
        return UNKNOWN
    status = naming.attribute(popen, "returncode")
    return owner.leading_to(status, *([Watch("process", popen)] if status is None else []))


def _process(call: Call, process: Any) -> Value | Failure | None:
    status = _exit_status(call.callee, process)
    if not status.is_known or call.name == "poll":
        return status
    if call.name == "is_alive":
        return values.derived(status.value is None, [status])
    if call.name == "wait" and call.gives_up and status.value is None:
        return _error("subprocess", "TimeoutExpired", status)
    return Value(None) if call.name == "join" and call.gives_up else None


def _condition(call: Call, condition: Any) -> Value | None:
    is_a_pause = call.name == "wait" and call.gives_up
    return call.callee.leading_to(False, Watch("condition", condition)) if is_a_pause else None


def _connection(call: Call, connection: Any) -> Value | None:
    """With a timeout it waits in the kernel, which knows more about that wait."""
    seconds = call.argument(0, "timeout", default=0).value
    if call.name != "poll" or type(seconds) not in (int, float) or seconds or _is_readable(connection):
        return None
    return call.callee.leading_to(False, Watch("shared_signal", connection, ("send", "send_bytes")))


def _lock_of_tasks(call: Call, lock: Any) -> Value | None:
    is_taken = call.name == "locked" and lock._locked
    return call.callee.leading_to(True, Watch("flag", lock, ("release", "__aexit__"))) if is_taken else None


def _event_loop(call: Call, loop: Any) -> Value | None:
    if call.name == "is_running" and loop._thread_id is None:
        return call.callee.leading_to(False, Watch("flag", loop, ("run_forever", "run_until_complete")))
    return PASSING if call.name == "time" else None


def _dictionary(call: Call, dictionary: Any) -> Value | Failure | None:
    owner = Value(dictionary, call.callee.sources, call.callee.route)
    if call.name == "get" and call.arguments:
        return values.item(owner, call.arguments[0], call.argument(1))
    if call.name == "pop" and call.arguments:
        found = values.item(owner, call.arguments[0])
        if found.value is not values.MISSING:
            return None
        return values.item(owner, *call.arguments[:2]) if call.arguments[1:] else Failure(KeyError, found)
    if call.name == "items":
        keys, stored = values.items(owner), values.items(owner, values=True)
        if keys.is_known and stored.is_known:
            return values.derived(Items(Value(Items(pair)) for pair in zip(keys.value, stored.value)), [keys])
    return values.items(owner, values=call.name == "values") if call.name in ("keys", "values") else None


def _sequence(call: Call, sequence: Any) -> Failure | None:
    size = values.length(Value(sequence, call.callee.sources, call.callee.route))
    return Failure(IndexError, size) if call.name in ("pop", "popleft") and size.value == 0 else None


_PROCESSES = ("multiprocessing.process.BaseProcess", "subprocess.Popen")
_METHODS: dict[tuple[str, ...], Callable[[Call, Any], Value | Failure | None]] = {
    ("threading.Event", "asyncio.locks.Event", "multiprocessing.synchronize.Event"): _event,
    ("_thread.lock", "_thread.RLock", "_multiprocessing.SemLock", "threading.Semaphore"): _lock,
    ("queue.Queue", "_queue.SimpleQueue", "asyncio.queues.Queue"): _queue,
    ("multiprocessing.queues.Queue", "multiprocessing.queues.SimpleQueue"): _shared_queue,
    ("concurrent.futures._base.Future", "_asyncio.Future", "multiprocessing.pool.ApplyResult"): _result,
    ("threading.Thread",): _thread,
    _PROCESSES: _process,
    ("threading.Condition",): _condition,
    (CONNECTION,): _connection,
    ("asyncio.locks.Lock",): _lock_of_tasks,
    ("asyncio.base_events.BaseEventLoop",): _event_loop,
    ("builtins.dict",): _dictionary,
    ("builtins.list", "collections.deque"): _sequence,
}


def _over_items(call: Call) -> Value:
    """`all` stays false as long as its false items do, whatever the others do, and `any` likewise."""
    every = values.items(call.arguments[0])
    if not every.is_known or call.name in ("list", "tuple"):
        return every
    found = list(every.value) if call.name == "sum" else [values.truth(one) for one in every.value]
    deciding = [one for one in found if call.name != "sum" and one.value is (call.name == "any")]
    if not deciding and not all(type(one.value) in (bool, int) for one in found):
        return UNKNOWN
    function: Any = call.function
    return values.derived(function(one.value for one in deciding or found), deciding or [*found, every])


def _built_in(call: Call) -> Value | None:
    given = call.arguments
    if call.name in ("all", "any", "sum", "list", "tuple") and len(given) == 1:
        return _over_items(call)
    if call.name in ("len", "bool") and len(given) == 1:
        return values.length(given[0]) if call.name == "len" else values.truth(given[0])
    if call.name == "str":
        return values.operate("format", given[:1])
    if call.name in ("getattr", "hasattr") and len(given) > 1 and given[0].is_known and type(given[1].value) is str:
        found = values.attribute(given[0], given[1].value)
        if not found.is_known:
            return None
        if call.name == "hasattr":
            return values.derived(found.value is not values.MISSING, [found])
        if found.value is not values.MISSING:
            return found
        return values.derived(given[2].value, [found]) if given[2:] and given[2].is_known else UNKNOWN
    if call.name == "range":
        is_known = all(type(one.value) is int for one in given) and 0 < len(given) < 3
        return values.derived(range(*(one.value for one in given)), given) if is_known else PASSING
    if call.name in ("int", "float") and all(one is PASSING or type(one.value) in (int, float) for one in given):
        return values.unknown(given)  # it may raise for anything but a number
    return values.unknown(given) if call.name in ("print", "min", "max", "abs", "round", "id") else None


def _is_altered(primitive: object) -> bool:
    """Its class has code of its own in place of some that the standard library's methods rely on."""
    if is_of(primitive, "threading.Thread", *_PROCESSES):  # these are made to be extended
        return False
    members = [member for kind in type(primitive).__mro__ for member in vars(kind).items()]
    own = {name for name, one in members if type(one) is FunctionType and not is_standard(one)}
    return any(name in own - {"__init__", "__repr__"} for name, one in members if is_standard(one))


def outcome(call: Call) -> Value | Failure | None:
    """None unless it is known what the call does, and that it changes nothing which the program could wait for."""
    package = call.module.partition(".")[0]
    is_library = type(call.function) is FunctionType and origins.is_library(call.function.__code__.co_filename)
    if call.name == "sleep" and package in SLEEPERS and (call.is_standard or is_library):
        return Value(None)
    if (package, call.name) in _FAILING or is_of(call.callee.value, "_pytest.outcomes._Fail"):
        return Failure(AssertionError, UNKNOWN)
    if (package, call.name) in _ENDING or (package == "unittest" and call.name.startswith("assert")):
        raise NotUnderstood
    if not call.is_standard:
        return None
    if (package, call.name) == ("sys", "exit"):
        return Failure(SystemExit, UNKNOWN)
    for classes, function in _METHODS.items():
        if is_of(call.receiver, *classes):
            return None if _is_altered(call.receiver) else function(call, call.receiver)
    if call.module == "builtins":
        return _built_in(call)
    if call.name in _CLOCKS:
        return PASSING
    if call.name == "wait_for" and package == "asyncio" and type(call.argument(0).value) is _Pending:
        is_timed = call.argument(1, "timeout").value is not None
        return _error("asyncio", "TimeoutError", call.arguments[0].value.because) if is_timed else None
    if call.name == "Event" and package == "threading":  # a wait for a new one is a way to sleep
        return Value(_UNSET)
    if call.name in ("count", "cycle") and package == "itertools":
        return Value(ENDLESS)
    is_random = package == "random" or is_of(call.receiver, "_random.Random")
    return UNKNOWN if is_random or writes(call) else None


def attribute(owner: Value, name: str) -> Value | None:
    """The attributes that tell the state of a process, a queue or a value in shared memory."""
    subject = owner.value
    if name in ("exitcode", "returncode") and is_of(subject, *_PROCESSES):
        return _exit_status(owner, subject)
    if name == "unfinished_tasks" and is_of(subject, "queue.Queue"):
        return owner.leading_to(subject.unfinished_tasks, Watch("queue_join", subject))
    if name in ("acquire", "release") and lock_behind(subject) is not None and name in naming.attributes(subject):
        return owner.leading_to(naming.attribute(subject, name))
    if name == "value" and channels.is_shared_value(subject):
        raw = naming.attributes(subject).get("_obj", subject)
        reader = naming.of_class(raw, "value")
        if type(reader) is GetSetDescriptorType:
            return owner.leading_to(reader.__get__(raw), Watch("shared_signal", subject))
    return None


def writes(call: Call) -> bool:
    return call.is_standard and (call.name == "print" or (call.module == "logging" and call.name in _LOGGING))


def lock_behind(value: Any) -> Any:
    """The lock that `with value:` takes, if that is all it does."""
    if is_of(value, "threading.Condition", "multiprocessing.synchronize.SemLock"):
        return naming.attribute(value, "_lock") or naming.attribute(value, "_semlock")
    return value if is_of(value, *_LOCKS, "threading.Semaphore") else None
