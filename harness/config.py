"""`[tool.harness]` in the nearest pyproject.toml."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .model.errors import BuildError, UsageError, did_you_mean

DEFAULT_TIMEOUT, DEFAULT_STALL = 60.0, 30.0
LONGEST_TIMEOUT = 1e9  # 31 years; the system's clocks overflow not far beyond
_KEYS = ("timeout", "stall", "builds", "accepted-races")
_MEANT_FOR_US = re.compile(r"(tools?[._-])?(concurrency[_-])?h[arn]{2,3}[aei]?s+([_-]builds)?", re.IGNORECASE)
_BUILD_KEYS = ("python", "requires", "env", "git", "engine")


@dataclass(frozen=True)
class NamedBuild:
    python: str = ""
    requires: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    git: str = ""
    engine: str = ""


@dataclass(frozen=True)
class Config:
    folder: str  # paths in it are relative to this
    timeout: float = DEFAULT_TIMEOUT
    builds: Mapping[str, NamedBuild] = field(default_factory=dict)
    stall: float = DEFAULT_STALL
    accepted_races: tuple[str, ...] = ()

    def build(self, name: str) -> NamedBuild:
        """For use. Its settings become arguments and variables, which cannot hold every text that TOML can."""
        named = self.builds[name]
        for text in (named.python, *named.requires, *named.env, *named.env.values(), named.git, named.engine):
            problem = f"tool.harness.builds.{name} has {text!r}, which"
            if "\0" in text:
                raise UsageError(f"{problem} holds a null character. Remove it.")
            try:
                os.fsencode(text)
            except UnicodeEncodeError as error:
                advice = "Use a UTF-8 locale, or set PYTHONUTF8=1."
                raise UsageError(f"{problem} this locale's {error.encoding} cannot express. {advice}") from None
        return named


def load(start: str = ".") -> Config:
    folder = start = os.path.abspath(start)
    while not os.path.isfile(path := os.path.join(folder, "pyproject.toml")):
        if folder == os.path.dirname(folder):
            return Config(start)
        folder = os.path.dirname(folder)
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
        return _parse(text, folder) if re.search(r"h[arn]{2,3}[aei]?s", text, re.IGNORECASE) else Config(folder)
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 ({error}). Save it as UTF-8, which TOML requires.") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {error}") from None


def read_toml(path: str) -> dict[str, Any]:
    """All of it, or nothing if there is none."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            return _toml(file.read())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise BuildError(f"{path}: {error}") from None


def _toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("its arrays or tables are nested too deeply to be read. Flatten them.") from None


def _parse(text: str, folder: str) -> Config:
    document = _toml(text)
    tools = _table(document.get("tool", {}), "tool")
    tables = [*document, *(f"{top}.{name}" for top, v in document.items() if isinstance(v, dict) for name in v)]
    for name in tables:
        if name != "tool.harness" and _MEANT_FOR_US.fullmatch(name):
            raise ValueError(f"[{name}] is not read. Did you mean [tool.harness]?")
    table = _table(tools.get("harness", {}), "tool.harness", _KEYS)
    timeout = _seconds(table, "timeout", DEFAULT_TIMEOUT, "as in timeout = 30", may_be_zero=False)
    stall = _seconds(table, "stall", DEFAULT_STALL, "or 0 for never", may_be_zero=True)
    builds = _table(table.get("builds", {}), "tool.harness.builds")
    named = {name: _build(value, f"tool.harness.builds.{name}") for name, value in builds.items()}
    return Config(folder, timeout, named, stall, _races(table.get("accepted-races", [])))


def _races(value: Any) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list) or not all(isinstance(name, str) and ":" in name for name in names):
        example = 'accepted-races = ["mylib.cache:Cache.get"]'
        raise ValueError(f"tool.harness.accepted-races must list races as their findings name them, as in {example}.")
    return tuple(name.strip() for name in names)


def _seconds(table: dict[str, Any], name: str, default: float, advice: str, *, may_be_zero: bool) -> float:
    value: float = table.get(name, default)
    if type(value) not in (int, float) or not 0 <= value < float("inf") or (value == 0 and not may_be_zero):
        shown = "a table" if isinstance(value, dict) else repr(value)
        raise ValueError(f"tool.harness.{name} is {shown}. Give a number of seconds, {advice}.")
    return min(value, LONGEST_TIMEOUT)


def _table(value: Any, key: str, known: tuple[str, ...] = ()) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"{key} must be a table. Write it as [{key}], with its keys on the lines below.")
    for name in value if known else ():
        if name not in known:
            advice = did_you_mean(name, known)
            if name[:1].isdigit():
                advice += ' A build name with a dot needs quotes: [tool.harness.builds."v1.2"].'
            raise ValueError(f"unknown key {key}.{name}. {advice}")
    return value


def _build(value: Any, key: str) -> NamedBuild:
    table = _table(value, key, _BUILD_KEYS)
    for name in ("python", "git", "engine"):
        if not isinstance(table.get(name, ""), str):  # 3.10 as a number would be 3.1
            raise ValueError(f"{key}.{name} must be a string. Put it in quotes.")
    if table.get("engine") and not re.fullmatch(r"[\w.]+:[\w.]+", table["engine"]):
        raise ValueError(f'{key}.engine is {table["engine"]!r}. Write it as "module:factory".')
    if table.get("git", "").startswith("git:"):
        raise ValueError(f'{key}.git is {table["git"]!r}. Give the revision alone, as in git = "v1.2".')
    requires = table.get("requires", [])
    if isinstance(requires, str):
        requires = [requires]
    if not isinstance(requires, list) or not all(isinstance(one, str) for one in requires):
        raise ValueError(f'{key}.requires must be a list of strings, as in requires = ["loguru==0.5.0"].')
    variables = _variables(table.get("env", {}), f"{key}.env")
    return NamedBuild(
        table.get("python", ""), tuple(requires), variables, table.get("git", ""), table.get("engine", "")
    )


def _variables(value: Any, key: str) -> dict[str, str]:
    for name, setting in _table(value, key).items():
        if type(setting) not in (str, int) or "=" in name:
            raise ValueError(f"{key}.{name} must be a plain string. Put it in quotes.")
    return {name: str(setting) for name, setting in value.items()}
