"""Beside running code that prevents a proof, a hang keeps its cause, and a slow program gets none."""

import pytest

BESIDE_A_LOGGER = """
import asyncio, contextlib, logging, queue, threading, time, weakref
done = threading.Event()
def start(target, *args):
    threading.Thread(target=target, args=args, daemon=True).start()
def every_now_and_then(function):
    while True:
        logging.debug("alive")
        time.sleep(600)
        function()
start(every_now_and_then, int)
"""
CYCLE = """
a, b, both = threading.Lock(), threading.Lock(), threading.Barrier(2)
def take(first, second):
    with first:
        both.wait()
        with second:
            pass
{}
start(take, b, a)
take(a, b)
"""
CASES = {
    "a setter that nobody calls": ("never_signalled", "def finish():\n    done.set()\ndone.wait()"),
    "a monitor that only looks": ("never_signalled", "start(every_now_and_then, lambda: done.is_set())\ndone.wait()"),
    "a task": ("never_signalled", "async def main():\n    await asyncio.Queue().get()\nasyncio.run(main())"),
    "a leaked slot": ("pool_exhausted", "slots = threading.Semaphore(1)\nwith slots, slots:\n    pass"),
    "a lock taken twice": ("self_wait", "lock = threading.Lock()\nlock.acquire()\nlock.acquire()"),
    "a slow setter": ("unknown", "start(every_now_and_then, done.set)\ndone.wait()"),
    "a setter that a slow thread will wake": (
        "unknown",
        "jobs = queue.Queue()\nstart(lambda: (jobs.get(), done.set()))\n"
        "start(every_now_and_then, lambda: jobs.put(1))\ndone.wait()",
    ),
    "a weak reference": (
        "unknown",
        "def wait(event):\n    known = weakref.ref(event)\n    start(every_now_and_then, lambda: known().set())\n"
        "    event.wait()\nwait(threading.Event())",
    ),
    "a timer that releases an ended thread's lock": (
        "unknown",
        "lock = threading.Lock()\nstart(lock.acquire)\nwhile not lock.locked():\n    time.sleep(0.01)\n"
        "threading.Timer(600, lock.release).start()\nlock.acquire()",
    ),
    "a timer that breaks a cycle": ("unknown", CYCLE.format("threading.Timer(600, a.release).start()")),
    "a thread that breaks a cycle": ("unknown", CYCLE.format("start(every_now_and_then, lambda: a.release())")),
    "an ExitStack that breaks a cycle": (
        "unknown",
        CYCLE.format("stack = contextlib.ExitStack()\nstack.push(a)\nstart(every_now_and_then, stack.close)"),
    ),
    "a thread that only uses a lock of a cycle": (
        "lock_cycle",
        CYCLE.format("start(every_now_and_then, lambda: (a.acquire(), a.release()))"),
    ),
    "a timer of the loop": (
        "unknown",
        "async def main():\n    ready = asyncio.Event()\n    asyncio.get_running_loop().call_later(600, ready.set)\n"
        "    await ready.wait()\nasyncio.run(main())",
    ),
}


def test_only_a_wait_that_no_running_code_leads_to_gets_a_cause(side_by_side):
    def check(project, name):
        cause, source = CASES[name]
        done = project.run_source(BESIDE_A_LOGGER + source, "--timeout", "2")
        assert (done.outcome, done.cause) == ("timed_out", cause)

    side_by_side(check, list(CASES))


@pytest.mark.parametrize(
    "crowd",
    [
        "for _ in range(600):\n    threading.Thread(target=never.wait, daemon=True).start()\nnever.wait()",
        "async def main():\n    never = asyncio.Event()\n"
        "    await asyncio.gather(*(never.wait() for _ in range(3000)))\nasyncio.run(main())",
    ],
    ids=["threads", "tasks"],
)
def test_a_crowd_gets_its_cause(project, crowd):
    done = project.run_source(f"import asyncio, threading\nnever = threading.Event()\n{crowd}")
    assert (done.outcome, done.cause) == ("hung", "never_signalled")


def test_the_tasks_of_a_subclass_of_asyncios_loop_are_read(project):
    done = project.run_source(
        "import asyncio\nclass Loop(asyncio.SelectorEventLoop):\n    pass\n"
        "async def main():\n    lock = asyncio.Lock()\n    async with lock, lock:\n        pass\n"
        "Loop().run_until_complete(main())"
    )
    assert (done.outcome, done.cause) == ("hung", "self_wait")
