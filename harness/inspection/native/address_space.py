"""Say what an address of one process stands for: a library, a frame, a variable or a word of memory."""

from __future__ import annotations

import bisect
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ...model.evidence import Stack
from ..linux.memory import Mapping
from . import symbols

PAGE = 4096


class Library(NamedTuple):
    path: str  # by which the harness can open it
    bias: int  # what the loader has added to the addresses in its file


class AddressSpace:
    """`read_page` may raise OSError. `root` is where the process's own files are, which a container has apart."""

    def __init__(self, mappings: Sequence[Mapping], read_page: Callable[[int], bytes], root: str = "") -> None:
        self._mappings, self._read_page, self._root = mappings, read_page, root
        self._starts = [mapping.start for mapping in mappings]
        self._libraries: dict[int, Library | None] = {}
        self._pages: dict[int, bytes] = {}

    def forget_memory(self) -> None:
        self._pages.clear()

    def read(self, address: int, size: int) -> bytes:
        """It is shorter where the memory ends."""
        data = b""
        while len(data) < size:
            within = (address + len(data)) % PAGE
            part = self._page(address + len(data) - within)[within : within + size - len(data)]
            if not part:
                break
            data += part
        return data

    def _page(self, start: int) -> bytes:
        if start not in self._pages:
            self._pages[start] = b""
            if self._index(start) is not None:
                with suppress(OSError, OverflowError):
                    self._pages[start] = self._read_page(start)
        return self._pages[start]

    def number(self, address: int, size: int = 8) -> int:
        """It is 0 where nothing can be read."""
        return int.from_bytes(self.read(address, size), "little")

    def is_code(self, address: int) -> bool:
        index = self._index(address)
        return index is not None and "x" in self._mappings[index].permissions

    def frames_at(self, address: int) -> Stack:
        if library := self.library_at(address):
            return symbols.frames_at(library.path, [address - library.bias])[address - library.bias]
        index = self._index(address)
        mapping = self._mappings[index] if index is not None else None
        return (symbols.unnamed(mapping.path, address - mapping.start),) if mapping and mapping.path else ()

    def symbol_at(self, address: int) -> str:
        library = self.library_at(address)
        return symbols.symbol_at(library.path, address - library.bias) if library else ""

    def function_at(self, address: int) -> int:
        """Where the function starts. It is 0 if there is no symbol."""
        name, _, offset = self.symbol_at(address).partition("+0x")
        return address - int(offset or "0", 16) if name else 0

    def library_at(self, address: int) -> Library | None:
        index = self._index(address)
        if index is None:
            return None
        if index not in self._libraries:
            self._libraries[index] = self._library_of(index)
        return self._libraries[index]

    def _index(self, address: int) -> int | None:
        index = bisect.bisect_right(self._starts, address) - 1
        return index if index >= 0 and address < self._mappings[index].end else None

    def _library_of(self, index: int) -> Library | None:
        mappings = self._mappings
        if index and not mappings[index].path and "x" not in mappings[index].permissions:
            index -= 1  # a library's zeroed variables follow its file
        path = mappings[index].path
        if not path.startswith("/"):
            return None
        first = mappings[index]
        for mapping in reversed(mappings[:index]):
            if mapping.path not in (path, ""):
                break
            if mapping.path:
                first = mapping
        with suppress(OSError):
            if not os.path.exists(path) or not os.path.samefile(path, self._root + path):
                path = self._root + path
        start = symbols.first_address(path)
        return None if start is None or first.offset else Library(path, first.start - start)
