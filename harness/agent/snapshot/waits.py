"""Read from a thread's frames what it waits on."""

from __future__ import annotations

from itertools import takewhile
from types import BuiltinMethodType, MethodType

from ..cpython import expressions, origins
from ..cpython.expressions import outline
from ..frames import naming, stacks
from ..hooks import locks
from . import reach
from .scopes import Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterable, Iterator

    from ..cpython.expressions import Expression

# By module, function and (where one name serves several classes) class: the kind of wait.
_CALLS = {
    ("threading", "wait", "Condition"): "condition",
    ("threading", "wait", "Event"): "event",
    ("threading", "wait", "Barrier"): "barrier",
    ("threading", "acquire", "Semaphore"): "semaphore",
    ("threading", "join", "Thread"): "thread",
    ("threading", "_shutdown", ""): "exit",
    ("queue", "get", "Queue"): "queue_get",
    ("queue", "put", "Queue"): "queue_put",
    ("queue", "join", "Queue"): "queue_join",
    ("concurrent.futures._base", "result", "Future"): "future",
    ("concurrent.futures._base", "exception", "Future"): "future",
    ("concurrent.futures._base", "wait", ""): "futures",
    ("concurrent.futures._base", "as_completed", ""): "futures",
    ("multiprocessing.pool", "wait", "ApplyResult"): "pool_result",
    ("multiprocessing.pool", "next", "IMapIterator"): "pool_result",
    ("multiprocessing.process", "join", "BaseProcess"): "process",
    ("multiprocessing.queues", "get", "Queue"): "shared_queue",
    ("multiprocessing.queues", "get", "SimpleQueue"): "shared_queue",
    ("multiprocessing.queues", "put", "Queue"): "shared_room",
    ("multiprocessing.queues", "join", "JoinableQueue"): "shared_signal",
    ("multiprocessing.synchronize", "wait", "Condition"): "shared_signal",
    ("multiprocessing.synchronize", "wait", "Event"): "shared_signal",
    ("subprocess", "wait", "Popen"): "process",
    ("subprocess", "communicate", "Popen"): "process",
    ("asyncio.base_events", "_run_once", "BaseEventLoop"): "event_loop",
}
_PLUMBING = ("threading", "queue", "concurrent", "multiprocessing", "subprocess", "selectors", "asyncio")
_RUNNERS = ("_pytest", "pluggy", "pytest_timeout", "execnet", "unittest.case", "runpy")
# The methods that end each kind of wait.
SIGNALS = {
    "condition": ("notify", "notify_all", "notifyAll"),
    "event": ("set",),
    "barrier": ("wait",),
    "semaphore": ("release",),
    "queue_get": ("put", "put_nowait", "send", "send_nowait"),
    "queue_put": ("get", "get_nowait", "receive", "receive_nowait"),
    "queue_join": ("task_done",),
    "future": ("set_result", "set_exception"),
    "futures": ("set_result", "set_exception"),
    "pool_result": ("_set",),
}


class BlockingCall:
    def __init__(self, kind: str, subject: Any, timed: bool, callers: list[FrameType]) -> None:
        self.kind, self.subject, self.timed = kind, subject, timed
        self.callers = callers  # from the frame that asked for the wait, outwards

    @property
    def identity(self) -> int:
        """The same number for all waits on one object, or 0. A descriptor stands for itself."""
        if self.subject is None:
            return 0
        return self.subject if type(self.subject) is int else id(self.subject)


def _is_plumbing(frame: FrameType) -> bool:
    return stacks.is_ours(frame.f_code) or origins.installed_module(frame).partition(".")[0] in _PLUMBING


def of_thread(frames: list[FrameType], entered: object) -> BlockingCall | None:
    """`frames` are innermost first. `entered` is the lock of a `with` that the thread has not got into yet."""
    ours = next((index for index, frame in enumerate(frames) if not stacks.is_ours(frame.f_code)), len(frames))
    wait = _lock_wait(frames[:ours], frames[ours:])
    if entered is not None and not ours:
        wait = BlockingCall("lock" if type(entered) is locks.Lock else "rlock", entered, False, frames)
    if wait is not None and wait.kind != "shared_signal":
        return wait
    for index in range(ours, len(frames)):
        frame = frames[index]
        if not _is_plumbing(frame):
            break
        kind = _kind(frame)
        if kind and not (kind == "exit" and wait is not None):  # the outermost is the one that the user called
            variables = frame.f_locals
            subject = variables.get("pending", variables.get("fs")) if kind == "futures" else variables.get("self")
            wait = BlockingCall(kind, subject, variables.get("timeout") is not None, frames[index + 1 :])
    return wait or _simple_queue_wait(frames[ours:])


def _kind(frame: FrameType) -> str:
    classes = [kind.__name__ for kind in type(frame.f_locals.get("self")).__mro__]
    found = (_CALLS.get((origins.installed_module(frame), frame.f_code.co_name, name)) for name in [*classes, ""])
    return next(filter(None, found), "")


