"""Read the stacks that faulthandler wrote."""

from __future__ import annotations

import os
import re

from ...agent import wire
from ...model.evidence import Stack
from . import frames

_THREAD = re.compile(r"(Current thread|Thread) 0x([0-9a-f]+)|(Stack) \(most recent call first\)")
_FRAME = re.compile(r'  File "(.*)", line (\d+) in (.*)')
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U[0-9a-f]{8})")


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(min(int(found[1][1:], 16), 0x10FFFF)), text)


def parse(text: str) -> tuple[dict[int, Stack], int | None]:
    """The stacks by thread ident, and the ident of the thread that wrote them."""
    sites: dict[int, list[tuple[str, int, str]]] = {}
    ident, current = None, None
    for line in text.rpartition("Fatal Python error")[2].split("\n"):
        if found := _THREAD.match(line):
            ident = int(found[2] or "0", 16)
            sites[ident] = []
            current = current if found[1] == "Thread" else ident
        elif ident is not None and (found := _FRAME.match(line)):
            sites[ident].append((_unescape(found[1]), int(found[2]), _unescape(found[3])))
    return {ident: frames.stack(stack) for ident, stack in sites.items()}, current


def read(folder: str, pid: int) -> str:
    try:
        with open(os.path.join(folder, wire.FAULTS.format(pid=pid)), errors="replace") as file:
            return file.read()
    except FileNotFoundError:
        return ""
