"""The steps of which a program is made: branches wait for a step below them, and leaves for the clock."""

from __future__ import annotations

from dataclasses import dataclass

PRELUDE = """\
import asyncio, collections, concurrent.futures, contextlib, ctypes, fcntl, functools, itertools, multiprocessing
import operator, os, queue, sched, select, signal, socket, struct, subprocess, sys, tempfile, threading, time, types
import weakref

def after(step, thing, method, *arguments):
    step()
    getattr(thing, method)(*arguments)

def listen(family):
    listener = socket.socket(family)
    listener.bind("" if family == socket.AF_UNIX else ("::1" if family == socket.AF_INET6 else "127.0.0.1", 0))
    listener.listen()
    client = socket.socket(family)
    client.connect(listener.getsockname())
    return listener, client

def connect(family):
    listener, client = listen(family)
    with listener:
        return client, listener.accept()[0]

try:
    socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    UNIX, TCP, TCP6 = socket.AF_UNIX, socket.AF_INET, socket.AF_INET6
except OSError:
    UNIX, TCP, TCP6 = socket.AF_UNIX, socket.AF_INET, socket.AF_INET
"""


@dataclass(frozen=True)
class Step:
    """`INNER` stands for a call of a step below it, `BELOW` for that function, and `PAUSE` for a number of seconds."""

    source: str
    main_only: bool = False  # it forks or handles a signal, which is safe only in a process's one thread
    inner_is_main: bool | None = False  # None: INNER runs on the step's own thread
    top_only: bool = False  # a forked child cannot use its parent's fork server


def _threaded(setup: str, signal: str, wait: str) -> Step:
    lines = [setup, f"thread = threading.Thread(target=lambda: (INNER, {signal}))", "thread.start()", wait]
    return Step("\n".join([*lines, "thread.join()"]))


def _forked(setup: str, signal: str, wait: str) -> Step:
    child = f"pid = os.fork()\nif pid == 0:\n    INNER\n    {signal}\n    os._exit(0)"
    return Step(f"{setup}\n{child}\n{wait}\nassert os.waitpid(pid, 0)[1] == 0", main_only=True, inner_is_main=True)


def _started(method: str, setup: str, signal: str, wait: str) -> Step:
    child = f"child = context.Process(target=after, args=(BELOW, {signal}))\nchild.start()"
    lines = [f"context = multiprocessing.get_context('{method}')", setup, child, wait, "child.join()"]
    return Step("\n".join([*lines, "assert child.exitcode == 0"]), main_only=True, inner_is_main=True, top_only=True)


