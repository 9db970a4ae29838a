"""Call functions at the same time, each on its own thread."""

from __future__ import annotations

import threading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, TypeVar

    T = TypeVar("T")


def in_threads(*functions: Callable[[], T], count: int = 1) -> list[T]:
    """Run each function on `count` threads that start together. Return the results in order, or raise the first error.

    The error is raised once all threads have ended.
    """
    jobs = [function for function in functions for _ in range(count)]
    if not jobs or not all(map(callable, jobs)):
        from .forking import MisusedKit

        raise MisusedKit("in_threads takes functions without arguments: in_threads(f, g) or in_threads(f, count=4)")
    results: list[Any] = [None] * len(jobs)
    errors: list[BaseException] = []
    all_started = threading.Event()

    def run(index: int, job: Callable[[], T]) -> None:
        all_started.wait()
        try:
            results[index] = job()
        except BaseException as error:
            errors.append(error)

    threads = [
        threading.Thread(target=run, args=(index, job), name=f"{getattr(job, '__name__', 'job').strip('<>')}-{index}")
        for index, job in enumerate(jobs)
    ]
    try:
        for thread in threads:
            thread.start()
    finally:
        all_started.set()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    return results
