"""Evidence in the user's words."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..model.evidence import (
    Activity,
    Fate,
    Frame,
    Interruption,
    InterruptionKind,
    Party,
    Primitive,
    Stack,
    Thread,
    Wait,
    WaitKind,
)
from ..model.libraries import has_symbol, is_interpreter, is_shared_by_all, library_of, own_frames, split_at_python

_NOUNS = {
    WaitKind.LOCK: "Lock",
    WaitKind.RLOCK: "RLock",
    WaitKind.SHARED_LOCK: "multiprocessing lock",
    WaitKind.MUTEX: "pthread mutex",
    WaitKind.FILE_LOCK: "file lock",
    WaitKind.CONDITION: "Condition",
    WaitKind.EVENT: "Event",
    WaitKind.BARRIER: "Barrier",
    WaitKind.SEMAPHORE: "Semaphore",
    WaitKind.QUEUE_GET: "Queue",
    WaitKind.QUEUE_PUT: "Queue",
    WaitKind.QUEUE_JOIN: "Queue",
    WaitKind.FUTURE: "Future",
    WaitKind.POOL_RESULT: "Pool result",
    WaitKind.SHARED_QUEUE: "multiprocessing Queue",
    WaitKind.SHARED_ROOM: "multiprocessing Queue",
    WaitKind.IMPORT: "the import of",
    WaitKind.SHARED_SIGNAL: "multiprocessing signal",
}
_NATIVE_NOUNS = {
    Primitive.MUTEX: "mutex",
    Primitive.READ_LOCK: "read-write lock",
    Primitive.WRITE_LOCK: "read-write lock",
    Primitive.ONCE: "call_once flag",
    Primitive.STATIC_GUARD: "static local",
    Primitive.CONDITION: "condition variable",
    Primitive.SEMAPHORE: "semaphore",
    Primitive.BARRIER: "barrier",
    Primitive.FUTURE: "future",
    Primitive.CHANNEL: "channel",
    Primitive.JOIN: "thread",
}
_NATIVE_FORMS = {
    Primitive.READ_LOCK: "the read side of {}",
    Primitive.WRITE_LOCK: "the write side of {}",
    Primitive.STATIC_GUARD: "the guard of {}",
    Primitive.JOIN: "the end of {}",
}
_FORMS = {
    WaitKind.QUEUE_GET: "an item from {}",
    WaitKind.SHARED_QUEUE: "an item from {}",
    WaitKind.QUEUE_PUT: "room in {}",
    WaitKind.SHARED_ROOM: "room in {}",
    WaitKind.QUEUE_JOIN: "the unfinished tasks of {}",
}
# For a wait without an object that has a name. The wait's detail fills the gap.
_WITHOUT_A_NAME = {
    WaitKind.FUTURES: "several Futures",
    WaitKind.PIPE_READ: "data on {}",
    WaitKind.PIPE_WRITE: "room in {}",
    WaitKind.CONNECTION: "a client to connect",
    WaitKind.SLEEP: "the end of a sleep",
    WaitKind.SYSTEM_CALL: "{}",
}
HANDLER_HINT = "A signal handler or a finaliser can run at any line. Let it only pass its work to a SimpleQueue."
_MOST_FUNCTIONS = 6
_LIBRARY_ROOT = re.compile(r".*/(?:(?:site|dist)-packages|lib(?:64)?/python\d\.\d+t?)/")
_KNOWN_LIBRARIES = {"libgomp": "OpenMP", "libomp": "OpenMP", "libiomp": "OpenMP", "libtbb": "TBB"}


def own_frame(stack: Stack) -> Frame | None:
    """The innermost frame that is not the standard library's, or else the innermost."""
    return next((frame for frame in stack if frame.origin in ("user", "library")), stack[0] if stack else None)


def users_frame(stack: Stack) -> Frame | None:
    return next((frame for frame in stack if frame.origin == "user"), None) or own_frame(stack)