_SHARED = [
    ("slot = context.Semaphore(0)", "slot, 'release'", "slot.acquire()"),
    ("done = context.Event()", "done, 'set'", "done.wait()"),
    ("items = context.Queue()", "items, 'put', 1", "items.get()"),
    ("a, b = context.Pipe()", "b, 'send', 1", "a.recv()"),
    ("manager = context.Manager()\nitems = manager.Queue()", "items, 'put', 1", "items.get()"),
]
_FAMILIES = ("UNIX", "TCP", "TCP6")
_POLL = "with select.epoll() as poller:\n    poller.register(r, select.EPOLLIN)\n    poller.poll()"
_EVENTFD = ("r = os.eventfd(0)", "os.eventfd_write(r, 1)")
_FLOOD = 8_000_000  # more than the buffers of a connection hold
_PIPE = ("r, w = os.pipe()", "os.write(w, b'x')")
_CLOSE = "\nos.close(r)\nos.close(w)"
_CHANNELS = [
    (*_PIPE, "os.read(r, 1)" + _CLOSE),
    (*_PIPE, "select.select([r], [], [])" + _CLOSE),
    (*_PIPE, _POLL + _CLOSE),
    *((*_EVENTFD, f"{wait}\nos.close(r)") for wait in ("os.eventfd_read(r)", _POLL)),
    *((f"a, b = connect({family})", "b.send(b'x')", "a.recv(1)") for family in _FAMILIES),
    *((f"s, a = listen({family})", "s.accept()[0].send(b'x')", "a.recv(1)") for family in _FAMILIES[:2]),
    (
        "r, b = connect(TCP)\nr.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)",
        "b.shutdown(socket.SHUT_WR)",
        _POLL,
    ),
    ("a, b = connect(TCP)", f"b.makefile('rb').read({_FLOOD})", f"a.sendall(bytes({_FLOOD}))"),
    ("r, w = os.pipe()", "open(r, 'rb').read(200_000)", "assert os.write(w, bytes(200_000)) == 200_000\nos.close(w)"),
    ("a, b = socket.socketpair()", "b.send(b'x')", "a.recv(1)"),
    ("slot = multiprocessing.get_context('fork').Semaphore(0)", "slot.release()", "slot.acquire()"),
    (
        "file = tempfile.TemporaryFile()\nfcntl.flock(file, fcntl.LOCK_EX)",
        "fcntl.flock(file, fcntl.LOCK_UN)",
        "with open(f'/proc/self/fd/{file.fileno()}') as again:\n    fcntl.flock(again, fcntl.LOCK_EX)",
    ),
]
BRANCHES = [
    *(_threaded(*channel) for channel in _CHANNELS),
    *(_forked(*channel) for channel in _CHANNELS),
    *(_started(method, *shared) for method in ("spawn", "forkserver") for shared in _SHARED),
    _threaded("done = threading.Event()", "done.set()", "done.wait()"),
    _threaded("lock = threading.Lock()\nlock.acquire()", "lock.release()", "lock.acquire()"),
    _threaded("items = queue.Queue()", "items.put(1)", "items.get()"),
    _threaded("items = queue.SimpleQueue()", "items.put(1)", "items.get()"),
    _threaded("both = threading.Barrier(2)", "both.wait()", "both.wait()"),
    Step("with concurrent.futures.ThreadPoolExecutor(2) as pool:\n    pool.submit(lambda: INNER).result()"),
    Step("async def main():\n    await asyncio.to_thread(lambda: INNER)\nasyncio.run(main())"),
    Step(
        "lock = threading.RLock()\ndef take():\n    with lock:\n        INNER\n"
        "threads = [threading.Thread(target=take) for _ in range(2)]\n"
        "for thread in threads:\n    thread.start()\nfor thread in threads:\n    thread.join()"
    ),
    Step("with threading.Lock():\n    INNER", inner_is_main=None),
]
_HANDLER = "r, w = os.pipe()\nsignal.signal(signal.SIGALRM, lambda *_: os.write(w, b'x'))\n"
LEAVES = [
    Step("time.sleep(PAUSE)"),
    Step("threading.Event().wait(PAUSE)"),
    Step("select.select([], [], [], PAUSE)"),
    Step("asyncio.run(asyncio.sleep(PAUSE))"),
    Step("subprocess.run(['sleep', 'PAUSE'], check=True)"),
    Step("timer = threading.Timer(PAUSE, int)\ntimer.start()\ntimer.join()"),
    *(
        Step(
            f"a, b = {pair}\n"
            "a.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack('ll', 0, int(PAUSE * 1e6)))\n"
            "with contextlib.suppress(BlockingIOError):\n    a.recv(1)"
        )
        for pair in ("socket.socketpair()", "connect(TCP)")
    ),
    # Only the kernel has something left to do in these.
    Step("a, b = connect(TCP)\nb.send(b'x', socket.MSG_MORE)\na.recv(1)"),
    Step(
        "a, b = connect(TCP)\nb.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)\nb.send(b'x')\n"
        "select.select([a], [], [])"
    ),
    Step(
        "a, b = connect(TCP)\na.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, 700)\n"
        f"with contextlib.suppress(TimeoutError):\n    a.sendall(bytes({10 * _FLOOD}))"
    ),
    # These repeat, because one that comes just before the wait begins does not end it.
    *(
        Step(
            f"{_HANDLER}{arm}\nos.read(r, 1)\nsignal.setitimer(signal.ITIMER_REAL, 0)",
            main_only=True,
        )
        for arm in (
            "signal.setitimer(signal.ITIMER_REAL, PAUSE, PAUSE)",
            "ctypes.CDLL(None).ualarm(int(PAUSE * 1e6), int(PAUSE * 1e6))",
        )
    ),
    Step(
        "pid = os.fork()\nif pid == 0:\n    signal.signal(signal.SIGALRM, signal.SIG_DFL)\n"
        "    ctypes.CDLL(None).ualarm(int(PAUSE * 1e6), 0)\n    threading.Event().wait()\n"
        "assert os.waitpid(pid, 0)[1] == signal.SIGALRM",
        main_only=True,
    ),
]
