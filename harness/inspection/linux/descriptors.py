"""The open files of a whole tree, and where in the tree their other ends are."""

from __future__ import annotations

import ctypes
import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from . import procfs, sockets

_EPOLL, _PIDFD = "anon_inode:[eventpoll]", "anon_inode:[pidfd]"
_MQUEUE_MAGIC = 0x19800202
_EPOLL_ENTRY = re.compile(r"^tfd:\s*(\d+) .* ino:([0-9a-f]+) sdev:([0-9a-f]+)", re.MULTILINE)
_HELD_LOCK = re.compile(r"^lock:\s*\d+: (FLOCK|POSIX|OFDLCK)\s+\w+\s+\w+\s+(-?\d+) (\S+) (\d+) (\w+)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class File:
    pid: int
    number: int
    link: str
    device: int
    inode: int
    flags: int
    info: str
    mode: int = 0

    @property
    def kind(self) -> str:
        return self.link.partition(":")[0] if self.link.startswith(("pipe:", "socket:")) else "other"

    @property
    def is_epoll(self) -> bool:
        return self.link == _EPOLL

    @property
    def is_pidfd(self) -> bool:
        return self.link == _PIDFD or self.link.startswith("pidfd:")

    @property
    def writes(self) -> bool:
        return self.flags & os.O_ACCMODE != os.O_RDONLY

    def describe(self) -> str:
        return {"pipe": "a pipe", "socket": "a socket"}.get(self.kind) or self.link.replace("anon_inode:", "")


def _read_files(thread: procfs.ThreadState) -> dict[int, File]:
    found = {}
    for name in os.listdir(f"{thread.folder}/fd"):
        try:
            link, status = os.readlink(f"{thread.folder}/fd/{name}"), os.stat(f"{thread.folder}/fd/{name}")
            info = os.fsdecode(procfs.read(f"{thread.folder}/fdinfo/{name}"))
        except FileNotFoundError:  # a background thread closed it; any other would fail the second sample
            continue
        flags = int(info.partition("flags:")[2].split()[0], 8)
        found[int(name)] = File(thread.pid, int(name), link, status.st_dev, status.st_ino, flags, info, status.st_mode)
    return found


class Descriptors:
    def __init__(self, sample: procfs.Sample, inherited: Collection[int], *, forgiving: bool = False) -> None:
        self.sample, self.inherited = sample, inherited
        self.files: dict[int, dict[int, File]] = defaultdict(dict)
        self._by_inode: dict[tuple[int, int], list[File]] = defaultdict(list)
        for pid, threads in sample.processes.items():
            try:
                self.files[pid] = _read_files(threads[0])
            except OSError:
                if not forgiving:
                    raise
            for file in self.files[pid].values():
                self._by_inode[file.device, file.inode].append(file)

    def all(self) -> list[File]:
        return [file for files in self.files.values() for file in files.values()]

    def copies(self, file: File) -> list[File]:
        """Every descriptor of the same inode, this one too."""
        return self._by_inode[file.device, file.inode]

    def other_ends(self, file: File) -> list[File]:
        """Where the tree holds the other end of a pipe or an unnamed socket pair."""
        if file.kind == "pipe":
            return [other for other in self.copies(file) if other.writes != file.writes]
        peer = sockets.unnamed_peer(file.inode) if file.kind == "socket" else None
        return self._by_inode[file.device, peer] if peer and sockets.unnamed_peer(peer) == file.inode else []

    def watched_by(self, epoll: File) -> list[File | None]:
        """An epoll lists its files under the numbers that they once had, so they are looked up by inode."""
        found: list[File | None] = []
        for number, inode, device in _EPOLL_ENTRY.findall(epoll.info):
            same = self._by_inode[os.makedev(int(device, 16) >> 20, int(device, 16) & 0xFFFFF), int(inode, 16)]
            numbered = self.files[epoll.pid].get(int(number))
            if len({file.link for file in same}) > 1:  # epolls, timers and the like all share one inode
                found.append(next(file for file in same if file.link != _EPOLL))
            else:
                found.append(numbered if numbered in same else same[0] if same else None)
        return found

    def lock_holders(self, file: File) -> list[File]:
        """The tree's other descriptors that hold a lock on this file."""
        return [other for other in self.copies(file) if other != file and held_locks(other)]

    def is_locked_only_within(self, file: File) -> bool:
        ours = [lock for other in self.copies(file) for lock in held_locks(other)]
        places = {lock[2] for lock in ours}
        text = os.fsdecode(procfs.read("/proc/locks"))
        everybodys = _HELD_LOCK.findall("".join(f"lock: {line}\n" for line in text.splitlines()))
        held = [lock for lock in everybodys if lock[2] in places]
        return bool(self.lock_holders(file) and held) and all(held.count(lock) <= ours.count(lock) for lock in held)


def held_locks(file: File) -> list[tuple[str, ...]]:
    """Kind, the taker's pid, device and inode, start and end."""
    return _HELD_LOCK.findall(file.info)


def is_message_queue(thread: procfs.ThreadState, file: File) -> bool:
    if not stat.S_ISREG(file.mode) or os.major(file.device):
        return False
    statfs = (ctypes.c_long * 16)()  # its first field is the type of the file system
    ctypes.CDLL(None).statfs(f"{thread.folder}/fd/{file.number}".encode(), statfs)
    return bool(statfs[0] == _MQUEUE_MAGIC)


def watched_process(pidfd: File) -> int:
    found = re.search(r"^Pid:\s*(-?\d+)", pidfd.info, re.MULTILINE)
    return int(found[1]) if found else -1
