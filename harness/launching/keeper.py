"""A small process between the harness and its target, which ends the target's whole tree.

It has its own session, so Ctrl-C misses it; it adopts orphans, so daemons stay in the tree; and it acts when its
control pipe closes, so even SIGKILL of the harness sets it off. It runs as a script, under `python -I -S`.

It reads one marshalled (argv, environment) from the control pipe, and reports in lines:
`started PID OWN_PID`, `failed ERRNO`, `exited STATUS` and `empty`.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import marshal
import os
import select
import sys
import time

_PR_SET_CHILD_SUBREAPER, _PR_SET_PTRACER = 36, 0x59616D61
_RLIMIT_LOCKS = 10
_TRACKER_SECONDS = 3.0


def prctl(option: int, value: int) -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(option, ctypes.c_ulong(value), 0, 0, 0)


def _start(argv: list[bytes], environment: dict[bytes, bytes], report: int, harness: int) -> int:
    pid = os.fork()
    if pid == 0:
        try:
            os.setsid()
            prctl(_PR_SET_PTRACER, harness)
            for number in (_signal.SIGPIPE, _signal.SIGXFSZ, _signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):
                _signal.signal(number, _signal.SIG_DFL)
            os.execve(argv[0], argv, environment)
        except OSError as error:
            _tell(report, f"failed {error.errno}")
        finally:
            os._exit(127)
    return pid


def _tell(report: int, line: str) -> None:
    try:
        os.write(report, line.encode() + b"\n")
    except BrokenPipeError:  # the harness is dead, and the control pipe will say so
        pass


def _read(descriptor: int, size: int) -> bytes:
    """Unbuffered, so that a dismissal right behind the request stays in the pipe."""
    data = b""
    while len(data) < size:
        if not (more := os.read(descriptor, size - len(data))):
            raise EOFError
        data += more
    return data


def _reap(target: int = 0, report: int = -1) -> bool:
    """Collect the children that have ended, and return whether any is left."""
    try:
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return True
            if pid == target:
                _tell(report, f"exited {os.waitstatus_to_exitcode(status)}")
    except ChildProcessError:
        return False


def _is_resource_tracker(pid: int) -> bool:
    with open(f"/proc/{pid}/cmdline", "rb") as file:
        command = file.read()
    return any(b"from multiprocessing.%s_tracker import main" % name in command for name in (b"resource", b"semaphore"))


def _end_the_tree(target: int, woken: int) -> None:
    """Kill children until none is left: each kill hands us the next generation.

    Only our own unreaped children are signalled, so a reused process id can never be hit. multiprocessing's tracker
    gets a moment: once the others are dead, it removes their named semaphores and shared memory.
    """
    listing = f"/proc/self/task/{os.getpid()}/children"
    if not os.path.exists(listing):
        try:
            os.killpg(target, _signal.SIGKILL)
        except (ProcessLookupError, PermissionError):
            pass
        return
    deadline = time.monotonic() + _TRACKER_SECONDS
    while _reap():  # unreported: a death by our own signal is no crash
        refused = 0
        with open(listing) as file:
            children = [int(pid) for pid in file.read().split()]
        for pid in children:
            try:
                if time.monotonic() > deadline or not _is_resource_tracker(pid):
                    os.kill(pid, _signal.SIGKILL)
            except OSError:  # it has become another user's
                refused += 1
        if children and refused == len(children) and time.monotonic() > deadline:
            return
        if select.select([woken], [], [], 0.02)[0]:
            os.read(woken, 4096)


def _leave(folder: str, *, dismissed: bool) -> None:
    if not dismissed:  # the harness is dead, so its scratch folder is ours to remove
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _stand_apart() -> None:
    """From a pytest that goes on with its tests. They may wait for any child, and its watcher goes by this limit."""
    if os.fork():
        os._exit(0)
    if sys.platform == "linux":
        import resource

        hard = resource.getrlimit(_RLIMIT_LOCKS)[1]
        resource.setrlimit(_RLIMIT_LOCKS, (hard, hard))


def main() -> None:
    harness = os.getppid()
    if sys.argv[4]:
        _stand_apart()
    control, report, folder = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    os.set_inheritable(control, False)
    os.set_inheritable(report, False)
    prctl(_PR_SET_CHILD_SUBREAPER, 1)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    _signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    for number in (_signal.SIGCHLD, _signal.SIGTERM, _signal.SIGHUP, _signal.SIGINT):
        _signal.signal(number, lambda *_: None)
    try:
        argv, environment = marshal.loads(_read(control, int.from_bytes(_read(control, 4), "little")))
    except EOFError:
        _leave(folder, dismissed=False)
    target = _start(argv, environment, report, harness)
    _tell(report, f"started {target} {os.getpid()}")
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(nowhere, descriptor)

    while control not in select.select([control, woken], [], [])[0]:
        if set(os.read(woken, 4096)) - {_signal.SIGCHLD}:
            break
        if not _reap(target, report):
            _tell(report, "empty")
    _end_the_tree(target, woken)
    os.close(report)
    # Our parent's id would not tell: a dying process closes its pipes before it gives up its children.
    _leave(folder, dismissed=bool(os.read(control, 1)))


if __name__ == "__main__":
    main()
