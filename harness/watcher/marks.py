"""Mark the processes that pytest starts, so that they are found even as orphans, each with its owner.

The mark is the soft limit on file locks, which Linux has not enforced since 2.4. It survives fork, exec, setsid and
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


def new_family() -> int:
    """A number for one pytest process and its descendants, or 0 where they cannot be marked."""
    if sys.platform != "linux" or getrlimit(_RLIMIT_LOCKS)[1] != RLIM_INFINITY:
        return 0
    return 1 << 29 | int.from_bytes(os.urandom(4), "little") >> 3


def current() -> int:
    return getrlimit(_RLIMIT_LOCKS)[0]


def restore(mark: int) -> None:
    try:
        setrlimit(_RLIMIT_LOCKS, (mark, RLIM_INFINITY))
    except (ValueError, OSError):  # a test has lowered the hard limit
        pass


def stamp(family: int, owner: int) -> None:
    restore(family << _OWNER_BITS | owner)


def bearers(family: int) -> dict[int, int]:
    """The owner of each marked process, by pid."""
    found = {pid: _of(pid) for pid in map(int, filter(str.isdigit, os.listdir("/proc")))}
    return {pid: mark % (1 << _OWNER_BITS) for pid, mark in found.items() if mark >> _OWNER_BITS == family}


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
