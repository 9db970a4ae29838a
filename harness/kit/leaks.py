"""Check that a block leaves no thread or process behind."""

from __future__ import annotations

import gc
import os
import threading
import time

_SETTLE_SECONDS = 2.0
_STILL_LOOKS = 10  # of leftovers that have not run at all; then they are not about to end


class LeakError(AssertionError):
    harness_outcome = "leaked"


class no_leaks:
    """End the run as `leaked` if threads or child processes that the block started are still there after it."""

    def __enter__(self) -> None:
        self._threads = set(threading.enumerate())
        self._children = set(_children())

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if kind is not None:
            return
        gc.collect()  # finalizers stop workers
        deadline = time.monotonic() + _SETTLE_SECONDS
        last_activity, still = None, 0
        while True:
            threads = [
                thread
                for thread in threading.enumerate()
                if thread not in self._threads and type(thread).__name__ != "_DummyThread"
            ]
            children = {pid: command for pid, command in _children().items() if pid not in self._children}
            if not threads and not children:
                return
            activity = [_activity(task) for task in [getattr(t, "native_id", None) for t in threads] + list(children)]
            still = still + 1 if activity == last_activity and all(activity) else 0
            if still >= _STILL_LOOKS or time.monotonic() > deadline:
                left = [f"thread {thread.name}" for thread in threads]
                left += [f"process {pid} ({command})" for pid, command in children.items()]
                raise LeakError("the block left " + ", ".join(left))
            last_activity = activity
            time.sleep(0.01)


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:  # it has just ended, or there is no /proc
        return ""


def _state(task: object) -> str:
    return _read(f"/proc/{task}/stat").rpartition(") ")[2][:1]


def _activity(task: int | None) -> str:
    """A sleeping task's run counters; nothing for one that can run, or may still wake by itself soon."""
    asleep = _state(task) == "S" and "nanosleep" not in _read(f"/proc/{task}/wchan")
    return _read(f"/proc/{task}/schedstat") if asleep else ""


def _children() -> dict[int, str]:
    """The live child processes, with their commands."""
    if os.path.isdir("/proc/self/task"):
        pids = " ".join(_read(f"/proc/self/task/{task}/children") for task in os.listdir("/proc/self/task")).split()
        found = {int(pid): _read(f"/proc/{pid}/cmdline") for pid in pids if _state(pid) not in ("Z", "")}
    else:
        import subprocess

        with subprocess.Popen(["ps", "-Ao", "pid=,ppid=,stat=,command="], stdout=subprocess.PIPE, text=True) as ps:
            rows = [line.split(None, 3) for line in ps.communicate()[0].splitlines()]
        found = {int(row[0]): row[-1] for row in rows if int(row[1]) == os.getpid() and row[2][0] != "Z"}
        found.pop(ps.pid, None)
    # multiprocessing starts these two once, and keeps them until the interpreter exits.
    servers = ("multiprocessing.resource_tracker", "multiprocessing.semaphore_tracker", "multiprocessing.forkserver")
    return {
        pid: command.replace("\0", " ").strip()[:80]
        for pid, command in found.items()
        if not any(server in command for server in servers)
    }
