"""The mappings and the memory of another process."""

from __future__ import annotations

import bisect
import os
import struct
from dataclasses import dataclass
from functools import cached_property

from ...model.libraries import only_relays
from . import procfs

_CONTENDED = 2  # what a thread that waits for a glibc mutex expects its futex to hold
_HAS_WAITERS = 1 << 31  # the futex of a robust mutex holds this and its owner's id instead


@dataclass(frozen=True, slots=True)
class Mapping:
    start: int
    end: int
    permissions: str
    offset: int
    inode: int
    path: str

    @property
    def shared(self) -> bool:
        return self.permissions.endswith("s")

    @property
    def library(self) -> str:
        return os.path.basename(self.path.removesuffix(" (deleted)"))


def parse_maps(text: str) -> list[Mapping]:
    found = []
    for line in text.split("\n"):
        if words := line.split(None, 5):
            start, end = (int(address, 16) for address in words[0].split("-"))
            found.append(Mapping(start, end, words[1], int(words[2], 16), int(words[4]), "".join(words[5:])))
    return found


class Memory:
    def __init__(self, thread: procfs.ThreadState) -> None:
        self.folder = thread.folder

    @cached_property
    def mappings(self) -> list[Mapping]:
        return parse_maps(os.fsdecode(procfs.read(f"{self.folder}/maps")))

    @cached_property
    def _starts(self) -> list[int]:
        return [mapping.start for mapping in self.mappings]

    def mapping_at(self, address: int) -> Mapping | None:
        index = bisect.bisect_right(self._starts, address) - 1
        return self.mappings[index] if index >= 0 and address < self.mappings[index].end else None

    def read(self, address: int, size: int) -> bytes:
        with open(f"{self.folder}/mem", "rb", buffering=0) as file:
            data = os.pread(file.fileno(), size, address)
        if len(data) != size:
            raise procfs.Changing
        return data

    def unpack(self, layout: str, address: int) -> tuple[int, ...]:
        return struct.unpack(layout, self.read(address, struct.calcsize(layout)))

    def mutex_owner(self, futex_wait: procfs.Call) -> int:
        """A thread's id, if the futex looks like a pthread_mutex_t's. Nothing says that it is one."""
        expected = futex_wait.args[2] & 0xFFFFFFFF
        if expected != _CONTENDED and not expected & _HAS_WAITERS:
            return 0
        state, _, owner, users = self.unpack("IIiI", futex_wait.args[0])
        return owner if state == expected and state in (_CONTENDED, owner | _HAS_WAITERS) and users >= 1 else 0

    def libraries_on_stack(self, call: procfs.Call) -> list[str]:
        """Whose code a sleeping thread is in, or has been in: the owners of the code addresses on its stack."""
        stack = self.mapping_at(call.stack_pointer)
        words = min(stack.end - call.stack_pointer, 4096) // 8 if stack else 0
        mappings = map(
            self.mapping_at, dict.fromkeys((call.instruction, *self.unpack(f"{words}Q", call.stack_pointer)))
        )
        names = (mapping.library for mapping in mappings if mapping and "x" in mapping.permissions)
        return [name for name in dict.fromkeys(names) if name and not only_relays(name) and name[0] != "["]

    @cached_property
    def _shared(self) -> list[Mapping]:
        return [mapping for mapping in self.mappings if mapping.shared]

    def starts_of(self, shared: Mapping) -> list[int]:
        """Where this process has mapped the same memory."""
        return [mapping.start for mapping in self._shared if mapping.inode == shared.inode]

    def shared_at(self, address: int) -> Mapping | None:
        mapping = self.mapping_at(address)
        if mapping is None:
            raise procfs.Changing
        return mapping if mapping.shared else None

    def outside_name(self, mapping: Mapping) -> str:
        """The name by which an outsider could map this shared memory, or nothing if it has none."""
        if not mapping.path.endswith(" (deleted)") or mapping.path.startswith("/SYSV"):
            return mapping.path or "shared memory"
        # sem_open makes a file under one name, links it to another and removes the first.
        folder = os.path.dirname(mapping.path)
        if folder in ("/", "/dev"):  # memfd and anonymous memory
            return ""
        with os.scandir(f"{self.folder}/root{folder}") as entries:
            return next((f"{folder}/{entry.name}" for entry in entries if entry.inode() == mapping.inode), "")
