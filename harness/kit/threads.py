"""Call functions at the same time, each on its own thread."""

from __future__ import annotations

import sys
import threading

from .exploring import explorer
from .misuse import MisusedKit, call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Sequence, TypeVar

    T = TypeVar("T")


def in_threads(*functions: Callable[[], T], count: int = 1) -> list[T]:
    """Run each function on `count` threads that start together. Return the results in order, or raise the first error.

    The error is raised once all threads have ended.
    """
    jobs = [function for function in functions for _ in range(count)]
    if not jobs or not all(map(callable, jobs)):
        raise MisusedKit("in_threads takes functions without arguments: in_threads(f, g) or in_threads(f, count=4)")
    return run_together(
        jobs, [f"{getattr(job, '__name__', 'job').strip('<>')}-{index}" for index, job in enumerate(jobs)]
    )


def run_together(jobs: Sequence[Callable[[], T]], names: Sequence[str]) -> list[T]:
    results: list[Any] = [None] * len(jobs)
    is_explored = bool(explorer() and explorer().chooses_who_starts())  # then a gate would only multiply the orders
    errors: list[BaseException] = []
    all_started = threading.Event()

    def run(index: int, job: Callable[[], T]) -> None:
        if not is_explored:
            all_started.wait()
        try:
            results[index] = call(job)
        except BaseException as error:
            errors.append(error)
            if errors[0] is error:
                _tell_the_agent(id(errors), error)

    def start() -> None:
        try:
            for thread in threads:
                thread.start()
        finally:
            all_started.set()

    threads = [threading.Thread(target=run, args=(index, job), name=names[index]) for index, job in enumerate(jobs)]
    if is_explored:
        explorer().in_one_piece(start)
    else:
        start()
    for thread in threads:
        thread.join()
    if errors:
        _tell_the_agent(id(errors), None)
        raise most_telling(errors)
    return results


def most_telling(errors: list[BaseException]) -> BaseException:
    """The first, except that a skip must not hide a failure."""
    return min(errors, key=lambda error: type(error).__name__ in ("SkipTest", "Skipped"))


def _tell_the_agent(key: int, error: BaseException | None) -> None:
    """Of an exception that waits for the other threads, or, with None, that the wait is over."""
    if "_harness_agent" in sys.modules:
        import importlib

        importlib.import_module("_harness_agent.recording.failures").record_held(key, error)
