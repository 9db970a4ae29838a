"""The open files of a whole tree, and where in the tree their other ends are."""

from __future__ import annotations

import ctypes
import os
import re
import stat
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from ...agent import wire
from . import procfs, sockets, syscalls

_EPOLL, _PIDFD = "anon_inode:[eventpoll]", "anon_inode:[pidfd]"
_EVENTFD, _EVENTFD_ID = "anon_inode:[eventfd]", re.compile(r"^eventfd-id:\s*(\d+)", re.MULTILINE)
_KCMP_EPOLL_TFD = 7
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
        if self.eventfd_id:
            return "eventfd"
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

    @property
    def eventfd_id(self) -> str:
        """Eventfds, epolls, timers and the like all share one inode. Empty for any other file, and before Linux 5.2."""
        return "".join(_EVENTFD_ID.findall(self.info)) if self.link == _EVENTFD else ""

    @property
    def is_private_listener(self) -> bool:
        """The agent has marked it as a fork server's or a Manager's."""
        return self.kind == "socket" and bool(self.mode & wire.PRIVATE_LISTENER)

    def describe(self) -> str:
        known = {"pipe": "a pipe", "socket": "a socket", "eventfd": "an eventfd"}
        return known.get(self.kind) or self.link.replace("anon_inode:", "")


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
        self._eventfds: dict[str, list[File]] = defaultdict(list)
        for pid, threads in sample.processes.items():
            try:
                self.files[pid] = _read_files(threads[0]) if threads else {}
            except OSError:
                if not forgiving:
                    raise
            for file in self.files[pid].values():
                self._by_inode[file.device, file.inode].append(file)
                self._eventfds[file.eventfd_id].append(file)

    def all(self) -> list[File]:
        return [file for files in self.files.values() for file in files.values()]

    def copies(self, file: File) -> list[File]:
        """Every descriptor of the same pipe, socket, eventfd or inode, this one too."""
        return self._eventfds[file.eventfd_id] if file.eventfd_id else self._by_inode[file.device, file.inode]

    def other_ends(self, file: File) -> list[File]:
        """Where the tree holds the other end. Until a connection is accepted, that is the listener."""
        if file.kind == "pipe":
            return [other for other in self.copies(file) if other.writes != file.writes]
        if file.kind == "eventfd":
            return [] if file.eventfd_id in self._outsiders_eventfds else self.copies(file)
        inodes = self._peers(file) if file.kind == "socket" else []
        ends = [self._by_inode[file.device, inode] for inode in inodes]
        return [end for copies in ends for end in copies] if all(ends) else []

    def _peers(self, file: File) -> list[int]:
        if ours := self._unix.get(file.inode):
            return self._unix_peers(file.inode, ours)
        if (ends := self.tcp_ends(file)) is None:
            return []
        if ends[1].unaccepted:  # several listeners can share a port
            return [one.inode for one in self._tcp.values() if one.listens and one.local[1] == ends[1].local[1]]
        return [ends[1].inode]

    def _unix_peers(self, inode: int, ours: sockets.Unix) -> list[int]:
        if not ours.peer:  # a connection that is not accepted yet leads to its listener
            return [listener for listener, other in self._unix.items() if other and inode in other.unaccepted]
        theirs = self._unix.get(ours.peer)
        mutual = theirs and theirs.peer == inode and not (ours.open_to_all or theirs.open_to_all)
        return [ours.peer] if mutual else []

    def listens(self, file: File) -> bool:
        found = (self._unix.get(file.inode) or self._tcp.get(file.inode)) if file.kind == "socket" else None
        return found is not None and found.listens

    def is_unaccepted(self, file: File) -> bool:
        unix, tcp = self._unix.get(file.inode) if file.kind == "socket" else None, self.tcp_ends(file)
        return bool(self.other_ends(file) and ((unix and not unix.peer) or (tcp and tcp[1].unaccepted)))

    def tcp_ends(self, file: File) -> tuple[sockets.Tcp, sockets.Tcp] | None:
        """This end and the other, if it is a TCP connection within this machine."""
        ours = self._tcp.get(file.inode) if file.kind == "socket" and not self._unix.get(file.inode) else None
        theirs = ours and self._tcp.get((ours.remote, ours.local))
        return (ours, theirs) if ours and theirs else None

    @cached_property
    def _unix(self) -> dict[int, sockets.Unix | None]:
        return {inode: sockets.unix(inode) for inode in {file.inode for file in self.all() if file.kind == "socket"}}

    @cached_property
    def _tcp(self) -> dict[object, sockets.Tcp]:
        """By inode, and connections by their two addresses too."""
        every = sockets.all_tcp()
        by_address = {(one.local, one.remote): one for one in every if not one.listens}
        return dict([*by_address.items(), *((one.inode, one) for one in every)])

    @cached_property
    def _outsiders_eventfds(self) -> set[str]:
        """An eventfd has no second end whose absence would show that it came from outside, or was sent there."""
        found = set()
        for pid in os.listdir("/proc"):
            with suppress(OSError):
                for number in os.listdir(f"/proc/{pid}/fd") if pid.isdigit() and int(pid) not in self.files else ():
                    with suppress(FileNotFoundError):
                        if os.readlink(f"/proc/{pid}/fd/{number}") == _EVENTFD:
                            found.update(_EVENTFD_ID.findall(procfs.read(f"/proc/{pid}/fdinfo/{number}").decode()))
        return found

    def watched_by(self, epoll: File) -> list[File | None]:
        """All that it may watch, through other epolls too. None stands for a file that the tree no longer has."""
        found: dict[File | None, None] = {epoll: None}
        queue = [epoll]
        for outer in queue:
            fresh = [file for file in dict.fromkeys(self._entries(outer)) if file not in found]
            found.update(dict.fromkeys(fresh))
            queue += [file for file in fresh if file and file.is_epoll]
        return list(found)[1:]

    def _entries(self, epoll: File) -> list[File | None]:
        """An epoll lists its files under the numbers that they once had, so they are looked up by inode."""
        found: list[File | None] = []
        entries = _EPOLL_ENTRY.findall(epoll.info)
        for number, inode, device in entries:
            same = self._by_inode[os.makedev(int(device, 16) >> 20, int(device, 16) & 0xFFFFF), int(inode, 16)]
            numbered = self.files[epoll.pid].get(int(number))
            if not same or not same[0].link.startswith("anon_inode:"):
                found.append(numbered if numbered in same else same[0] if same else None)
            elif numbered in same and sum(one[0] == number for one in entries) == 1 and _is_entry(epoll, int(number)):
                found.append(numbered)
            else:
                found += same if numbered in same else [None]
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


def _is_entry(epoll: File, number: int) -> bool:
    """Whether the file that has this number now is the one that was registered under it. False if kcmp is denied."""
    slot = (ctypes.c_uint32 * 3)(epoll.number, number, 0)
    arguments = (syscalls.NUMBERS["kcmp"], epoll.pid, epoll.pid, _KCMP_EPOLL_TFD, number, ctypes.addressof(slot))
    return bool(ctypes.CDLL(None).syscall(*map(ctypes.c_long, arguments)) == 0)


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
