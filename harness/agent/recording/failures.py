"""Describe an uncaught exception, and say whether it is the tested code's fault."""

from __future__ import annotations

import sys
import threading

from ..frames import stacks
from ..wire import records
from . import journal
from .containment import contained

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType

_LONGEST = 20_000
_PLAIN = (str, bytes, int, float, type(None))


def _summary(error: BaseException) -> str:
    kind = type(error)
    name = (
        kind.__qualname__ if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}.{kind.__qualname__}"
    )
    try:
        text = str(error)
    except Exception:
        text = "<exception str() failed>"
    notes = [note for note in vars(error).get("__notes__", ()) if type(note) is str]
    return "\n".join([f"{name}: {text}" if text else name, *notes]).strip()


def plain_summary(error: BaseException) -> str:
    """Without running the program's code, which a `__str__` or an argument's `__repr__` would be."""
    kind, arguments = type(error), BaseException.args.__get__(error)  # type: ignore[attr-defined]
    plain = all(type(argument) in _PLAIN for argument in arguments)
    built_in = kind.__module__ == "builtins"
    text = (str(error) if built_in else BaseException.__str__(error)) if plain else ""
    return f"{kind.__qualname__}: {text[:500]}" if text else kind.__qualname__


@contained("the values in an assertion")
def _values_in_assert(error: BaseException) -> str:
    from . import values

    last = _innermost(error)
    return values.in_assert(last) if last else ""


def describe(
    error: BaseException, record: type[records.Raised], thread: str, *, main: bool = False, key: int = 0
) -> records.Raised:
    """It needs no import, since the program may have died for want of a descriptor."""
    stack, summary = stacks.of_traceback(error.__traceback__), _summary(error)
    if isinstance(error, AssertionError) and not getattr(error, "harness_explained", False):
        summary += _values_in_assert(error) or ""
    kind, outcome = type(error).__name__, _outcome(error, stack)
    return record(
        thread=thread, summary=summary[:_LONGEST], stack=stack, outcome=outcome, kind=kind, main=main, key=key
    )


def obstacle(error: BaseException) -> str:
    """For an exception that a test runner caught: what kept the test from running, if it is not the code's fault."""
    if _outcome(error, stacks.of_traceback(error.__traceback__)) != "error":
        return ""
    return f"{type(error).__name__}: {error}".partition("\n")[0]


@contained("a worker's exception")
def record_held(key: int, error: BaseException | None) -> None:
    """An exception that the kit will raise later. None withdraws the one with this key."""
    thread = threading.current_thread().name
    journal.write(records.Withdrawn(key=key) if error is None else describe(error, records.Held, thread, key=key))


def _outcome(error: BaseException, stack: list[stacks.Site]) -> str:
    names = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(error).__mro__}
    if names & {("unittest", "SkipTest"), ("builtins", "Skipped"), ("_pytest", "Skipped")}:
        return "skipped"
    return "error" if _could_not_load(error, stack) else str(getattr(error, "harness_outcome", "failed"))


def _could_not_load(error: BaseException, stack: list[stacks.Site]) -> bool:
    """Whether the build lacks something that the code needs, so that the code was never put to the test."""
    if isinstance(error, ModuleNotFoundError):
        return True
    if isinstance(error, SyntaxError):  # unless it is in a text that the running program has compiled
        return not (stack and (error.filename or "<").startswith("<"))
    if isinstance(error, ImportError):
        # "cannot import name" is a build without that name, unless threads raced on a half-imported module.
        only_imports = all(name == "<module>" or "<frozen" in file for file, _, name in stack)
        return only_imports or not _met_a_half_imported_module(error)
    return _is_from_the_loader(error)


def _innermost(error: BaseException) -> TracebackType | None:
    return next(reversed(stacks.entries(error.__traceback__)), None)


def _is_from_another_process(error: BaseException) -> bool:
    """Its frames stayed there, so the words of the interpreter or the loader are all that is left of the facts."""
    return type(error.__cause__).__name__ in ("RemoteTraceback", "_RemoteTraceback", "ChildTraceback")


def _is_from_the_loader(error: BaseException | None) -> bool:
    """A shared library could not be loaded. Libraries often raise that again with advice of their own."""
    if type(error) is not OSError or error.errno is not None:
        return False
    if _is_from_another_process(error):
        import re

        return bool(re.match(r"\S+: (cannot open shared object file|undefined symbol)", str(error)))
    places = (_innermost(one) for one in (error, error.__cause__ or error.__context__) if one is not None)
    return any(last and last.tb_frame.f_globals.get("__name__") in ("ctypes", "cffi.api") for last in places)


def _met_a_half_imported_module(error: ImportError) -> bool:
    import re

    from ..cpython import failed_imports

    if _is_from_another_process(error):
        return bool(re.match(r"cannot import name '\w+' from partially initialized module", str(error)))
    last = _innermost(error)
    missing = failed_imports.missing_name(last) if last else ""
    if not missing or not error.name:
        return False
    # That import has failed since, or still goes on, or has defined the name by now.
    names = getattr(sys.modules.get(error.name), "__dict__", None)
    return names is None or getattr(names.get("__spec__"), "_initializing", False) or missing in names
