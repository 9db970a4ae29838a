"""Show the values behind a failed `assert`."""

from __future__ import annotations

import linecache
import re
from collections import deque
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType

from ..frames import naming
from ..frames.variables import is_the_environment

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
    from typing import Any

_MISSING = object()
_GENERATED_BY = ("collections", "dataclasses", "enum", "datetime", "pathlib", "fractions", "uuid")


def show(value: object) -> str:
    if is_the_environment(value):  # reports are published, and it holds secrets
        return "<the environment>"
    try:
        text = repr(value)
    except Exception as error:
        text = f"<repr raised {type(error).__name__}>"
    return text if len(text) <= 300 else f"{text[:200]} … {text[-90:]}"


def _has_own_repr(value: Any, depth: int = 4) -> bool:
    """Whether showing it would run the program's code, which may take a lock or change something."""
    method = naming.of_class(value, "__repr__")
    if method is object.__repr__ or is_the_environment(value):
        return False
    generated = hasattr(method, "__wrapped__") and naming.of_class(value, "__dataclass_fields__") is not None
    is_handwritten = type(method) is FunctionType and not generated
    if is_handwritten and not str(method.__globals__.get("__name__")).startswith(_GENERATED_BY):
        return True
    if isinstance(value, dict):
        parts = [*dict.keys(value), *dict.values(value)]
    elif isinstance(value, (list, tuple, set, frozenset, deque)):
        parts = list(value)
    else:
        parts = list(naming.attributes(value).values()) if generated else []
    return bool(parts) and (not depth or any(_has_own_repr(part, depth - 1) for part in parts))


def _stored(value: Any, name: str) -> Any:
    """As `inspect.getattr_static` finds it. That module is slow to import."""
    member = naming.of_class(value, name)
    if hasattr(type(member), "__set__"):
        return member
    if issubclass(type(value), type):
        spaces = [vars(kind) for kind in (*value.__mro__, *type(value).__mro__)]
    else:
        has_plain_dictionary = type(naming.of_class(value, "__dict__")) in (GetSetDescriptorType, MemberDescriptorType)
        spaces = [naming.own_dictionary(value) if has_plain_dictionary else {}, *map(vars, type(value).__mro__)]
    return next((space[name] for space in spaces if name in space), _MISSING)


def in_assert(last: TracebackType) -> str:
    """For code that ran unchanged: the variables and attributes named in the line. Nothing is evaluated again."""
    frame = last.tb_frame
    line = linecache.getline(frame.f_code.co_filename, last.tb_lineno).strip()
    if not re.match(r"assert\b", line):
        return ""
    scope = {**frame.f_globals, **frame.f_locals}
    values = {}
    for name in re.findall(r"(?<![\w.])[^\W\d]\w*(?:\.\w+)*", re.sub(r"'[^']*'|\"[^\"]*\"|#.*", "", line)):
        first, *attributes = name.split(".")
        if first not in scope:
            continue
        label, value = first, scope[first]
        for attribute in attributes:
            inner = _stored(value, attribute)
            if inner is _MISSING or hasattr(type(inner), "__get__"):
                break
            label, value = f"{label}.{attribute}", inner
        if not callable(value) and not issubclass(type(value), ModuleType) and not _has_own_repr(value):
            values[label] = show(value)
    return "".join(f"\n  {label} = {text}" for label, text in values.items())
