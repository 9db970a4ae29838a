"""Reading and writing through descriptors, and waiting for them. A buffered write counts when it is flushed."""

from __future__ import annotations

import _socket
import io
import os
import select
from select import PIPE_BUF, POLLIN, POLLOUT, poll

from ....originals import Real
from ...core.interfaces import Meeting
from ...core.operations import PIPE, SOCKET
from . import things
from .steps import Condition, Visit, hook_functions, hook_methods

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

    from .steps import Hook

__tracebackhide__ = True

_CHUNK = 1 << 16
_registered: dict[int, set[int]] = {}  # by the id of a poll object: its descriptors


def readiness(descriptor: int, events: int) -> Condition:
    def holds() -> object:
        one = poll()
        one.register(descriptor, events)
        return one.poll(0)

    return Condition(holds, numbers=[descriptor])


def _number(file: Any) -> int:
    """-1 if the real function should judge it."""
    try:
        return file if isinstance(file, int) else int(file.fileno())
    except (AttributeError, OSError, TypeError, ValueError):
        return -1


def _describe(verb: str, descriptor: int, *, writes: bool) -> tuple[Meeting | None, bool]:
    """Also whether the operation may block."""
    link = things.link_of(descriptor)
    meeting = things.at_a_descriptor(verb, link, writes=writes)
    return meeting, meeting is not None and things.may_block(descriptor, link)


def _begin(visit: Visit, verb: str, args: Any, *, writes: bool) -> tuple[int, Meeting | None, bool]:
    descriptor = _number(args[0]) if args else -1
    meeting, may_block = visit.unseen(_describe, verb, descriptor, writes=writes) or (None, False)
    visit.step(meeting)
    return descriptor, meeting, may_block


def _read(visit: Visit, real: Any, *args: Any) -> Any:
    descriptor, meeting, may_block = _begin(visit, "reads", args, writes=False)
    if may_block and not (len(args) > 1 and isinstance(args[1], int) and not args[1]):
        visit.wait_until(readiness(descriptor, POLLIN), None, meeting)
    return visit.finish(meeting, lambda: real(*args))


def _read_all(visit: Visit, real: Any, file: Any) -> Any:
    descriptor, meeting, may_block = _begin(visit, "reads", [file], writes=False)
    pieces: list[bytes] = []
    while may_block and file.readable() and visit.wait_until(readiness(descriptor, POLLIN), None, meeting):
        pieces.append(Real.read(descriptor, _CHUNK))
        if not pieces[-1]:
            visit.has_done(meeting)
            return b"".join(pieces)
        visit.step(meeting)
    rest = visit.finish(meeting, lambda: real(file))
    return b"".join([*pieces, rest]) if pieces else rest


def _read_of_a_file(visit: Visit, real: Any, file: Any, size: Any = -1) -> Any:
    return _read_all(visit, real, file) if size is None or size == -1 else _read(visit, real, file, size)


def _send_at_once(descriptor: int, data: memoryview) -> int:
    socket = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM | _socket.SOCK_NONBLOCK, 0, descriptor)
    try:
        return int(socket.send(data, _socket.MSG_DONTWAIT))
    finally:
        socket.detach()


def write_in_parts(
    visit: Visit, descriptor: int, data: Any, meeting: Meeting | None, write: Callable[[Any], int]
) -> int:
    """Write for as long as there is room, and wait for more, as the kernel does. Return how much has been written."""
    with memoryview(data) as whole, whole.cast("B") as view:
        done = 0
        while done < len(view):
            try:
                done += write(view[done:])
            except BlockingIOError:
                if not visit.wait_until(readiness(descriptor, POLLOUT), visit.seconds_left, meeting):
                    break
        return done


def is_plain_data(data: Any) -> bool:
    return isinstance(data, (bytes, bytearray)) or (
        type(data) is memoryview and data.c_contiguous and bool(data.nbytes)
    )


def _write(visit: Visit, real: Any, *args: Any) -> Any:
    descriptor, meeting, may_block = _begin(visit, "writes", args, writes=True)
    if not (meeting and may_block and len(args) == 2 and is_plain_data(args[1])):
        return visit.finish(meeting, lambda: real(*args))

    def into_a_pipe(data: memoryview) -> int:
        if not readiness(descriptor, POLLOUT).are_ready():
            raise BlockingIOError
        return int(real(args[0], data[:PIPE_BUF]))

    def write_all() -> int:
        write = (
            into_a_pipe
            if things.link_of(descriptor) != things.SOCKETS
            else lambda data: _send_at_once(descriptor, data)
        )
        done, data = write_in_parts(visit, descriptor, args[1], meeting, write), bytes(args[1])
        return done + real(args[0], data[done:]) if done < len(data) else done

    return visit.finish(meeting, write_all)