def as_installed(path: str) -> str:
    """The part below site-packages or the standard library's folder, or nothing for a file elsewhere."""
    root = _LIBRARY_ROOT.match(path)
    return path[root.end() :].replace("harness/bundled_scenarios/", "scenarios/") if root else ""


def where(frame: Frame | None) -> str:
    if frame is None:
        return "an unknown place"
    if frame.origin == "native" and not frame.line:
        return library_of(frame)
    return f"{as_installed(frame.file) or '/'.join(frame.file.split('/')[-2:])}:{frame.line}"


def at(frame: Frame | None) -> str:
    return f" at {where(frame)}" if frame else ""


def functions(stack: Stack) -> list[str]:
    """The user's functions on a stack, innermost first. Of many, the two ends: the wait's, and the test's."""
    own = (frame.function for frame in stack if frame.origin == "user" and not frame.function.startswith("<"))
    return _two_ends(list(dict.fromkeys(own)))


def _two_ends(names: list[str]) -> list[str]:
    return names if len(names) <= _MOST_FUNCTIONS else [*names[: _MOST_FUNCTIONS - 2], "...", *names[-2:]]


def within(stack: Stack) -> str:
    """Where a stack stands: " at app.py:7 (in save, from test_save)". A library's line comes with the user's."""
    frame, users, names = own_frame(stack), users_frame(stack), functions(stack)
    if frame is None or users is None:
        return ""
    if frame.origin == "library":
        called = f"{users.function} at {where(users)}" if users.function in names else where(users)
        further_up = [name for name in names if name != users.function]
        names = [frame.function, *further_up] if users is frame else [frame.function, called, *further_up]
    callers = f", from {', '.join(names[1:])}" if names[1:] else ""
    return at(frame) + (f" (in {names[0]}{callers})" if names else "")


def native_place(thread: Thread) -> Stack:
    """The libraries' own frames below the innermost Python frame. There are none if Python knows the wait."""
    wait = thread.wait
    is_native = wait is None or wait.primitive or wait.kind in (WaitKind.NATIVE, WaitKind.MUTEX, WaitKind.THREAD)
    return own_frames(split_at_python(thread.native_frames)[0]) if is_native or not thread.frames else ()


def within_native(stack: Stack) -> str:
    """As `within`: " at engine.cpp:24 (in wait_for_all, from train)". A stripped library has nothing to tell."""
    named = list(filter(has_symbol, stack))
    if not named:
        return ""
    first, *callers = _two_ends(list(dict.fromkeys(frame.function for frame in named)))
    functions = f"in {first}, from {', '.join(callers)}" if callers else f"in {first}"
    return f"{at(named[0])} ({functions})" if named[0].line else f" ({functions})"


def within_both(native: Stack, python: Stack) -> str:
    inner, outer = within_native(native), within(python)
    return f"{inner}, called{outer}" if inner and outer else inner or outer


def listed(words: Sequence[str], most: int = 4) -> str:
    shown = ", ".join(words[:most])
    return f"{shown} and {len(words) - most} more" if len(words) > most else shown


def library(name: str) -> str:
    known = next((label for prefix, label in _KNOWN_LIBRARIES.items() if name.startswith(prefix)), "")
    return f"{known} ({name})" if known else name


def thing(wait: Wait) -> str:
    """The object that is waited on: "Lock `a`", "an Event"."""
    if wait.kind is WaitKind.GIL:
        return "the GIL"
    noun = _NATIVE_NOUNS[wait.primitive] if wait.primitive else _NOUNS.get(wait.kind, "wait")
    return f"{noun} `{wait.name}`" if wait.name else f"{'an' if noun[0] in 'ER' else 'a'} {noun}"


def party(who: Party, pid: int) -> str:
    """As seen from process `pid`."""
    if not who.tid:
        return f"process {who.pid}"
    return who.name if who.pid == pid or who.fate is Fate.LOST else f"{who.name} of process {who.pid}"


