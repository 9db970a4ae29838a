"""What an operation touches, in numbers that are the same in every process, and what a story calls it."""

from __future__ import annotations

import os
import stat
from binascii import crc32
from os import fsdecode, get_blocking
from os.path import normpath

from ....originals import Real
from ....recording import journal
from ...core.actors import Inputs
from ...core.interfaces import Meeting
from ...core.operations import PIPE, SOCKET, WHOLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ...core.operations import Touch

# Tools read sources and the system's files at moments that differ between a search and its replay.
_NOT_THE_PROGRAMS = ("/proc/", "/sys/", "/usr/lib/", "/usr/share/", "/dev/fd", "/dev/urandom", "/dev/tty")
_TEMPORARY = ("/tmp/", "/var/tmp/", "/dev/shm/", os.path.join(os.environ.get("TMPDIR") or "/tmp", ""))
_SOURCES = (".py", ".pyc")
SOCKETS = "socket:"  # The two ends of a connection have nothing in common that is cheap to find, so all are one thing.
CHILDREN = "children"

outputs: set[str] = set()  # the pipes by which the harness reads the target's output


def _number(name: str) -> int:
    return -1 - crc32(name.encode("utf-8", "surrogatepass"))


def touch(name: str, *, writes: bool) -> Touch:
    return _number(name), WHOLE, writes


def _entry(path: str, *, writes: bool) -> Touch:
    folder, _, name = path.rpartition("/")
    return _number(folder), name, writes


def link_of(descriptor: int) -> str:
    """The path of a file, or the kernel's name for a pipe or a socket. It is empty for what no process shares."""
    try:
        link = Real.readlink(f"/proc/self/fd/{descriptor}")
    except OSError:
        return ""
    if link.startswith(SOCKETS):
        return SOCKETS
    return link[: -len(" (deleted)")] if link.endswith(" (deleted)") else link


def absolute(path: Any, folder: int | None = None) -> str:
    """Empty if the real function should judge the argument."""
    if isinstance(path, int):
        return link_of(path)
    try:
        name = fsdecode(path)
        if not name.startswith("/"):
            name = f"{Real.getcwd() if folder is None else link_of(folder)}/{name}"
    except Exception:  # A path may be an object of the program's.
        return ""
    return normpath(name)


def exists(path: str) -> bool:
    try:
        Real.lstat(path)
    except (OSError, ValueError):
        return False
    return True


def is_the_programs(path: str, *, writes: bool) -> bool:
    """The run's own folder also holds pytest's temporary ones, further down."""
    if not path.startswith("/") or path == os.devnull or path.rpartition("/")[0] == journal.folder:
        return False
    return writes or not (path.startswith(_NOT_THE_PROGRAMS) or path.endswith(_SOURCES))


def label(path: str) -> str:
    """Temporary folders have long names that say nothing, and differ from run to run."""
    here = absolute(".") + "/"
    if path.startswith(here) and here not in _TEMPORARY:
        return path[len(here) :]
    return path.rpartition("/")[2] if path.startswith(_TEMPORARY) else path


def at_paths(verb: str, *paths: str, writes: bool, lists: bool = False) -> Meeting | None:
    """To work on a path is also to look for its folder. The story names the last one."""
    if not is_the_programs(paths[-1], writes=writes):
        return None
    touches = [_entry(path, writes=writes) for path in reversed(paths)]
    touches += [_entry(path.rpartition("/")[0], writes=False) for path in paths]
    if lists:
        touches.append(touch(paths[-1], writes=False))
    return Meeting(verb, label(paths[-1]), tuple(touches))


def at_a_descriptor(verb: str, link: str, *, writes: bool) -> Meeting | None:
    """To read from a pipe or a socket is to change it."""
    if link == SOCKETS or (link.startswith("pipe:") and link not in outputs):
        return Meeting(verb, SOCKET if link == SOCKETS else PIPE, (touch(link, writes=True),))
    if not is_the_programs(link, writes=writes):
        return None
    return Meeting(verb, label(link), (_entry(link, writes=writes),))


def may_block(descriptor: int, link: str) -> bool:
    if link.startswith("/"):
        return stat.S_ISFIFO(Real.fstat(descriptor).st_mode) and get_blocking(descriptor)
    return get_blocking(descriptor)


def awaited(inputs: Inputs) -> list[Touch]:
    meetings = [at_a_descriptor("", link_of(number), writes=True) for number in inputs.descriptors()]
    return [*inputs.touches, *(one for meeting in meetings if meeting for one in meeting.touches)]
