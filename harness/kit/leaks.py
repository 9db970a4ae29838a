"""Check that a block leaves no thread or process behind."""

from __future__ import annotations

import gc
import os
import sys
import threading
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterable, Iterator

_SETTLE_SECONDS, _PAUSE_SECONDS = 2.0, 0.01
_STILL_LOOKS = 10  # of leftovers that have not run at all; then they are not about to end


class LeakError(AssertionError):
    harness_outcome = "leaked"


class no_leaks:
    """End the run as `leaked` if threads or processes that the block started are still there after it."""

    def __enter__(self) -> None:
        self._threads = set(threading.enumerate())
        self._processes = _with_descendants([os.getpid(), *_orphans()])

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if kind is not None:
            return
        gc.collect()  # finalizers stop workers
        last_activity, still = None, 0
        for _ in looks(_SETTLE_SECONDS):
            threads = self._new_threads()
            children = sorted(_with_descendants(_own_processes() - self._processes))
            if not threads and not children:
                return
            activity = [_activity(task) for task in [getattr(t, "native_id", None) for t in threads] + children]
            still = still + 1 if activity == last_activity and all(activity) else 0
            last_activity = activity
            if still >= _STILL_LOOKS:
                break
        left = [f"thread {thread.name}{_start_of(thread)}" for thread in threads]
        left += [f"process {pid} ({_command(pid)})" for pid in children]
        raise LeakError("the block left " + ", ".join(left))

    def _new_threads(self) -> list[threading.Thread]:
        """A dummy stands for a native thread, and stays after that has ended."""
        new = [thread for thread in threading.enumerate() if thread not in self._threads]
        return [thread for thread in new if type(thread).__name__ != "_DummyThread"]


def looks(seconds: float) -> Iterator[int]:
    """Pace the looks at what may be on its way out. They are counted too, because a test may have frozen the clock."""
    deadline = time.monotonic() + seconds
    for look in range(round(seconds / _PAUSE_SECONDS) + 2):
        yield look
        if time.monotonic() > deadline:
            return
        time.sleep(_PAUSE_SECONDS)


def _start_of(thread: threading.Thread) -> str:
    """The line that started it, outside the libraries if there is one. Only the harness's agent knows."""
    record = getattr(sys.modules.get("_harness_agent.hooks.threads"), "by_ident", {}).get(thread.ident)
    standard = os.path.dirname(threading.__file__) + os.sep, os.path.dirname(__file__) + os.sep, "<frozen"
    sites = record.started_at if record else []
    own = [site for site in sites if not site[0].startswith(standard) and "-packages" + os.sep not in site[0]]
    for file, line, function in own or [site for site in sites if site[0] != threading.__file__]:
        return f" (started at {file.replace(os.getcwd() + os.sep, '', 1)}:{line} in {function})"
    return ""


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


def _own_processes() -> set[int]:
    """The live ones that this process started: by itself, through a fork server, or through one that has ended."""
    children = _children(os.getpid())
    # multiprocessing starts these once, and keeps them until the interpreter exits.
    fork_server = _server("forkserver", "_forkserver_pid")
    servers = {fork_server, _server("resource_tracker", "_pid"), _server("semaphore_tracker", "_pid")}
    return (children - servers) | (_children(fork_server) if fork_server in children else set()) | _orphans()


def _server(name: str, attribute: str) -> int:
    return getattr(getattr(sys.modules.get(f"multiprocessing.{name}"), f"_{name}", None), attribute, None) or 0


def _orphans() -> set[int]:
    """The harness's keeper adopts them. If it is not this process's parent, there is no telling whose they are."""
    parent = os.getppid()
    grandparent = _read(f"/proc/{parent}/stat").rpartition(") ")[2].split()[1:2]
    return _children(parent) - {os.getpid()} if grandparent == [os.environ.get("HARNESS_SUPERVISOR_PID")] else set()


def _with_descendants(pids: Iterable[int]) -> set[int]:
    return {one for pid in pids for one in (pid, *_with_descendants(_children(pid)))}


def _children(pid: int) -> set[int]:
    if not os.path.isdir("/proc/self/task"):
        rows = [line.split() for line in _ps("-Ao", "pid=,ppid=,stat=")]
        return {int(row[0]) for row in rows if int(row[1]) == pid and row[2][0] != "Z"}
    try:
        tasks = os.listdir(f"/proc/{pid}/task")
    except OSError:  # it has just ended
        return set()
    listed = " ".join(_read(f"/proc/{pid}/task/{task}/children") for task in tasks).split()
    return {int(child) for child in listed if _state(child) not in ("Z", "")}


def _command(pid: int) -> str:
    on_linux = os.path.isdir("/proc/self/task")
    words = _read(f"/proc/{pid}/cmdline").split("\0") if on_linux else _ps("-o", "command=", "-p", str(pid))
    return " ".join(words).strip()[:80]


def _ps(*options: str) -> list[str]:
    """Its lines, but for the one about itself."""
    import subprocess

    with subprocess.Popen(["ps", *options], stdout=subprocess.PIPE, text=True) as ps:
        return [line for line in ps.communicate()[0].splitlines() if line.split()[:1] != [str(ps.pid)]]
