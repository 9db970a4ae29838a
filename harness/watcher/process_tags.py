"""Tag the processes that pytest starts, so that they are found even as orphans, each with its owner.

The tag is the soft limit on file locks, which Linux has not enforced since 2.4. It survives fork, exec, setsid and
an emptied environment. Adopting orphans would find them too, but tests would then meet zombies that nobody reaps.
"""

from __future__ import annotations

import os
import re
import sys
from resource import RLIM_INFINITY, getrlimit, setrlimit

_RLIMIT_LOCKS = 10
_OWNER_BITS = 32
_IN_LIMITS = re.compile(rb"Max file locks +(\d+)")


def new_tree_id() -> int:
    """A number for one pytest process and its descendants, or 0 where they cannot be tagged."""
    if sys.platform != "linux" or getrlimit(_RLIMIT_LOCKS)[1] != RLIM_INFINITY:
        return 0
    return 1 << 29 | int.from_bytes(os.urandom(4), "little") >> 3


def current() -> int:
    return getrlimit(_RLIMIT_LOCKS)[0]


def restore(tag: int) -> None:
    try:
        setrlimit(_RLIMIT_LOCKS, (tag, RLIM_INFINITY))
    except (ValueError, OSError):  # a test has lowered the hard limit
        pass


def stamp(tree_id: int, owner: int) -> None:
    restore(tree_id << _OWNER_BITS | owner)


def tagged(tree_id: int) -> dict[int, int]:
    """The owner of each tagged process, by pid."""
    found = {pid: _of(pid) for pid in map(int, filter(str.isdigit, os.listdir("/proc")))}
    return {pid: tag % (1 << _OWNER_BITS) for pid, tag in found.items() if tag >> _OWNER_BITS == tree_id}


def _of(pid: int) -> int:
    from resource import prlimit

    try:
        try:
            return prlimit(pid, _RLIMIT_LOCKS)[0]
        except PermissionError:  # another user's, perhaps by way of sudo
            with open(f"/proc/{pid}/limits", "rb") as file:
                found = _IN_LIMITS.search(file.read())
            return int(found[1]) if found else RLIM_INFINITY
    except OSError:
        return RLIM_INFINITY
