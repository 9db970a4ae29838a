"""Make frames: add the source line, and say whose code it is."""

from __future__ import annotations

import linecache
import os
import re
import sys
from collections.abc import Iterable
from functools import lru_cache

from ...agent import wire
from ...model.evidence import Frame, Stack

_HARNESS = os.path.dirname(os.path.dirname(wire.BOOT_FOLDER)) + os.sep
_STANDARD = re.compile(r"/lib(64)?/python\d\.\d+t?/|^<frozen ")


def origin(file: str) -> str:
    if file.startswith(_HARNESS):
        return "user" if file.startswith(_HARNESS + "bundled_scenarios") else "standard"
    if "/site-packages/" in file or "/dist-packages/" in file:
        return "library"
    return "standard" if _STANDARD.search(file) else "user"


@lru_cache(maxsize=4096)
def frame(file: str, line: int, function: str) -> Frame:
    if file.startswith("<"):
        return Frame(file, line, function, "", origin(file))
    path = os.path.abspath(file) if os.path.exists(file) else file
    return Frame(path, line, function, linecache.getline(path, line).strip()[:300], origin(path))


@lru_cache(maxsize=4096)
def is_in_while(frame: Frame) -> bool:
    """Going by indentation, which serves the source of any Python version."""
    depth = sys.maxsize
    for line in reversed(linecache.getlines(frame.file)[: frame.line]):
        text = line.lstrip()
        if text and not text.startswith(("#", ")")) and len(line) - len(text) < depth:
            depth = len(line) - len(text)
            if found := re.match(r"(while|def|async def)\b", text):
                return found[1] == "while"
    return False


def stack(sites: Iterable[tuple[str, int, str]]) -> Stack:
    return tuple(frame(*site) for site in sites if not site[0].startswith(_HARNESS + "agent" + os.sep))
