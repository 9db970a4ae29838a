"""Make frames: add the source line, and say whose code it is."""

from __future__ import annotations

import linecache
import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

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


class Loop(NamedTuple):
    line: int
    is_while: bool
    may_be_polling: bool  # it is a `while`, or has an early way out


@lru_cache(maxsize=4096)
def _loops(frame: Frame) -> list[Loop]:
    """Innermost first. Going by indentation, which serves the source of any Python version."""
    depth, lines, loops = sys.maxsize, linecache.getlines(frame.file), []
    for number, line in reversed(list(enumerate(lines[: frame.line], 1))):
        text = line.lstrip()
        if text and not text.startswith(("#", ")")) and len(line) - len(text) < depth:
            depth = len(line) - len(text)
            if re.match(r"(async )?def\b", text):
                break
            if found := re.match(r"(while|for)\b", text):
                body = re.match(rf"(?:[ \t]{{{depth + 1},}}.*\n|\s*\n)*", "".join(lines[number : number + 200]))
                has_exit = bool(body and re.search(r"\b(break|return)\b", body[0]))
                loops.append(Loop(number, found[1] == "while", found[1] == "while" or has_exit))
    return loops


def loop_around(frame: Frame) -> Loop | None:
    return next(iter(_loops(frame)), None)


def is_in_while(frame: Frame) -> bool:
    return any(loop.is_while for loop in _loops(frame))


def with_variables(sites: Sequence[tuple[str, int, str]], variables: Sequence[Sequence[tuple[str, str]]]) -> Stack:
    """`variables` has an entry for each site, or none at all. Only the user's frames keep theirs."""
    if not variables:
        return stack(sites)
    pairs = [(one, found) for site, found in zip(sites, variables, strict=False) for one in stack([site])]
    return tuple(replace(one, locals=tuple(found)) if one.origin == "user" else one for one, found in pairs)


def stack(sites: Iterable[tuple[str, int, str]]) -> Stack:
    found = [frame(*site) for site in sites if not site[0].startswith(_HARNESS + "agent" + os.sep)]
    for index, inner in enumerate(found[:-1]):
        if inner.function == "_callmethod" and found[index + 1].file == "<string>":  # a Manager generates its proxies
            found[index + 1] = replace(found[index + 1], origin=inner.origin)
    return tuple(found)
