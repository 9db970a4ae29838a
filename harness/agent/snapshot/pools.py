"""Tell a wait for a pool's slot from other waits, and find who has the slots.

An empty pool and an empty work queue are the same object. They differ in how the code uses them: a pool lends, and
takes back.
"""

from __future__ import annotations

import linecache
import re
from types import FunctionType, GeneratorType, MethodType, ModuleType

from ..frames import naming
from ..hooks import threads
from . import ahead, reach, waits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Iterator, Mapping

    from ..frames.stacks import Site

_POOL = re.compile(r"pool|limiter|semaphore|throttle", re.IGNORECASE)
_STOCK = re.compile(r"(?<![a-z])(pool|free|idle|available|slots|permits|conn(ection)?s)$")
_LENDS = re.compile(r"acquire|check_?out|borrow|(?<!re)lease|reserve|conn(ect(ion)?)?$|^_*(do_)?(get|take|enter)_*$")
_TAKES_BACK = re.compile(r"release|check_?in|put_?conn|return|give_?back|^_*(put|free|cache)$")
_SIZE = re.compile(r"_*(initial_value|(max|pool)_?(size|conn(ection)?s?)|size|capacity|limit)")
_ENDS_A_LOAN = ("close", "release", "__exit__")
_NEAREST = 5
_MOST_QUEUED = 16


class Lender:
    def __init__(self, name: str, parts: list[Any], calls: list[str]) -> None:
        self.calls = calls  # the names of the functions that hand a slot out
        self.name, self.parts = name, parts  # the awaited object, and the objects around it that make up the pool

    @property
    def size(self) -> int:
        stored = [pair for part in self.parts for pair in naming.attributes(part).items()]
        if any("overflow" in name and type(value) is int and value > 0 for name, value in stored):
            return 0
        return next((value for name, value in stored if type(value) is int and value > 0 and _SIZE.fullmatch(name)), 0)


def lender(wait: waits.BlockingCall, name: str, *, entered: bool) -> Lender | None:
    """`name` is the program's for the awaited object. `entered` says that some `with` block is on it."""
    callers = waits.in_users_code(wait.callers)
    if wait.kind not in ("semaphore", "queue_get", "condition", "event") or not callers:
        return None
    owners = [frame.f_locals.get("self") for frame in callers]
    for index, (frame, owner) in enumerate(zip(callers[:_NEAREST], owners)):
        is_its_worker = all(other is owner for other in owners[index:])
        if owner is not None and not is_its_worker and _LENDS.search(frame.f_code.co_name) and _lends(owner, wait):
            parts = [wait.subject, *(one for one in owners[: index + 1] if one is not None)]
            calls = [one.f_code.co_name for one, other in zip(callers, owners) if other is owner]
            return Lender(type(owner).__name__, parts, calls)
    if wait.kind == "semaphore":
        line = linecache.getline(callers[0].f_code.co_filename, callers[0].f_lineno or 0)
        entered = entered or line.lstrip().startswith("with ")  # without the GIL, blocks cannot be read from frames
        bounded = "_initial_value" in naming.attributes(wait.subject)
        lends = bounded or entered or bool(ahead.Ahead(callers, {"release"}).call(["release"], wait.subject))
    elif wait.kind == "queue_get":
        is_stock = bool(_STOCK.search(name))
        lends = ahead.puts_back(callers[0], wait.subject) and (is_stock or not ahead.repeats(callers[0]))
        lends = lends or (is_stock and bool(_LENDS.search(callers[0].f_code.co_name)))
    else:
        lends = False
    return (
        Lender("", [wait.subject], ["get", callers[0].f_code.co_name] if wait.kind == "queue_get" else [])
        if lends
        else None
    )


def _lends(owner: object, wait: waits.BlockingCall) -> bool:
    """It is called a pool, and takes things back. A pool of workers takes jobs in one queue, and answers in another."""
    kinds, job = type(owner).__mro__, threads.Job()
    methods = [one for kind in kinds for name, one in vars(kind).items() if _TAKES_BACK.search(name)]
    methods = [one for one in methods if type(one) is FunctionType]
    if not methods or not any(_POOL.search(kind.__name__) for kind in kinds):
        return False
    for method in methods:
        job.take_call(MethodType(method, owner), (), None)
    job.objects.append(lambda: owner)
    return wait.kind != "queue_get" or reach.Reach(job).calls(waits.SIGNALS[wait.kind], wait.subject)


