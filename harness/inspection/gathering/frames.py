"""Make frames: add the source line, and say whose code it is."""

from __future__ import annotations

import ast
import linecache
import os
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from ...agent import wire
from ...model.evidence import Frame, Stack

_HARNESS = os.path.dirname(os.path.dirname(wire.BOOT_FOLDER)) + os.sep
_STANDARD = re.compile(r"/lib(64)?/python\d\.\d+t?/|^<frozen ")
NATIVE = "<native>"

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Surrounding = Function | ast.ClassDef | ast.While | ast.For | ast.With | ast.Call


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


@lru_cache(maxsize=256)
def _nodes(file: str) -> list[ast.stmt | ast.expr]:
    """There are none if this Python cannot parse the file."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError, RecursionError):
        return []
    return [node for node in ast.walk(tree) if isinstance(node, _Surrounding)]


@lru_cache(maxsize=4096)
def around(file: str, line: int) -> list[ast.stmt | ast.expr]:
    """The definitions, loops, `with` statements and calls that a line is part of, outermost first."""
    return [node for node in _nodes(file) if node.lineno <= line <= (node.end_lineno or 0)]


@lru_cache(maxsize=4096)
def _loops(frame: Frame) -> list[Loop]:
    """Innermost first. This is for a process whose agent has not read the bytecode."""
    loops: list[Loop] = []
    for one in around(frame.file, frame.line):
        if isinstance(one, (ast.While, ast.For)):
            has_exit = any(isinstance(inner, (ast.Break, ast.Return)) for inner in ast.walk(one))
            loops.insert(0, Loop(one.lineno, isinstance(one, ast.While), isinstance(one, ast.While) or has_exit))
        elif isinstance(one, (ast.FunctionDef, ast.AsyncFunctionDef)):
            loops.clear()
    return loops


def loop_around(frame: Frame) -> Loop | None:
    return next(iter(_loops(frame)), None)


def is_looping(stack: Stack) -> bool:
    """The program's own code is inside a `while` statement, or has handed the thread to a server's loop."""
    own = [frame for frame in stack if frame.origin != "standard"] or stack[:1]
    if any(frame.origin == "standard" and frame.function == "serve_forever" for frame in stack[:2]):
        return True
    return any(loop.is_while for frame in own for loop in _loops(frame))


def with_variables(sites: Sequence[tuple[str, int, str]], variables: Sequence[Sequence[tuple[str, str]]]) -> Stack:
    """`variables` has an entry for each site, or none at all. Only the user's frames keep theirs."""
    if not variables:
        return stack(sites)
    pairs = [(one, found) for site, found in zip(sites, variables, strict=False) for one in stack([site])]
    return tuple(replace(one, locals=tuple(found)) if one.origin == "user" else one for one, found in pairs)


def _frames_of(site: tuple[str, int, str]) -> Stack:
    """The site `(library, offset, NATIVE)` gives a frame for each call that is inlined there."""
    file, line, function = site
    if function == NATIVE:
        from ..native import symbols

        return symbols.frames_at(file, [line])[line]
    return () if file.startswith(_HARNESS + "agent" + os.sep) else (frame(*site),)


def stack(sites: Iterable[tuple[str, int, str]]) -> Stack:
    found = [one for site in sites for one in _frames_of(site)]
    for index, inner in enumerate(found[:-1]):
        if inner.function == "_callmethod" and found[index + 1].file == "<string>":  # a Manager generates its proxies
            found[index + 1] = replace(found[index + 1], origin=inner.origin)
    return tuple(found)
