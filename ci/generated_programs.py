"""Run seeded programs that are correct by construction. Any outcome but `passed` is the harness's fault.

A program is a tree of steps. Each waits, with no timeout, for something that a step below it is sure to do, and each
leaf is a real pause. So the whole tree often sleeps, with a single timer somewhere that will wake it.
"""

from __future__ import annotations

import argparse
import json
import random
import subprocess
import sys
import tempfile
import textwrap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

_IMPORTS = (
    "import asyncio, concurrent.futures, ctypes, fcntl, multiprocessing, os, queue, select, signal, socket, struct\n"
    "import subprocess, tempfile, threading, time\n"
)


@dataclass(frozen=True)
class Step:
    """`INNER` stands for a call of a step below it, and `PAUSE` for a number of seconds."""

    source: str
    main_only: bool = False  # it forks or handles a signal, which is safe only in a process's one thread
    inner_is_main: bool | None = False  # None: INNER runs on the step's own thread


def _threaded(setup: str, signal: str, wait: str) -> Step:
    lines = [setup, f"thread = threading.Thread(target=lambda: (INNER, {signal}))", "thread.start()", wait]
    return Step("\n".join([*lines, "thread.join()"]))


def _forked(setup: str, signal: str, wait: str) -> Step:
    child = f"pid = os.fork()\nif pid == 0:\n    INNER\n    {signal}\n    os._exit(0)"
    return Step(f"{setup}\n{child}\n{wait}\nassert os.waitpid(pid, 0)[1] == 0", main_only=True, inner_is_main=True)


_PIPE = ("r, w = os.pipe()", "os.write(w, b'x')")
_CLOSE = "\nos.close(r)\nos.close(w)"
_CHANNELS = [
    (*_PIPE, "os.read(r, 1)" + _CLOSE),
    (*_PIPE, "select.select([r], [], [])" + _CLOSE),
    (*_PIPE, "with select.epoll() as poller:\n    poller.register(r, select.EPOLLIN)\n    poller.poll()" + _CLOSE),
    ("r, w = os.pipe()", "open(r, 'rb').read(200_000)", "assert os.write(w, bytes(200_000)) == 200_000\nos.close(w)"),
    ("a, b = socket.socketpair()", "b.send(b'x')", "a.recv(1)"),
    ("slot = multiprocessing.get_context('fork').Semaphore(0)", "slot.release()", "slot.acquire()"),
    (
        "file = tempfile.TemporaryFile()\nfcntl.flock(file, fcntl.LOCK_EX)",
        "fcntl.flock(file, fcntl.LOCK_UN)",
        "with open(f'/proc/self/fd/{file.fileno()}') as again:\n    fcntl.flock(again, fcntl.LOCK_EX)",
    ),
]
_BRANCHES = [
    *(_threaded(*channel) for channel in _CHANNELS),
    *(_forked(*channel) for channel in _CHANNELS),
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
_LEAVES = [
    Step("time.sleep(PAUSE)"),
    Step("threading.Event().wait(PAUSE)"),
    Step("select.select([], [], [], PAUSE)"),
    Step("asyncio.run(asyncio.sleep(PAUSE))"),
    Step("subprocess.run(['sleep', 'PAUSE'], check=True)"),
    Step("timer = threading.Timer(PAUSE, int)\ntimer.start()\ntimer.join()"),
    Step(
        "a, b = socket.socketpair()\n"
        "a.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, struct.pack('ll', 0, int(PAUSE * 1e6)))\n"
        "try:\n    a.recv(1)\nexcept BlockingIOError:\n    pass"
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


def generate(seed: int) -> str:
    chance, functions = random.Random(seed), list[str]()

    def define(depth: int, is_main: bool) -> str:
        allowed = [step for step in (_BRANCHES if depth else _LEAVES) if is_main or not step.main_only]
        # Forks and alarms are possible in few places, and are what a proof most easily gets wrong.
        (step,) = chance.choices(allowed, [4 if step.main_only else 1 for step in allowed])
        body = step.source.replace("PAUSE", f"{chance.uniform(0.04, 0.15):.3f}")
        if depth:
            body = body.replace(
                "INNER", define(depth - 1, is_main if step.inner_is_main is None else step.inner_is_main)
            )
        name = f"step_{len(functions)}()"
        functions.append(f"def {name}:\n{textwrap.indent(body, '    ')}\n")
        return name

    calls = [define(chance.randint(0, 4), is_main=True) for _ in range(chance.randint(1, 3))]
    return "\n".join([_IMPORTS, *functions, *calls, ""])


def _complaint(seed: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        program, report = Path(folder, f"generated_{seed}.py"), Path(folder, "report.json")
        program.write_text(generate(seed))
        argv = [sys.executable, "-m", "harness", "run", "--timeout", "60", "--json", str(report), str(program)]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if report.exists() and json.loads(report.read_bytes())["results"][0]["outcome"] == "passed":
            return ""
        return f"{program.read_text()}\n{done.stdout}{done.stderr}\nRun again with --seed {seed} --count 1\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0, help="of the first program; the others count up from it")
    parser.add_argument("-n", type=int, default=2, dest="workers")
    options = parser.parse_args()
    with ThreadPoolExecutor(options.workers) as pool:
        complaints = list(filter(None, pool.map(_complaint, range(options.seed, options.seed + options.count))))
    print(*complaints, f"{options.count - len(complaints)} of {options.count} generated programs passed", sep="\n")
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
