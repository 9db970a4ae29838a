"""Read from a thread's frames what it waits on."""

from __future__ import annotations

from itertools import takewhile
from types import BuiltinMethodType, MethodType

from ..cpython import expressions, origins
from ..cpython.expressions import outline
from ..frames import naming, stacks
from ..hooks import locks
from ..wire import wait_kinds
from ..wire.wait_kinds import SIGNALS
from . import reach
from .scopes import Scope

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterable, Iterator

    from ..cpython.expressions import Expression

PLUMBING = ("threading", "queue", "concurrent", "multiprocessing", "subprocess", "selectors", "asyncio")
_RUNNERS = ("_pytest", "pluggy", "pytest_timeout", "execnet", "unittest.case", "runpy")


class BlockingCall:
    def __init__(self, kind: str, subject: Any, timed: bool, callers: list[FrameType]) -> None:
        self.kind, self.subject, self.timed = kind, subject, timed
        self.callers = callers  # from the frame that asked for the wait, outwards
        self.signals = SIGNALS.get(kind, ())  # the methods that end it
        self.is_only_watched = False  # a loop polls for it, and the callers are in another call

    @property
    def identity(self) -> int:
        """The same number for all waits on one object, or 0. A descriptor stands for itself."""
        if self.subject is None:
            return 0
        return self.subject if type(self.subject) is int else id(self.subject)


def _is_plumbing(frame: FrameType) -> bool:
    return stacks.is_ours(frame.f_code) or origins.installed_module(frame).partition(".")[0] in PLUMBING


def of_thread(frames: list[FrameType], entered: object) -> BlockingCall | None:
    """`frames` are innermost first. `entered` is the lock of a `with` that the thread has not got into yet."""
    ours = list(takewhile(lambda frame: stacks.is_ours(frame.f_code), frames))
    callers = frames[len(ours) :]
    if entered is not None and not ours:
        return BlockingCall(_kind_of_lock(entered), entered, False, frames)
    wait = _lock_wait(ours, callers)
    if wait is not None and wait.kind != "shared_signal":
        return wait
    return _standard_wait(callers, wait) or _simple_queue_wait(callers)


def _standard_wait(frames: list[FrameType], wait: BlockingCall | None) -> BlockingCall | None:
    """The outermost of the standard library's waits, which is the one that the user called. Without any, `wait`."""
    for index, frame in enumerate(takewhile(_is_plumbing, frames)):
        variables = frame.f_locals
        classes = [kind.__name__ for kind in type(variables.get("self")).__mro__]
        kind = wait_kinds.of_standard_call(origins.installed_module(frame), frame.f_code.co_name, classes)
        if kind and not (kind == "exit" and wait is not None):
            subject = variables.get("pending", variables.get("fs")) if kind == "futures" else variables.get("self")
            wait = BlockingCall(kind, subject, variables.get("timeout") is not None, frames[index + 1 :])
    return wait


def _kind_of_lock(lock: object) -> str:
    return "lock" if type(lock) is locks.Lock else "rlock"


def _lock_wait(ours: list[FrameType], callers: list[FrameType]) -> BlockingCall | None:
    """`ours` are the frames of the agent's wrapper around `acquire`, which has the lock and the arguments."""
    for frame in ours:
        variables = frame.f_locals
        lock: Any = variables.get("lock", variables.get("self"))
        arguments, keywords = variables.get("args", ()), variables.get("kwargs", {})
        timeout = arguments[1] if len(arguments) > 1 else keywords.get("timeout")
        timed = isinstance(timeout, (int, float)) and timeout >= 0
        if type(lock).__name__ == "SemLock":
            return BlockingCall(_kind_of_semaphore(lock, callers), lock, timed, callers)
        if isinstance(lock, (locks.Lock, locks.RLock)):
            asker = _asker(callers)
            if type(asker).__name__ == "_ModuleLock" and naming.attribute(asker, "wakeup") is lock:
                return BlockingCall("import", asker, False, callers)
            return None if _is_private(lock, callers) else BlockingCall(_kind_of_lock(lock), lock, timed, callers)
    return None


def _asker(callers: list[FrameType]) -> object:
    return callers[0].f_locals.get("self") if callers else None


def _kind_of_semaphore(semaphore: Any, callers: list[FrameType]) -> str:
    """A Queue counts its free places with a semaphore, which is no lock even if there is only one place."""
    counter = naming.attribute(_asker(callers), "_sem")
    is_lock = semaphore.maxvalue == 1 and naming.attribute(counter, "_semlock") is not semaphore
    return "shared_lock" if is_lock else "shared_signal"


def _is_private(lock: object, callers: list[FrameType]) -> bool:
    """threading builds its own waits from locks that mean nothing to the user."""
    if not callers or origins.installed_module(callers[0]) != "threading":
        return False
    caller = callers[0]
    return caller.f_code.co_name in ("_wait_for_tstate_lock", "_shutdown") or caller.f_locals.get("waiter") is lock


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
    if wait.kind in ("barrier", "semaphore") or wait.is_only_watched or wait.kind not in SIGNALS:
        return None
    methods = SIGNALS[wait.kind]
    for frame in in_users_code(wait.callers[0 if wait.kind == "queue_join" else 2 :]):
        if frame.f_code.co_name != "<module>" and not set(methods).isdisjoint(frame.f_code.co_names):
            scope = Scope.of_frame(frame)
            for call in scope.ahead(scope.outline.calls):
                if call.index > scope.position and scope.is_call_on(call, methods, [wait.subject]):
                    return scope.outline.site(call.index)
    return None


def repeats(kind: str, callers: list[FrameType]) -> bool:
    """Whether this is a consumer's wait for its next piece of work: one of the nearest callers makes it in a loop."""
    return kind in ("queue_get", "condition") and any(map(is_in_a_loop, callers[:2]))


def is_in_a_loop(frame: FrameType, *, raising: bool = False) -> bool:
    flow = outline(frame.f_code).flow
    here = flow.position(frame.f_lasti)
    return here in flow.following(here, raising=raising)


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
