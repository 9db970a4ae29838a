"""The three things that the harness can run: a script, a command and a scenario."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from ..kit.outcome import Outcome

TWICE = "--harness-twice"  # Among the arguments of an explored pytest, it has the test run on two threads at once.


@dataclass(frozen=True)
class Declaration:
    """The options of `@scenario`. A script or a command has the defaults."""

    pairs: tuple[tuple[str, str], ...] = ()  # buggy and fixed build
    catches: tuple[str, ...] = ()
    symptom: Outcome | None = None
    passes_on: tuple[str, ...] = ()
    timeout: float | None = None
    runs: int = 1
    explore: int | None = None
    background: tuple[str, ...] = ()
    native: bool = False


@dataclass(frozen=True)
class Script:
    path: str
    arguments: tuple[str, ...] = ()
    declared: Declaration = Declaration()

    @property
    def label(self) -> str:
        return " ".join([self.path, *map(shlex.quote, self.arguments)])

    @property
    def words(self) -> tuple[str, ...]:
        """How to name it on the command line."""
        return (self.path, *self.arguments)


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    declared: Declaration = Declaration()

    @property
    def label(self) -> str:
        return shlex.join(self.argv)

    @property
    def words(self) -> tuple[str, ...]:
        return ("--", *self.argv)

    def runs_module(self, module: str) -> bool:
        return ("-m", module) in pairwise(self.argv[:6])


@dataclass(frozen=True)
class Scenario:
    path: str  # absolute
    shown_path: str
    function: str
    line: int = 1
    wants_engine: bool = False
    case: str = ""
    arguments: Mapping[str, Any] = field(default_factory=dict)
    declared: Declaration = Declaration()
    problem: str = ""  # why it cannot run; every run is then an `error`

    @property
    def name(self) -> str:
        return f"{self.function}[{self.case}]" if self.case else self.function

    @property
    def label(self) -> str:
        return f"{self.shown_path}::{self.name}" if self.function else self.shown_path

    @property
    def words(self) -> tuple[str, ...]:
        return (self.label,)


Target = Script | Command | Scenario


def is_pytest(target: Target) -> bool:
    return runner_of_tests(target) == "pytest"


def runner_of_tests(target: Target) -> str:
    """The name of the test runner that it is, if any."""
    if not isinstance(target, Command):
        return ""
    if os.path.basename(target.argv[0]) in ("pytest", "py.test") or target.runs_module("pytest"):
        return "pytest"
    return "unittest" if target.runs_module("unittest") else ""