def _plural(noun: str, count: int) -> str:
    return noun if count == 1 else f"{noun}s"


def _native_code(file: str) -> str:
    if is_interpreter(file):
        return "one of Python's own locks"
    return f"native code in {library(file)}" if file else "native code"


def _native_object(wait: Wait) -> str:
    if wait.primitive is None:
        return _native_code(wait.detail) + (f", at `{wait.name}`" if wait.name else "")
    owner = f" of {library(wait.detail)}" if wait.detail and not is_shared_by_all(wait.detail) else ""
    return _NATIVE_FORMS.get(wait.primitive, "{}").format(thing(wait)) + owner


def _processes(pids: Sequence[int]) -> str:
    return f"process {listed([str(pid) for pid in pids])}" if pids else "a child process"


def object_of(wait: Wait, names: Sequence[str] = ()) -> str:
    """What is waited for. `names` are those of `wait.threads`."""
    if wait.kind in _WITHOUT_A_NAME:
        return _WITHOUT_A_NAME[wait.kind].format(wait.detail)
    match wait.kind:
        case WaitKind.THREAD:
            return f"{'the end of ' if wait.polled else ''}thread {names[0] if len(names) == 1 else wait.name}"
        case WaitKind.EXIT:
            return f"the non-daemon {_plural('thread', len(names))} {listed(names)}".strip()
        case WaitKind.PROCESS:
            return _processes(wait.processes)
        case WaitKind.EVENT_LOOP:
            count = sum(task.count for task in wait.tasks)
            return f"{listed(names) or 'events'}, with {count} {_plural('task', count)} pending"
        case WaitKind.TASKS:
            return listed(names, 3) or "other tasks"
        case WaitKind.FLAG | WaitKind.SHARED_SIGNAL if wait.kind is WaitKind.FLAG or wait.polled:
            return f"a change of `{wait.name}`" if wait.name else "a change"
    if wait.primitive or wait.kind is WaitKind.NATIVE:
        return _native_object(wait)
    return _FORMS.get(wait.kind, "{}").format(thing(wait)) + (f" ({wait.detail})" if wait.detail else "")


def waits_on(thread: Thread, pid: int, names: Sequence[str] = ()) -> str:
    """One thread's wait, in full."""
    wait = thread.wait
    if wait is None:
        return "nothing: it is running" if thread.activity is Activity.SPINNING else "nothing known"
    text = object_of(wait, names)
    if wait.holder:
        fate = {Fate.ALIVE: "", Fate.ENDED: " (ended)", Fate.LOST: " (lost in a fork)"}[wait.holder.fate]
        text += f", held by {party(wait.holder, pid)}{fate}"
        text += f" since {where(wait.taken_at)}" if wait.taken_at else ""
    if wait.polled:
        return f"{text}, by polling"
    return text + (", with a timeout" if wait.timed and wait.kind is not WaitKind.SLEEP else "")


def ending(who: Party) -> str:
    """How a thread or process ended, as the rest of a sentence."""
    when = f" after {who.ended_after:.2f} s" if who.ended_after is not None else ""
    stopped = f" (sent by {who.stopper}{within(who.stopped_at)})" if who.stopper else ""
    if not who.ending:
        return f"ended{when}"
    if who.killed:
        return f"was {who.ending}{when}{stopped}"
    return f"ended{when} with {who.ending}{within(who.last_frames)}"


def interruption(stopped: Interruption | None) -> str:
    """A sentence about the handler that a thread is in, if it is in one."""
    if stopped is None or stopped.kind is InterruptionKind.GREENLET:
        return ""
    what = "finaliser" if stopped.kind is InterruptionKind.FINALISER else "signal handler"
    return f" The {what} {stopped.by} has interrupted the same thread{within(stopped.frames)}."


def started(who: Party) -> str:
    return f"started by {who.starter}{at(own_frame(who.started_at))}" if who.starter else ""