def is_loan(pool: Lender, manager: object) -> bool:
    """Whether a `with` block on this manager has a slot: it is the pool, or a `contextmanager` that gives one back."""
    generator = naming.attributes(manager).get("gen")
    frame = generator.gi_frame if type(generator) is GeneratorType else None
    if frame is None:
        is_guard = type(manager).__name__ == "Condition"
        return not is_guard and (manager is pool.parts[0] or manager is pool.parts[-1])
    gives_back = any(map(_TAKES_BACK.search, frame.f_code.co_names))
    return gives_back and any(one is pool.parts[0] or one is pool.parts[-1] for _, one in naming.expressions(frame))


def loans(pool: Lender, frames: list[FrameType], passed: set[int], depth: int = 3) -> Iterator[tuple[str, Site]]:
    """The variables on a stack that hold something of the pool's, and the lines that set them.

    Such a thing can be closed or released, and refers to the pool. So do the objects through which the pool is asked,
    whose ids are `passed`. Or it came from a call that hands slots out, and has not been given back.
    """
    parts, seen = set(map(id, pool.parts)), set(passed)
    for frame in reversed(frames):
        gives_back = any(map(_TAKES_BACK.search, frame.f_code.co_names))
        known = [text for text, one in naming.expressions(frame) if id(one) in parts]
        asked = [f"{text}.{call}(" for text in known for call in pool.calls]
        for name, value in list(frame.f_locals.items())[:200]:
            things = [one for one in (value[:8] if type(value) in (list, tuple) else [value]) if id(one) not in seen]
            things = [one for one in things if any(naming.of_class(one, method) for method in _ENDS_A_LOAN)]
            seen.update(map(id, things))
            refers = any(_refers(one, parts, passed, depth) for one in things)
            site = ahead.last_store(frame, name) if refers or asked else None
            called = site and any(call in linecache.getline(*site[:2]) for call in asked)
            if site and (refers or (called and (not gives_back or ahead.uses(frame, name)))):
                yield name, site


def _refers(value: object, parts: set[int], passed: set[int], depth: int) -> bool:
    level = [value]
    for _ in range(depth):
        level = [one for owner in level[:64] for one in naming.attributes(owner).values()]
        if any(id(one) in parts for one in level):
            return True
        level = [one for one in level if id(one) not in passed and not issubclass(type(one), (type, ModuleType))]
        level = [one for one in level if type(one).__module__ != "builtins"]
    return False


class Executor:
    """A ThreadPoolExecutor or a ThreadPool, as its workers' frames show it."""

    def __init__(self, queue: Any) -> None:
        self.workers: list[int] = []
        self.running: dict[object, int] = {}  # the worker of each job, by the job's `key`
        self._queued = [item for item in naming.items(queue) if _key(item) is not None]
        self.queued = set(map(_key, self._queued))
        self._jobs: list[tuple[str, threads.Job]] | None = None

    def jobs(self) -> list[tuple[str, threads.Job]]:
        """The first of those that wait for a worker, with their functions' names."""
        if self._jobs is None:
            self._jobs = []
            for item in self._queued[:_MOST_QUEUED]:
                stored, job = naming.attributes(item), threads.Job()
                call = stored.get("task") or [stored.get(name) for name in ("fn", "args", "kwargs")]
                job.take_call(*(item[2:] if type(item) is tuple else call))
                self._jobs += [(code.co_name, job) for code, _ in job.codes[:1]]
        return self._jobs


def key(result: object) -> object:
    """What ties a Future, or a ThreadPool's result, to its job."""
    number = naming.attributes(result).get("_job")
    return id(result) if number is None else ("job", number)


def _key(item: Any) -> object:
    if type(item) is tuple and len(item) == 5:
        return "job", item[0]
    future = naming.attributes(item).get("future")
    return None if future is None else id(future)


# By the module and function of a worker's loop: its variables for the queue and the job.
_WORKERS = {
    ("concurrent.futures.thread", "_worker"): ("work_queue", "work_item"),
    ("multiprocessing.pool", "worker"): ("inqueue", "task"),
}


def executors(stacks: Mapping[int, list[FrameType]]) -> list[Executor]:
    found: dict[int, Executor] = {}
    for ident, frames in stacks.items():
        for frame in frames[-8:]:
            names = _WORKERS.get((frame.f_globals.get("__name__", ""), frame.f_code.co_name))
            queue, item = map(frame.f_locals.get, names) if names else (None, None)
            if reach.is_queue(queue):
                executor = found.get(id(queue)) or found.setdefault(id(queue), Executor(queue))
                executor.workers.append(ident)
                executor.running[_key(item)] = ident
    return list(found.values())
