"""Describe an uncaught exception, and say whether it is the tested code's fault."""

from __future__ import annotations

import inspect
import linecache
import os
import re
import threading
import traceback

from . import journal, stacks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LONGEST = 20_000


def _is_the_environment(value: Any) -> bool:
    value = getattr(value, "_mapping", None) if type(value).__name__.endswith("View") else value
    if type(value) is dict and len(value) >= len(os.environ) > 0:  # a copy, perhaps with changes
        return all(name in value for name in os.environ)
    return type(value) is type(os.environ)


def show(value: object) -> str:
    if _is_the_environment(value):  # reports are published, and it holds secrets
        return "<the environment>"
    try:
        text = repr(value)
    except Exception as error:
        text = f"<repr raised {type(error).__name__}>"
    return text if len(text) <= 300 else f"{text[:200]} … {text[-90:]}"


def describe(error: BaseException) -> dict[str, Any]:
    stack = stacks.of_traceback(error.__traceback__)
    summary = "".join(traceback.format_exception_only(type(error), error)).strip()
    if isinstance(error, AssertionError) and not getattr(error, "harness_explained", False):
        summary += _values_in_assert(error)
    return {"summary": summary[:_LONGEST], "stack": stack, "outcome": _outcome(error, stack)}


def record_held(key: int, error: BaseException | None) -> None:
    """An exception that the kit will raise later. None withdraws the one with this key."""
    facts = describe(error) if error is not None else {}
    journal.write("held_exception", key=key, thread=threading.current_thread().name, **facts)


def _outcome(error: BaseException, stack: list[stacks.Site]) -> str:
    names = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(error).__mro__}
    if names & {("unittest", "SkipTest"), ("builtins", "Skipped"), ("_pytest", "Skipped")}:
        return "skipped"
    if isinstance(error, ModuleNotFoundError):
        return "error"
    if isinstance(error, SyntaxError) and not (stack and (error.filename or "<").startswith("<")):
        return "error"
    if isinstance(error, OSError) and re.search("cannot open shared object file|undefined symbol", str(error)):
        return "error"
    # "cannot import name" is a build without that name, unless threads raced on a half-imported module.
    if isinstance(error, ImportError) and (
        "partially initialized" not in str(error) or all(name == "<module>" or "<frozen" in f for f, _, name in stack)
    ):
        return "error"
    return str(getattr(error, "harness_outcome", "failed"))


def _values_in_assert(error: AssertionError) -> str:
    """For code that ran unchanged: the variables and attributes named in the line. Nothing is evaluated again."""
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    if last is None:
        return ""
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
            inner = inspect.getattr_static(value, attribute, inspect)
            if inner is inspect or hasattr(type(inner), "__get__"):
                break
            label, value = f"{label}.{attribute}", inner
        if not callable(value) and not inspect.ismodule(value):
            values[label] = show(value)
    return "".join(f"\n  {label} = {text}" for label, text in values.items())
