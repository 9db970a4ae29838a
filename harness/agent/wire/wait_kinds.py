"""Which call is which kind of wait, and what ends it. The kinds are the values of `model.evidence.WaitKind`.

The agent looks here for threads and for tasks, and the supervisor for a process that has no agent.
"""

from __future__ import annotations

# The standard library's calls that block a thread, by module, function, and the class that defines the function.
STANDARD_CALLS = {
    ("threading", "wait", "Condition"): "condition",
    ("threading", "wait", "Event"): "event",
    ("threading", "wait", "Barrier"): "barrier",
    ("threading", "acquire", "Semaphore"): "semaphore",
    ("threading", "join", "Thread"): "thread",
    ("threading", "_shutdown", ""): "exit",
    ("queue", "get", "Queue"): "queue_get",
    ("queue", "put", "Queue"): "queue_put",
    ("queue", "join", "Queue"): "queue_join",
    ("concurrent.futures._base", "result", "Future"): "future",
    ("concurrent.futures._base", "exception", "Future"): "future",
    ("concurrent.futures._base", "wait", ""): "futures",
    ("concurrent.futures._base", "as_completed", ""): "futures",
    ("multiprocessing.pool", "wait", "ApplyResult"): "pool_result",
    ("multiprocessing.pool", "next", "IMapIterator"): "pool_result",
    ("multiprocessing.process", "join", "BaseProcess"): "process",
    ("multiprocessing.queues", "get", "Queue"): "shared_queue",
    ("multiprocessing.queues", "get", "SimpleQueue"): "shared_queue",
    ("multiprocessing.queues", "put", "Queue"): "shared_room",
    ("multiprocessing.queues", "join", "JoinableQueue"): "shared_signal",
    ("multiprocessing.synchronize", "wait", "Condition"): "shared_signal",
    ("multiprocessing.synchronize", "wait", "Event"): "shared_signal",
    ("subprocess", "wait", "Popen"): "process",
    ("subprocess", "communicate", "Popen"): "process",
    ("asyncio.base_events", "_run_once", "BaseEventLoop"): "event_loop",
}
# The primitives that tasks await are known by their shape, so that those of every library will do. For each method
# that waits, these are the kinds that it may be, each with the other names that the class must have.
_ACQUIRING = (("semaphore", "release total_tokens"), ("semaphore", "release value"), ("lock", "release locked"))
AWAITED_METHODS = {
    "acquire": _ACQUIRING,
    "acquire_on_behalf_of": _ACQUIRING,
    "wait": (("condition", "notify"), ("event", "set is_set"), ("barrier", "parties"), ("process", "returncode kill")),
    "get": (("queue_get", "get_nowait"),),
    "receive": (("queue_get", "receive_nowait"),),
    "put": (("queue_put", "put_nowait"),),
    "send": (("queue_put", "send_nowait"),),
    "join": (("queue_join", "task_done"),),
}
# The methods that end each kind of wait, of a thread or of a task.
SIGNALS = {
    "condition": ("notify", "notify_all", "notifyAll"),
    "event": ("set",),
    "barrier": ("wait",),
    "semaphore": ("release",),
    "queue_get": ("put", "put_nowait", "send", "send_nowait"),
    "queue_put": ("get", "get_nowait", "receive", "receive_nowait"),
    "queue_join": ("task_done",),
    "future": ("set_result", "set_exception"),
    "futures": ("set_result", "set_exception"),
    "pool_result": ("_set",),
    "flag": (  # those that change a container
        *("append", "appendleft", "extend", "extendleft", "insert", "add", "update", "setdefault", "__setitem__"),
        *("pop", "popleft", "popitem", "remove", "discard", "clear", "difference_update", "__delitem__"),
        *("sort", "reverse", "rotate", "move_to_end", "subtract", "intersection_update", "symmetric_difference_update"),
        *("__iadd__", "__imul__", "__ior__", "__iand__", "__isub__", "__ixor__"),
    ),
}

SHARED = ("shared_queue", "shared_room", "shared_signal")  # the signals of multiprocessing
ACROSS_PROCESSES = (*SHARED, "shared_lock", "process")


def of_standard_call(module: str, function: str, classes: list[str]) -> str:
    """`classes` has the names of the receiver's class and its bases. The result is empty if the call is no wait."""
    found = (STANDARD_CALLS.get((module, function, name)) for name in [*classes, ""])
    return next(filter(None, found), "")


def of_awaited_method(method: str, names: set[str]) -> str:
    """`names` has all that the receiver's class defines. The result is empty if the call is no wait."""
    return next((kind for kind, needed in AWAITED_METHODS.get(method, ()) if names.issuperset(needed.split())), "")
