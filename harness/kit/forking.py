"""Call a function in a forked child, as if it were called here."""

from __future__ import annotations

import os
import sys

from .expectations import skip
from .misuse import MisusedKit, call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, TypeVar

    T = TypeVar("T")


class ChildTraceback(Exception):
    """The cause of an exception that came from a child: tracebacks cannot be pickled, so it carries the text."""


def in_forked_child(function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """Fork, call `function` in the child, and return its result or raise its exception. Both must pickle."""
    import pickle
    import tempfile

    if not callable(function):
        raise MisusedKit("in_forked_child takes a function and its arguments: in_forked_child(f, 1), not (f(1))")
    if not hasattr(os, "fork"):
        skip("this system has no fork")
    _flush()  # or the child would print the parent's buffered output again
    # A file, not a pipe: another thread's fork would inherit a pipe's write end and hold it open.
    with tempfile.TemporaryFile() as answer:
        pid = os.fork()
        if pid == 0:
            try:
                answer.write(_call(function, args, kwargs))
                answer.flush()
                _flush()
            finally:
                os._exit(0)
        status = os.waitpid(pid, 0)[1]
        answer.seek(0)
        data = answer.read()
    if os.WIFSIGNALED(status):
        raise ChildProcessError(f"the forked child was killed by signal {os.WTERMSIG(status)}")
    if not data:
        raise ChildProcessError(f"the forked child exited with status {os.WEXITSTATUS(status)} and no result")
    try:
        value, traceback = pickle.loads(data)
    except Exception as error:
        raise MisusedKit(f"in_forked_child cannot load the child's result: {error!r}") from error
    if traceback:
        raise value from ChildTraceback(f"in the forked child {pid}:\n{traceback}")
    return value  # type: ignore[no-any-return]


def _call(function: Callable[..., Any], args: Any, kwargs: Any) -> bytes:
    import pickle

    try:
        result = call(function, args, kwargs)
    except BaseException as error:
        import traceback

        text = traceback.format_exc()
        try:
            data = pickle.dumps((error, text))
            pickle.loads(data)  # an exception with its own __init__ often pickles, yet does not load
            return data
        except Exception:
            return pickle.dumps((ChildProcessError(f"the forked child raised {error!r}"), text))
    try:
        return pickle.dumps((result, ""))
    except Exception as error:
        return pickle.dumps((MisusedKit(f"in_forked_child cannot send the result back: {error}"), repr(error)))


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, ValueError):  # replaced or closed
            pass
