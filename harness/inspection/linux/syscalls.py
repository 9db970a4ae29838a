"""The system calls that the proof knows, by processor. Any other call prevents a proof."""

from __future__ import annotations

import os

MACHINES = ("x86_64", "aarch64")
ELF_MACHINES = {"x86_64": 62, "aarch64": 183}

# name: (x86-64, aarch64)
_NUMBERS: dict[str, tuple[int | None, int | None]] = {
    "read": (0, 63),
    "write": (1, 64),
    "readv": (19, 65),
    "writev": (20, 66),
    "recvfrom": (45, 207),
    "sendto": (44, 206),
    "recvmsg": (47, 212),
    "sendmsg": (46, 211),
    "poll": (7, None),
    "ppoll": (271, 73),
    "select": (23, None),
    "pselect6": (270, 72),
    "epoll_wait": (232, None),
    "epoll_pwait": (281, 22),
    "epoll_pwait2": (441, 441),
    "accept": (43, 202),
    "accept4": (288, 242),
    "futex": (202, 98),
    "wait4": (61, 260),
    "waitid": (247, 95),
    "flock": (73, 32),
    "fcntl": (72, 25),
    # Named only to explain a refusal, or called by the harness itself.
    "nanosleep": (35, 101),
    "clock_nanosleep": (230, 115),
    "pause": (34, None),
    "rt_sigsuspend": (130, 133),
    "rt_sigtimedwait": (128, 137),
    "restart_syscall": (219, 128),
    "connect": (42, 203),
    "openat": (257, 56),
    "getitimer": (36, 102),
    "getsockopt": (55, 209),
    "pidfd_open": (434, 434),
    "pidfd_getfd": (438, 438),
    "kcmp": (312, 272),
    "tgkill": (234, 131),
}

MACHINE = os.uname().machine


def names(machine: str = MACHINE) -> dict[int, str]:
    if machine not in MACHINES:
        return {}
    column = MACHINES.index(machine)
    return {number: name for name, row in _NUMBERS.items() if (number := row[column]) is not None}


NAMES = names()
NUMBERS = {name: number for number, name in NAMES.items()}