def _at_a_descriptor(verb: str, *, writes: bool) -> Hook:
    def hook(visit: Visit, real: Any, *args: Any, **kwargs: Any) -> Any:
        return visit.finish(_begin(visit, verb, args, writes=writes)[1], lambda: real(*args, **kwargs))

    return hook


def _close(visit: Visit, real: Any, *args: Any, **kwargs: Any) -> Any:
    """It is no step. If it frees a file's lock, those who wait for that look again before time passes."""
    meeting = args and visit.unseen(lambda: things.at_a_descriptor("", things.link_of(_number(args[0])), writes=True))
    result = real(*args, **kwargs)
    if meeting and meeting.key in (PIPE, SOCKET):
        visit.unseen(visit.company.has_changed, meeting.touches)
    return result


def _awaiting(visit: Visit, numbers: list[int], seconds: float | None, look: Callable[[float | None], Any]) -> Any:
    """`look` is the real call with a time limit. What it gives may be gone at the next call, and so is kept."""
    found: list[Any] = []

    def holds() -> object:
        found[:] = found or [one for one in [look(0)] if any(one)]
        return found

    condition = Condition(holds, numbers=numbers)
    touches = tuple((thing, part, False) for thing, part, _ in visit.unseen(things.awaited, condition) or ())
    key = SOCKET if things.touch(things.SOCKETS, writes=False) in touches else PIPE
    meeting = Meeting("looks at", key, touches) if touches else None
    visit.step(meeting)
    visit.wait_until(condition, seconds, None)
    result = found[0] if found else look(visit.seconds_left)
    visit.has_done(meeting, "finds input in" if any(result) else "finds nothing in")
    return result


def _is_a_time(timeout: Any) -> bool:
    return timeout is None or (isinstance(timeout, (int, float)) and timeout < 1e9)


def _select(visit: Visit, real: Any, *args: Any) -> Any:
    timeout = args[3] if len(args) == 4 else None
    if not (3 <= len(args) <= 4 and _is_a_time(timeout)) or (timeout or 0) < 0:
        return real(*args)
    lists = [list(files) for files in args[:3]]
    real(*lists, 0)  # It raises what is wrong with the arguments.
    numbers = [_number(file) for files in lists for file in files]
    return _awaiting(visit, numbers, timeout, lambda seconds: real(*lists, seconds))


def _poll(visit: Visit, real: Any, self: Any, timeout: Any = None) -> Any:
    if not _is_a_time(timeout):
        return real(self, timeout)
    seconds = None if timeout is None or timeout < 0 else timeout / 1000
    numbers = [number for number in _registered.get(id(self), ()) if things.link_of(number)]
    _registered[id(self)] = set(numbers)
    return _awaiting(visit, numbers, seconds, lambda left: real(self, left and left * 1000))


def _epoll(visit: Visit, real: Any, self: Any, timeout: Any = None, maxevents: Any = -1) -> Any:
    if not _is_a_time(timeout) or self.closed or not things.link_of(self.fileno()):
        return real(self, timeout, maxevents)
    seconds = None if timeout is None or timeout < 0 else timeout
    with Real.FileIO(f"/proc/self/fdinfo/{self.fileno()}") as facts:
        numbers = [int(line.split()[1]) for line in facts.read().splitlines() if line.startswith(b"tfd:")]
    return _awaiting(visit, numbers, seconds, lambda left: real(self, left, maxevents))


def _register(visit: Visit, real: Any, self: Any, *args: Any) -> Any:
    """A poll object does not tell its descriptors, and takes no weak reference. Those of a dead one do no harm."""
    real(self, *args)
    _registered.setdefault(id(self), set()).add(_number(args[0]))


def install() -> None:
    reads, writes = _at_a_descriptor("reads", writes=False), _at_a_descriptor("writes", writes=True)
    functions = {"read": _read, "readv": _read, "readinto": _read, "write": _write, "close": _close}
    hook_functions(os, {**functions, "pread": reads, "pwrite": writes, "writev": writes, "sendfile": writes})
    methods = {"read": _read_of_a_file, "readall": _read_all, "readinto": _read, "write": _write, "close": _close}
    hook_methods(io.FileIO, {**methods, "truncate": _at_a_descriptor("truncates", writes=True)})
    hook_functions(select, {"select": _select})
    hook_methods(type(poll()), {"poll": _poll, "register": _register})
    hook_methods(select.epoll, {"poll": _epoll})
