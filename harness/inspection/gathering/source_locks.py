"""What a frame's source says of locks: which ones it may be waiting for, and which it then holds."""

from __future__ import annotations

import ast
import linecache
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace

from ...model.evidence import Frame
from .frames import Function, around

_ADDRESS = re.compile(r" at (0x[0-9a-f]+)>$")
_CONSTANT = re.compile(r'-?\d+|"[^"]*"')  # as py-spy shows one


@dataclass(frozen=True)
class Mention:
    """An object, as one line of the program refers to it."""

    name: str
    identity: Hashable  # equal for two mentions only if they are of the same object; None if that is not known
    at: Frame


@dataclass(frozen=True)
class Reading:
    """One of the points within its line at which a frame may stand."""

    wanted: Mention | None  # None for a call that is not known to take a lock
    held: tuple[Mention, ...]  # by the `with` statement on that line itself


def readings(frame: Frame) -> list[Reading]:
    """For a thread's innermost frame. On `with a, b: work()` it may wait for `a`, for `b`, or in `work`."""
    statement = _with_at(frame)
    entered = _items(statement, frame) if statement else []
    found = [Reading(lock, tuple(entered[:place])) for place, lock in enumerate(entered)]
    for call in _calls_at(frame):
        is_acquire = isinstance(call.func, ast.Attribute) and call.func.attr == "acquire"
        found.append(Reading(_receiver(call, frame) if is_acquire else None, tuple(entered)))
    return list(dict.fromkeys(found))


def entered_above(frame: Frame) -> Iterator[Mention]:
    """What the `with` statements on earlier lines have entered."""
    for node in reversed(around(frame.file, frame.line)):
        if isinstance(node, Function):
            return
        if isinstance(node, ast.With) and node is not _with_at(frame):
            yield from _items(node, frame)


def entered_before_calling(frame: Frame, callee: Frame) -> list[Mention]:
    """What a `with` statement on this very line has entered, if the callee is one of those in its body."""
    statement = _with_at(frame)
    if statement is None or callee.function in ("__enter__", "__exit__"):
        return []
    has_other_callees = any(isinstance(node, ast.Call) for item in statement.items for node in ast.walk(item))
    return _items(statement, frame) if _calls_at(frame) and not has_other_callees else []


def only_receiver(frame: Frame, methods: tuple[str, ...]) -> Mention | None:
    """The object on which this line calls one of these methods, unless there are several."""
    calls = [call for call in _calls_at(frame) if isinstance(call.func, ast.Attribute) and call.func.attr in methods]
    return _receiver(calls[0], frame) if len(calls) == 1 else None


def _receiver(call: ast.Call, frame: Frame) -> Mention:
    assert isinstance(call.func, ast.Attribute)
    return _mention(call.func.value, frame)


def class_at(frame: Frame) -> str:
    return next((node.name for node in around(frame.file, frame.line) if isinstance(node, ast.ClassDef)), "")


def _items(statement: ast.With, frame: Frame) -> list[Mention]:
    return [_mention(item.context_expr, frame) for item in statement.items]


def _mention(expression: ast.expr, frame: Frame) -> Mention:
    source = linecache.getline(frame.file, expression.lineno).strip()
    at = replace(frame, line=expression.lineno, source=source, locals=())
    return Mention(ast.unparse(expression)[:80], _identity(expression, frame), at)


def _identity(expression: ast.expr, frame: Frame) -> Hashable:
    match expression:
        case ast.Constant(value):
            return f'"{value}"' if isinstance(value, str) else repr(value)
        case ast.Name(name):
            return _variable(name, frame)
        case ast.Attribute(owner, attribute):
            whose = _identity(owner, frame)
            return whose and (whose, attribute)
        case ast.Subscript(container, key):
            whose, which = _identity(container, frame), _identity(key, frame)
            return whose and which and (whose, "[]", which)
    return None


def _variable(name: str, frame: Frame) -> Hashable:
    shown = dict(frame.locals).get(name, "")
    if address := _ADDRESS.search(shown):
        return address[1]
    if _CONSTANT.fullmatch(shown) and not shown.endswith('..."'):
        return shown
    scopes = [node for node in around(frame.file, frame.line) if isinstance(node, Function)]
    for node in (node for scope in scopes for node in ast.walk(scope)):
        is_assigned = isinstance(node, ast.Name) and node.id == name and isinstance(node.ctx, ast.Store)
        if is_assigned or (isinstance(node, ast.arg) and node.arg == name):
            return None
    return frame.file, name


def _with_at(frame: Frame) -> ast.With | None:
    """The statement whose items are on this line. They may fill several lines."""
    for node in around(frame.file, frame.line):
        if isinstance(node, ast.With) and frame.line <= (node.items[-1].context_expr.end_lineno or 0):
            return node
    return None


def _calls_at(frame: Frame) -> list[ast.Call]:
    """Those among the items of a `with` statement are left out: they make what is then entered."""
    statement = _with_at(frame)
    in_items = {node for item in statement.items for node in ast.walk(item)} if statement else set()
    return [node for node in around(frame.file, frame.line) if isinstance(node, ast.Call) and node not in in_items]