def _lock_wait(ours: list[FrameType], callers: list[FrameType]) -> BlockingCall | None:
    for frame in ours:
        variables = frame.f_locals
        lock: Any = variables.get("lock", variables.get("self"))
        arguments, keywords = variables.get("args", ()), variables.get("kwargs", {})
        timeout = arguments[1] if len(arguments) > 1 else keywords.get("timeout")
        timed = isinstance(timeout, (int, float)) and timeout >= 0
        if type(lock).__name__ == "SemLock":
            # A Queue counts its free places with a semaphore, which is no lock even if there is only one place.
            counter = naming.attributes(callers[0].f_locals.get("self")).get("_sem") if callers else None
            is_lock = lock.maxvalue == 1 and naming.attributes(counter).get("_semlock") is not lock
            return BlockingCall("shared_lock" if is_lock else "shared_signal", lock, timed, callers)
        if isinstance(lock, (locks.Lock, locks.RLock)):
            importing = callers[0].f_locals.get("self") if callers else None
            if type(importing).__name__ == "_ModuleLock" and naming.attributes(importing).get("wakeup") is lock:
                return BlockingCall("import", importing, False, callers)
            caller = callers[0] if callers and origins.installed_module(callers[0]) == "threading" else None
            # threading builds its own waits from private locks, and those say nothing.
            if caller is not None and (
                caller.f_code.co_name in ("_wait_for_tstate_lock", "_shutdown") or caller.f_locals.get("waiter") is lock
            ):
                return None
            return BlockingCall("lock" if type(lock) is locks.Lock else "rlock", lock, timed, callers)
    return None


def _simple_queue_wait(frames: list[FrameType]) -> BlockingCall | None:
    """SimpleQueue is written in C and leaves no frame, so look at the call that the innermost frame is in."""
    if not frames:
        return None
    scope = Scope.of_frame(frames[0])
    current = scope.current
    calls = current.parts if current.kind == expressions.ITEM else [current]
    for queue, _ in queue_gets(scope, calls):
        if any(kind.__module__ == "_queue" for kind in type(queue).__mro__):
            return BlockingCall("queue_get", queue, current.kind == expressions.CALL and _has_timeout(scope), frames)
    return None


def queue_gets(scope: Scope, calls: Iterable[Expression]) -> Iterator[tuple[Any, int]]:
    """The queues that these calls take from, by `queue.get()` or by `iter(queue.get, last)`, each with its index."""
    for call in calls:
        receiver, method = scope.method_called(call)
        if call.kind == expressions.CALL and call.parts[0].name == "iter" and len(call.arguments) == 2:
            bound = scope.value(call.arguments[0])
            if type(bound) in (BuiltinMethodType, MethodType):
                receiver, method = bound.__self__, bound.__name__
        if method == "get" and reach.is_queue(receiver):
            yield receiver, call.index


def _has_timeout(scope: Scope) -> bool:
    """Of a call of `get(block, timeout)`. One whose value cannot be told counts."""
    call = scope.current
    positional = len(call.arguments) - len(call.name)
    given = dict(zip([*("block", "timeout")[:positional], *call.name], call.arguments))
    timeout = given.get("timeout")
    if timeout is None:
        return False
    is_known = timeout.kind in (expressions.CONSTANT, expressions.VARIABLE, expressions.GLOBAL)
    return scope.value(timeout) is not None or not is_known


def signalled_further_up(wait: BlockingCall) -> stacks.Site | None:
    """The line where this very thread would end the wait, if the call that it is stuck in ever returned.

    The frames next to a wait do not count, except for `Queue.join`: consumers wait and then notify as a rule.
    """
    if wait.kind in ("barrier", "semaphore") or wait.kind not in SIGNALS:
        return None
    methods = SIGNALS[wait.kind]
    for frame in in_users_code(wait.callers[0 if wait.kind == "queue_join" else 2 :]):
        if frame.f_code.co_name != "<module>" and not set(methods).isdisjoint(frame.f_code.co_names):
            scope = Scope.of_frame(frame)
            for call in scope.ahead(scope.outline.calls):
                if call.index > scope.position and scope.is_call_on(call, methods, [wait.subject]):
                    return scope.outline.site(call.index)
    return None


def repeats(frame: FrameType) -> bool:
    """The call that the frame is in stands in a loop."""
    flow = outline(frame.f_code).flow
    here = flow.position(frame.f_lasti)
    return here in flow.following(here)


def is_looping(frames: list[FrameType]) -> bool:
    """The program's own code is inside a `while` statement, or has handed the thread to a server's loop."""
    frames = [frame for frame in frames if not stacks.is_ours(frame.f_code)]
    own = [frame for frame in below_the_runner(frames) if not origins.is_standard(frame.f_code.co_filename)]
    for frame in own or frames[:1]:
        flow = outline(frame.f_code).flow
        if flow.is_in_while(flow.position(frame.f_lasti)):
            return True
    return any(one.f_code.co_name == "serve_forever" and origins.installed_module(one) for one in frames[:2])


def in_users_code(frames: list[FrameType]) -> list[FrameType]:
    return [frame for frame in frames if not _is_plumbing(frame)]


def below_the_runner(frames: list[FrameType]) -> list[FrameType]:
    """Without the frames of a test runner, whose variables lead to every test and fixture."""
    return list(takewhile(lambda frame: not origins.installed_module(frame).startswith(_RUNNERS), frames))


def own_frames(stack: list[FrameType]) -> list[FrameType]:
    """The kit holds what it has given to other threads, and will do nothing more with that."""
    frames = in_users_code(below_the_runner(stack))
    return [frame for frame in frames if not str(frame.f_globals.get("__name__")).startswith("harness.kit.")]
