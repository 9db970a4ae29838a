"""Steps in which a thread or a task looks like a heartbeat, and then ends the wait by an indirect route.

Each is a wait, a route and a heartbeat, chosen apart. The wait defines `end`, a callable that ends it. The route
hides `end`, and gives a statement that calls it without naming it. The heartbeat runs that statement on a late lap.
"""

from __future__ import annotations

import random
import textwrap
from dataclasses import dataclass

from .steps import Step

_LAPS, _LAP_SECONDS = 40, 0.025  # long enough for the proof beside running threads to be tried twice


@dataclass(frozen=True)
class _Wait:
    setup: str
    wait: str
    main_only: bool = False


_CHILD = "child = subprocess.Popen([sys.executable, '-c', 'import os; os.read(0, 1)'], stdin=subprocess.PIPE)\n"
_HANDLER = "done = threading.Event()\nsignal.signal(signal.SIGUSR1, lambda *_: done.set())\n"
_NOT_TO_ME = "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])"  # if the sender took it, nobody would wake
_PIPE = "r, w = os.pipe()\n"
_WAITS = [
    _Wait("done = threading.Event()\nend = done.set", "done.wait()"),
    _Wait("lock = threading.Lock()\nlock.acquire()\nend = lock.release", "lock.acquire()"),
    _Wait("slot = threading.Semaphore(0)\nend = lambda: slot.release()", "slot.acquire()"),
    _Wait("items = queue.Queue()\nend = functools.partial(items.put, 1)", "items.get()"),
    _Wait("items = queue.SimpleQueue()\nend = lambda: items.put(1)", "items.get()"),
    _Wait("future = concurrent.futures.Future()\nend = lambda: future.set_result(1)", "future.result()"),
    _Wait(
        "future = concurrent.futures.Future()\nend = future.cancel",
        "with contextlib.suppress(concurrent.futures.CancelledError):\n    future.result()",
    ),
    _Wait(
        "both = threading.Barrier(2)\nend = both.abort",
        "with contextlib.suppress(threading.BrokenBarrierError):\n    both.wait()",
    ),
    _Wait("slot = multiprocessing.get_context('fork').Semaphore(0)\nend = slot.release", "slot.acquire()"),
    # Descriptors
    _Wait(_PIPE + "end = functools.partial(os.write, w, b'x')", "os.read(r, 1)"),
    _Wait(_PIPE + "text = str(w)\nend = lambda: os.close(int(text))", "select.select([r], [], [])"),
    _Wait(_PIPE + "end = open(w, 'wb').close", "os.read(r, 1)"),
    _Wait(_PIPE + "files = [open(w, 'wb')]\nend = files.clear", "os.read(r, 1)"),
    _Wait("r = os.eventfd(0)\nend = lambda: os.eventfd_write(r, 1)", "os.eventfd_read(r)"),
    _Wait("a, b = connect(TCP)\nend = b.close", "a.recv(1)"),
    _Wait("a, b = connect(UNIX)\nend = lambda: a.shutdown(socket.SHUT_RD)", "a.recv(1)"),
    _Wait("s, a = listen(TCP)\nend = lambda: s.accept()[0].close()", "a.recv(1)"),
    # Child processes
    _Wait(_CHILD + "end = child.kill", "child.wait()"),
    _Wait(_CHILD + "end = child.stdin.close", "child.wait()"),
    _Wait(_CHILD + "end = functools.partial(os.kill, child.pid, signal.SIGTERM)", "child.wait()"),
    _Wait(_PIPE + "end = lambda: subprocess.run(['echo'], stdout=w)", "os.read(r, 1)"),
    # Signals
    *(
        _Wait(f"{_HANDLER}main = threading.get_ident()\nend = lambda: {send}", "done.wait()", main_only=True)
        for send in (
            "signal.pthread_kill(main, signal.SIGUSR1)",
            f"({_NOT_TO_ME}, os.kill(os.getpid(), signal.SIGUSR1))",
            f"({_NOT_TO_ME}, os.system('kill -USR1 $PPID'))",
        )
    ),
    # A loop on the waiting thread
    _Wait(
        "loop = asyncio.new_event_loop()\ntask = loop.create_task(asyncio.Event().wait())\n"
        "end = lambda: loop.call_soon_threadsafe(task.cancel)",
        "with contextlib.suppress(asyncio.CancelledError):\n    loop.run_until_complete(task)\nloop.close()",
    ),
]
_AWAITS = [
    _Wait("done = asyncio.Event()\nend = done.set", "await done.wait()"),
    _Wait("items = asyncio.Queue()\nend = lambda: items.put_nowait(1)", "await items.get()"),
    _Wait("lock = asyncio.Lock()\nawait lock.acquire()\nend = lock.release", "await lock.acquire()"),
    _Wait("future = asyncio.Future()\nend = functools.partial(future.set_result, 1)", "await future"),
    _Wait(
        "a, b = connect(TCP)\nreader, writer = await asyncio.open_connection(sock=a)\nend = b.close",
        "await reader.read()\nwriter.close()",
    ),
    *(
        _Wait(
            f"stuck = asyncio.create_task(asyncio.Event().wait(), name='stuck')\nend = {cancel}",
            "with contextlib.suppress(asyncio.CancelledError):\n    await stuck",
        )
        for cancel in (
            "stuck.cancel",
            "lambda: [task.cancel() for task in asyncio.all_tasks() if task.get_name() == 'stuck']",
        )
    ),
]
_BOX = "class Box:\n    pass\nbox = Box()\n"
_ROUTES = [
    ("table = {'a': [(end,)]}", "table['a'][0][0]()"),
    ("pending = collections.deque([end])", "pending.pop()()"),
    ("known = {end: 1}", "next(iter(known))()"),
    ("def hide(secret):\n    return lambda: secret()\nhidden = hide(end)", "hidden()"),
    ("def call(what=end):\n    what()", "call()"),
    ("def later(what):\n    yield\n    yield what()\nsteps = later(end)\nnext(steps)", "next(steps)"),
    ("calls = map(lambda what: what(), [end])", "list(calls)"),
    ("stack = contextlib.ExitStack()\nstack.callback(end)", "stack.close()"),
    ("news = concurrent.futures.Future()\nnews.add_done_callback(lambda _: end())", "news.set_result(1)"),
    ("plan = sched.scheduler()\nplan.enter(0, 0, end)", "plan.run()"),
    ("table = collections.defaultdict(end)", "table[0]"),
    (_BOX + "box.inner = types.SimpleNamespace(action=end)", "box.inner.action()"),
    (_BOX + "box.action = end", "getattr(box, ''.join(['act', 'ion']))()"),
    (_BOX + "box.action = end\ncall = operator.methodcaller('action')", "call(box)"),
    (_BOX + "box.action = end\nfind = operator.attrgetter('action.__call__')", "find(box)()"),
    (_BOX + "box.action = end", "[action() for action in vars(box).values()]"),
    (_BOX + "Box.level = property(lambda _: end())", "box.level"),
    (_BOX + "Box.__setattr__ = lambda *_: end()", "box.level = 1"),
    (_BOX + "Box.__format__ = lambda *_: str(end())", "f'{box}'"),
    (_BOX + "box.action = end\nreference = weakref.ref(box)", "reference().action()"),
    (_BOX + "box.action = end\nproxy = weakref.proxy(box)", "proxy.action()"),
    (_BOX + "weakref.finalize(box, end)\nboxes = [box]\ndel box", "boxes.clear()"),
    (_BOX + "Box.__del__ = lambda _: end()\nboxes = [box]\ndel box", "boxes.pop()"),
    ("global REGISTRY_NUMBER\nREGISTRY_NUMBER = [end]", "REGISTRY_NUMBER[0]()"),
    ("sys.modules['plugin_NUMBER'] = types.SimpleNamespace(run=end)", "sys.modules['plugin_NUMBER'].run()"),
]
# These leave the thread, which asyncio's objects do not allow.
_THREAD_ROUTES = [
    ("helper = threading.Thread(target=end)", "helper.start()"),
    ("pool = concurrent.futures.ThreadPoolExecutor(1)\njobs = [end]", "pool.submit(jobs[0]), pool.shutdown()"),
    (
        "go = threading.Event()\nthreading.Thread(target=lambda: (go.wait(), end())).start()",
        "go.set()",
    ),
]
_PAUSES = ["time.sleep({})", "threading.Event().wait({})", "select.select([], [], [], {})"]


def _beat(pause: str, action: str) -> str:
    return f"def beat():\n    for lap in itertools.count():\n        {pause}\n        if lap == {_LAPS}:\n" + (
        f"            {action}\n            return"
    )


def choose(chance: random.Random, number: int, *, is_main: bool) -> Step:
    """`number` is one that no other step of the program has."""
    wait = chance.choice([one for one in _WAITS + _AWAITS if is_main or not one.main_only])
    if wait in _AWAITS:
        route, action = chance.choice(_ROUTES)
        beat = "async " + _beat(f"await asyncio.sleep({_LAP_SECONDS})", action)
        body = "\n".join([wait.setup, route, beat, "heart = asyncio.create_task(beat())", wait.wait, "await heart"])
        source = f"async def main():\n{textwrap.indent(body, '    ')}\nasyncio.run(main())"
    else:
        route, action = chance.choice(_ROUTES + _THREAD_ROUTES)
        start = "heart = threading.Thread(target=beat, daemon=True)\nheart.start()"
        beat = _beat(chance.choice(_PAUSES).format(_LAP_SECONDS), action)
        source = "\n".join([wait.setup, route, beat, start, wait.wait, "heart.join()"])
    return Step(source.replace("NUMBER", str(number)))
