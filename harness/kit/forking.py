"""Call functions in forked children, as if they were called here."""

from __future__ import annotations

import os
import sys
import threading
from functools import partial

from .expectations import skip
from .exploring import explorer
from .misuse import MisusedKit, call
from .threads import most_telling

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO, Any, Callable, TypeVar

    T = TypeVar("T")


class ChildTraceback(Exception):
    """The cause of an exception that came from a child: tracebacks cannot be pickled, so it carries the text."""


def in_forked_child(function: Callable[..., T], *args: Any, **kwargs: Any) -> T:
    """Fork, call `function` in the child, and return its result or raise its exception. Both must pickle."""
    if not callable(function):
        raise MisusedKit("in_forked_child takes a function and its arguments: in_forked_child(f, 1), not (f(1))")
    result: T = _Child(lambda: _call("in_forked_child", function, args, kwargs)).result("in_forked_child")
    return result


def in_processes(*functions: Callable[[], T], count: int = 1) -> list[T]:
    """Run each function in `count` forked processes that start together. Return the results in order.

    If any has raised an exception, the first such is raised once all have ended. Results and exceptions must pickle.
    """
    jobs = [function for function in functions for _ in range(count)]
    if not jobs or not all(map(callable, jobs)):
        raise MisusedKit("in_processes takes functions without arguments: in_processes(f, g) or (f, count=4)")
    start = _StartingLine(len(jobs))
    children: list[_Child] = []

    def run(index: int, job: Callable[[], T]) -> bytes:
        threading.current_thread().name = f"{getattr(job, '__name__', 'job').strip('<>')}-{index}"
        start.wait()
        return _call("in_processes", job, (), {})

    try:
        for index, job in enumerate(jobs):
            children.append(_Child(partial(run, index, job)))
    finally:
        start.open()
        for child in children:
            child.wait()
    results, errors = [], []
    for child in children:
        try:
            results.append(child.result("in_processes"))
        except BaseException as error:
            errors.append(error)
    if errors:
        raise most_telling(errors)
    return results


class _StartingLine:
    """A search chooses who starts, and needs none."""

    def __init__(self, runners: int) -> None:
        self._runners, self._pipe = runners, None if explorer() and explorer().orders_processes() else os.pipe()

    def wait(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe[1])
            os.read(self._pipe[0], 1)
            os.close(self._pipe[0])

    def open(self) -> None:
        """With a byte for each, since another thread's fork may hold the pipe open."""
        if self._pipe is not None:
            os.write(self._pipe[1], bytes(self._runners))
            for descriptor in self._pipe:
                os.close(descriptor)


class _Child:
    def __init__(self, work: Callable[[], bytes]) -> None:
        import pickle  # noqa: F401  # Each child would import it anew.
        import tempfile

        if not hasattr(os, "fork"):
            skip("this system has no fork")
        _flush()  # or the child would print the parent's buffered output again
        # A file, not a pipe: another thread's fork would inherit a pipe's write end and hold it open.
        self._answer: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115
        self._status: int | None = None
        self._pid = os.fork()
        if self._pid == 0:
            try:
                self._answer.write(work())
                self._answer.flush()
                _flush()
            finally:
                os._exit(0)

    def wait(self) -> int:
        if self._status is None:
            self._status = os.waitpid(self._pid, 0)[1]
        return self._status

    def result(self, caller: str) -> Any:
        import pickle

        with self._answer as answer:
            status = self.wait()
            answer.seek(0)
            data = answer.read()
        if os.WIFSIGNALED(status):
            raise ChildProcessError(f"the forked child was killed by signal {os.WTERMSIG(status)}")
        if not data:
            raise ChildProcessError(f"the forked child exited with status {os.WEXITSTATUS(status)} and no result")
        try:
            value, traceback = pickle.loads(data)
        except Exception as error:
            raise MisusedKit(f"{caller} cannot load the child's result: {error!r}") from error
        if traceback:
            raise value from ChildTraceback(f"in the forked child {self._pid}:\n{traceback}")
        return value


def _call(caller: str, function: Callable[..., Any], args: Any, kwargs: Any) -> bytes:
    import pickle

    try:
        result = call(function, args, kwargs)
    except BaseException as error:
        import traceback

        if explorer():
            explorer().on_a_childs_failure(error)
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
        return pickle.dumps((MisusedKit(f"{caller} cannot send the result back: {error}"), repr(error)))


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, ValueError):  # replaced or closed
            pass
