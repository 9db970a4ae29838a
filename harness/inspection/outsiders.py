"""What a tree that the harness did not start shares with the other processes of the machine."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress

from ..model.evidence import Obstacle
from .linux import calls, procfs
from .linux.descriptors import Descriptors, File
from .linux.memory import Memory

_CHANNEL = re.compile(r"(?:pipe|socket):\[(\d+)\]")
_SHARED_MAPPING = re.compile(rb"^\S+ ...s \S+ \S+ (\d+)", re.MULTILINE)
_EVENTFD = re.compile(r"eventfd-id:\s*(\d+)")


class Outsiders:
    def __init__(self, members: Collection[int]) -> None:
        self.channels: set[int] = set()  # the inodes of their pipes and sockets
        self._memory: set[int] = set()
        self._files: set[str] = set()
        self._eventfds: set[str] = set()
        for pid in set(map(int, filter(str.isdigit, os.listdir("/proc")))).difference(members):
            with suppress(OSError):
                self._read(f"/proc/{pid}")

    def _read(self, folder: str) -> None:
        for number in os.listdir(f"{folder}/fd"):
            with suppress(OSError):
                link = os.readlink(f"{folder}/fd/{number}")
                self.channels.update(map(int, _CHANNEL.findall(link)))
                if link.startswith("/") and b"lock:" in procfs.read(f"{folder}/fdinfo/{number}"):
                    self._files.add(link)
                if link == "anon_inode:[eventfd]":
                    self._eventfds.update(_EVENTFD.findall(procfs.read(f"{folder}/fdinfo/{number}").decode()) or [""])
        self._memory.update(map(int, _SHARED_MAPPING.findall(procfs.read(f"{folder}/maps"))))

    def obstacle(self, sample: procfs.Sample) -> Obstacle | None:
        """A wait on shared memory, a file lock or an eventfd that one of them has too."""
        descriptors = Descriptors(sample, ())
        for pid, threads in sample.processes.items():
            memory, files = Memory(threads[0]), descriptors.files[pid]
            events = {(_EVENTFD.findall(f.info) or [""])[0] for f in files.values() if f.link.endswith("[eventfd]")}
            for thread in threads:
                if shared := thread.call and self._shared(thread.call, memory, files, events):
                    return Obstacle(f"may wait on {shared} that a process outside the tree shares", pid, thread.tid)
        return None

    def _shared(self, call: procfs.Call, memory: Memory, files: Mapping[int, File], events: set[str]) -> str:
        if calls.is_futex_wait(call):
            mapping = memory.shared_at(call.args[0])
            return "memory" if mapping and mapping.inode in self._memory else ""
        if calls.is_file_lock(call):
            file = files.get(calls.as_int(call.args[0]))
            return "a file lock" if file and file.link in self._files else ""
        return "an eventfd" if call.name in (*calls.READS, *calls.POLLS) and events & self._eventfds else ""
