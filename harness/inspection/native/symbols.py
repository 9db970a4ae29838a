"""Make frames of the offsets in a library, from its file alone.

An offset is an address minus the library's load bias. It is looked up as it is, so subtract 1 from a return address.
"""

from __future__ import annotations

import linecache
import os
import stat
from collections.abc import Sequence
from functools import lru_cache

from ...model.evidence import Frame, Stack
from ...model.libraries import is_runtime
from . import libdw, names
from .object_file import ObjectFile, Place

Version = tuple[str, int, int]  # a file's path, inode and time of change


def frames_at(library: str, offsets: Sequence[int]) -> dict[int, Stack]:
    """Each stack has the inlined calls first. At worst it is one frame with the library's name and the offset."""
    version = _version(library)
    return {offset: _frames(version, offset) if version else (unnamed(library, offset),) for offset in offsets}


def symbol_at(library: str, offset: int) -> str:
    """The function or static variable there, as `name+0x28` for a part of it. It is empty if there is no symbol."""
    version = _version(library)
    symbol, within = _symbol(version, offset) if version else ("", 0)
    return f"{names.readable(symbol)}+{within:#x}" if within else names.readable(symbol)


def offset_of(library: str, symbol: str) -> int:
    with libdw.lock:
        version = _version(library)
        return _opened(version).offset_of(symbol) if version else 0


def first_address(library: str) -> int | None:
    with libdw.lock:
        version = _version(library)
        return _opened(version).first_address() if version else None


def unnamed(library: str, offset: int) -> Frame:
    return Frame(library, 0, f"{os.path.basename(library)}+{offset:#x}", origin="native", library=library)


def _version(library: str) -> Version | None:
    try:
        status = os.stat(library)
    except (OSError, ValueError):
        return None
    return (library, status.st_ino, status.st_mtime_ns) if stat.S_ISREG(status.st_mode) and libdw.load() else None


@lru_cache(maxsize=32)
def _opened(version: Version) -> ObjectFile:
    return ObjectFile(version[0], debug_files=not is_runtime(os.path.basename(version[0])))


@lru_cache(maxsize=8192)
def _symbol(version: Version, offset: int) -> tuple[str, int]:
    with libdw.lock:
        return _opened(version).symbol(offset)


@lru_cache(maxsize=8192)
def _frames(version: Version, offset: int) -> Stack:
    library, (symbol, _) = version[0], _symbol(version, offset)
    with libdw.lock:
        places = [] if is_runtime(os.path.basename(library)) else _opened(version).places(offset)
    if not places:
        return (_frame(library, Place(symbol, library, 0)) if symbol else unnamed(library, offset),)
    if symbol.startswith(("_Z", "_R")):  # the debugging information gives a local function without its class
        places[-1] = places[-1]._replace(function=symbol)
    return tuple(_frame(library, place) for place in places)


def _frame(library: str, place: Place) -> Frame:
    source = linecache.getline(place.file, place.line).strip()[:300] if place.line else ""
    return Frame(place.file, place.line, names.readable(place.function), source, "native", library=library)
