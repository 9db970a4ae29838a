"""A frame's local variables as text. None of the program's code runs, so no `repr` can raise, hang or take a lock."""

from __future__ import annotations

import os
import sys
from collections import deque
from itertools import islice
from types import BuiltinFunctionType, FunctionType, ModuleType

from ..cpython import versions
from . import naming

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

_MOST_VARIABLES, _MOST_ITEMS, _LONGEST, _DEEPEST = 40, 8, 200, 2
_OPTIMIZED = 1  # the flag of a function's code
_BRACKETS: dict[Any, str] = {dict: "{}", list: "[]", tuple: "()", set: "{}", frozenset: "{}", deque: "[]"}
_CODE = (ModuleType, FunctionType, BuiltinFunctionType, type)


def of_frame(frame: FrameType) -> list[tuple[str, str]]:
    """At a module's top level, its imports, functions and classes are left out."""
    named = [(name, value) for name, value in list(frame.f_locals.items()) if type(name) is str and name.isidentifier()]
    if not frame.f_code.co_flags & _OPTIMIZED:
        named = [one for one in named if not one[0].startswith("__") and not issubclass(type(one[1]), _CODE)]
    return [(name, _bounded(value)) for name, value in named[:_MOST_VARIABLES]]


def _bounded(value: object) -> str:
    try:
        text = _show(value, _DEEPEST)
    except Exception:  # another thread is changing it
        text = f"<{type(value).__name__}>"
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def is_the_environment(value: Any) -> bool:
    value = getattr(value, "_mapping", None) if type(value).__module__ == "collections.abc" else value
    if type(value) is dict and len(value) >= len(os.environ) > 0:  # a copy, perhaps with changes
        return all(name in value for name in os.environ)
    return type(value) is type(os.environ)


def _show(value: Any, depth: int) -> str:
    kind = type(value)
    if is_the_environment(value):  # reports are published, and it holds secrets
        return "<the environment>"
    if value is None or kind in (bool, float, complex, range) or (kind is int and value.bit_length() < 600):
        return repr(value)
    if kind in (str, bytes, bytearray):
        return repr(value[:_LONGEST])
    if issubclass(kind, _CODE):
        return f"<{kind.__name__} {value.__name__}>" if kind in _CODE else f"<{kind.__name__}>"
    base: Any = next((one for one in _BRACKETS if issubclass(kind, one)), None)
    return _show_object(value, depth) if base is None else _show_container(value, base, depth)


def _show_object(value: Any, depth: int) -> str:
    """With its public attributes, or its private ones if it has no others."""
    fields = [one for one in naming.attributes(value).items() if depth and type(one[0]) is str]
    fields = [one for one in fields if not one[0].startswith("_")] or fields
    shown = "".join(f" {name}={_show(field, depth - 1)}" for name, field in fields[:_MOST_ITEMS])
    return f"<{type(value).__name__}{shown}>"


def _show_container(value: Any, base: Any, depth: int) -> str:
    """It is read through the methods of its built-in `base`, which a subclass cannot have changed."""
    first = list(islice(dict.items(value) if base is dict else base.__iter__(value), _MOST_ITEMS if depth else 0))
    parts = [": ".join(_show(part, depth - 1) for part in (item if base is dict else [item])) for item in first]
    if base.__len__(value) > len(first):
        parts.append(f"… {base.__len__(value) - len(first)} more")
    text = ", ".join(parts).join(_BRACKETS[base])
    return text if type(value) in (dict, list, tuple) else f"{type(value).__name__}({text})"


def forget(frames: list[FrameType]) -> None:
    """Before 3.13, reading `f_locals` leaves a copy on the frame, which would keep the program's objects alive."""
    if not versions.FRAMES_KEEP_A_COPY_OF_LOCALS:
        return
    for frame in frames:
        if frame.f_code.co_flags & _OPTIMIZED:
            code, copy = frame.f_code, frame.f_locals
            # The program may hold the copy, from `locals()`, and a Python tracer writes it back into the frame.
            if sys.getrefcount(copy) <= 3 and frame.f_trace is None:
                for name in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
                    copy.pop(name, None)
