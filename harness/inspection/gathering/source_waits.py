"""Read Python's waits from stacks and source lines, for a process that has no agent to tell of them."""

from __future__ import annotations

import ast
import linecache
import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from ...model.evidence import Frame, Party, Process, Thread, Wait, WaitKind
from ...model.libraries import is_interpreter

# By the standard library's file and function. The outermost on a stack is the one that the program called.
_CALLS = {
    ("threading.py", "join"): WaitKind.THREAD,
    ("threading.py", "_shutdown"): WaitKind.EXIT,
    ("threading.py", "acquire"): WaitKind.SEMAPHORE,
    ("queue.py", "get"): WaitKind.QUEUE_GET,
    ("queue.py", "put"): WaitKind.QUEUE_PUT,
    ("queue.py", "join"): WaitKind.QUEUE_JOIN,
    ("_base.py", "result"): WaitKind.FUTURE,
    ("_base.py", "wait"): WaitKind.FUTURES,
    ("_base.py", "as_completed"): WaitKind.FUTURES,
    ("pool.py", "wait"): WaitKind.POOL_RESULT,
}
_WAITS_BY_CLASS = {"Condition": WaitKind.CONDITION, "Event": WaitKind.EVENT, "Barrier": WaitKind.BARRIER}
_NAME = r"[^\W\d][\w.]*"


def add(process: Process) -> Process:
    """The frames must have their variables, whose addresses tell one lock from another."""
    holders: dict[object, list[tuple[Thread, Frame]]] = {}
    for thread in process.threads:
        for frame in thread.frames:
            for name, line in _entered(frame):
                site = replace(frame, line=line, source=linecache.getline(frame.file, line).strip(), locals=())
                holders.setdefault(_identity(name, frame), []).append((thread, site))
    holders.pop(None, None)

    def explained(thread: Thread) -> Thread:
        wait = thread.wait
        if wait is None or wait.kind is not WaitKind.NATIVE or not thread.frames:
            return thread
        if found := _standard_wait(thread, process):
            return replace(thread, wait=replace(found, timed=wait.timed))
        name = _wanted(thread.frames[0]) if not wait.detail or is_interpreter(wait.detail) else ""
        if not name:
            return thread
        lock = Wait(WaitKind.LOCK, name, timed=wait.timed)
        # A thread that waits for something of `threading` inside the block may have released it, as a Condition does.
        inside = [one for one in holders.get(_identity(name, thread.frames[0]), ()) if not _may_have_let_go(one[0])]
        if len({holder.tid for holder, _ in inside}) == 1:
            holder, site = inside[-1]
            lock = replace(lock, holder=Party(process.pid, holder.tid, holder.name), taken_at=site, scoped=True)
        return replace(thread, wait=lock)

    return replace(process, threads=tuple(map(explained, process.threads)))


def _may_have_let_go(thread: Thread) -> bool:
    kind, caller = _standard_call(thread)
    return kind is WaitKind.CONDITION or (caller is not None and caller.origin == "standard")


def _standard_call(thread: Thread) -> tuple[WaitKind | None, Frame | None]:
    """The kind of wait, and the frame that asked for it."""
    kind, caller = None, None
    for frame, above in zip(thread.frames, [*thread.frames[1:], None], strict=True):
        if frame.origin != "standard":
            break
        key = os.path.basename(frame.file), frame.function
        found = _WAITS_BY_CLASS.get(_class_at(frame)) if key == ("threading.py", "wait") else _CALLS.get(key)
        kind, caller = (found, above) if found else (kind, caller)
    return kind, caller


def _standard_wait(thread: Thread, process: Process) -> Wait | None:
    kind, caller = _standard_call(thread)
    if kind is None:
        return None
    called = re.findall(rf"({_NAME})\.(?:wait|wait_for|get|put|join|result|acquire)\(", caller.source if caller else "")
    others = [other for other in process.threads if other is not thread and other.frames and not other.main]
    if kind in (WaitKind.THREAD, WaitKind.EXIT) and len(others) == 1 and thread.main:
        return Wait(kind, others[0].name * (kind is WaitKind.THREAD), threads=(others[0].tid,))
    return Wait(kind, called[0] if len(called) == 1 else "")


def _wanted(frame: Frame) -> str:
    """The lock that this line takes, if it does nothing else that could wait."""
    found = re.match(rf"with ({_NAME}):\s*(#.*)?$|(?:\w+ = )?({_NAME})\.acquire\([\w=., ]*\)\s*(#.*)?$", frame.source)
    return found[1] or found[3] if found else ""


def _identity(name: str, frame: Frame) -> object:
    """Equal for two expressions only if they are the same object. None if that is not known."""
    first, _, rest = name.partition(".")
    if address := re.search(r" at (0x[0-9a-f]+)>$", dict(frame.locals).get(first, "")):
        return address[1], rest
    scopes = [node for node in _around(frame) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    for node in (node for scope in scopes for node in ast.walk(scope)):
        is_assigned = isinstance(node, ast.Name) and node.id == first and isinstance(node.ctx, ast.Store)
        if is_assigned or (isinstance(node, ast.arg) and node.arg == first):
            return None
    return frame.file, name


def _entered(frame: Frame) -> Iterator[tuple[str, int]]:
    """What the `with` blocks around this line have entered, and where."""
    for node in reversed(_around(frame)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda):
            return
        if isinstance(node, ast.With) and node.body[0].lineno <= frame.line != node.lineno:
            names = (ast.unparse(item.context_expr) for item in node.items)
            yield from ((name, node.lineno) for name in names if re.fullmatch(_NAME, name))


def _class_at(frame: Frame) -> str:
    return next((node.name for node in _around(frame) if isinstance(node, ast.ClassDef)), "")


def _around(frame: Frame) -> list[ast.AST]:
    return _nodes_at(frame.file, frame.line)


@lru_cache(maxsize=4096)
def _nodes_at(file: str, line: int) -> list[ast.AST]:
    """Outermost first."""
    return [node for node in _blocks(file) if node.lineno <= line <= (node.end_lineno or 0)]


@lru_cache(maxsize=256)
def _blocks(file: str) -> list[ast.stmt | ast.expr]:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError, RecursionError):  # written for another version
        return []
    kinds = (ast.With, ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
    return [node for node in ast.walk(tree) if isinstance(node, kinds)]
