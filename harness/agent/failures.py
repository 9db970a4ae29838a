"""Describe an uncaught exception, and say whether it is the tested code's fault."""

from __future__ import annotations

import dis
import inspect
import linecache
import os
import re
import sys
import threading
import traceback

from . import journal, stacks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType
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
    kind = type(error).__name__
    return {"summary": summary[:_LONGEST], "stack": stack, "outcome": _outcome(error, stack), "kind": kind}


def obstacle(error: BaseException) -> str:
    """For an exception that a test runner caught: what kept the test from running, if it is not the code's fault."""
    if _outcome(error, stacks.of_traceback(error.__traceback__)) != "error":
        return ""
    return f"{type(error).__name__}: {error}".partition("\n")[0]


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
    if isinstance(error, OSError) and _is_from_the_loader(error):
        return "error"
    # "cannot import name" is a build without that name, unless threads raced on a half-imported module.
    if isinstance(error, ImportError) and (
        not _met_a_half_imported_module(error) or all(name == "<module>" or "<frozen" in f for f, _, name in stack)
    ):
        return "error"
    return str(getattr(error, "harness_outcome", "failed"))


def _innermost(error: BaseException) -> TracebackType | None:
    last = error.__traceback__
    while last is not None and last.tb_next is not None:
        last = last.tb_next
    return last


def _is_from_another_process(error: BaseException) -> bool:
    """Its frames stayed there, so the words of the interpreter or the loader are all that is left of the facts."""
    return type(error.__cause__).__name__ in ("RemoteTraceback", "_RemoteTraceback", "ChildTraceback")


def _is_from_the_loader(error: BaseException | None) -> bool:
    """A shared library could not be loaded. Libraries often raise that again with advice of their own."""
    if type(error) is not OSError or error.errno is not None:
        return False
    if _is_from_another_process(error):
        return bool(re.match(r"\S+: (cannot open shared object file|undefined symbol)", str(error)))
    places = (_innermost(one) for one in (error, error.__cause__ or error.__context__) if one is not None)
    return any(last and last.tb_frame.f_globals.get("__name__") in ("ctypes", "cffi.api") for last in places)


def _met_a_half_imported_module(error: ImportError) -> bool:
    if _is_from_another_process(error):
        return bool(re.match(r"cannot import name '\w+' from partially initialized module", str(error)))
    last = _innermost(error)
    steps = dis.get_instructions(last.tb_frame.f_code) if last else ()
    step = next((one for one in steps if last and one.offset == last.tb_lasti), None)
    if step is None or step.opname != "IMPORT_FROM" or not error.name:
        return False
    # That import has failed since, or still goes on, or has defined the name by now.
    names = getattr(sys.modules.get(error.name), "__dict__", None)
    return names is None or getattr(names.get("__spec__"), "_initializing", False) or step.argval in names


def _values_in_assert(error: AssertionError) -> str:
    """For code that ran unchanged: the variables and attributes named in the line. Nothing is evaluated again."""
    last = _innermost(error)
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
