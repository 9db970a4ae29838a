"""Parse a build as typed. Nothing is installed or run here, so a mistake shows before any work begins."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..config import Config
from ..model.errors import UsageError, did_you_mean
from . import requirements

CURRENT = "current"
REFERENCE = "reference"
_REFERENCE_ENGINE = "reference_engine:from_environment"
WORKING_TREE = "."  # as a git revision
_MANAGED = re.compile(r"(pip|git)(\d(?:\.\d+){0,2}t?)?:(.*)", re.DOTALL)
_INTERPRETER = re.compile(r"(?:python|pypy)(\d(\.\d+){0,2}t?)?")


@dataclass(frozen=True)
class Spec:
    text: str
    python: str = ""  # a name or a path; empty for the harness's own interpreter
    requires: tuple[str, ...] = ()
    git: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    engine: str = ""
    folder: str = ""  # of the configuration that names it
    switches: tuple[str, ...] = ()

    @property
    def is_managed(self) -> bool:
        """Whether the harness makes an environment for it."""
        return bool(self.requires or self.git)


def reference_switches() -> tuple[str, ...]:
    from reference_engine.bugs import SWITCHES

    return tuple(SWITCHES)


def parse(text: str, config: Config) -> Spec:
    if text in config.builds:
        return _named(text, config)
    if managed := _MANAGED.fullmatch(text):
        return _managed(managed, config)
    if text == CURRENT:
        return Spec(text)
    if text.partition("+")[0] == REFERENCE and not (os.sep in text and os.path.exists(text)):
        return _reference(text)
    if _INTERPRETER.fullmatch(text):
        return Spec(text, text, folder=config.folder)
    if (os.sep in text and ":" not in text) or os.path.exists(text):
        return Spec(text, _path(os.path.abspath(os.path.expanduser(text)), "The build"), folder=config.folder)
    raise UsageError(
        f"Unknown build {text!r}. {_suggestion(text, config)} A build is reference[+SWITCH], python3.X, a path to an "
        "interpreter or a virtual environment, pip:REQUIREMENTS, git:REVISION, or a name under [tool.harness.builds]."
    )


def _named(name: str, config: Config) -> Spec:
    named, key = config.build(name), f"tool.harness.builds.{name}"
    python = f"python{named.python}" if re.fullmatch(r"\d[\d.]*t?", named.python) else named.python
    if python and not _INTERPRETER.fullmatch(python):
        python = _path(os.path.join(config.folder, os.path.expanduser(python)), f"{key}.python")
    try:
        requires = tuple(one for entry in named.requires for one in requirements.split(entry, config.folder))
    except UsageError as error:
        raise UsageError(f"{key}.requires: {error}") from None
    return Spec(name, python, requires, named.git, named.env, named.engine, config.folder)


def _managed(found: re.Match[str], config: Config) -> Spec:
    text, kind, version, rest = found[0], found[1], found[2], found[3].strip()
    python = f"python{version}" if version else ""
    if not rest:
        raise UsageError(f"The build {text!r} names nothing. Write it like pip:loguru==0.5.0, or git:HEAD~1.")
    if kind == "git":
        return Spec(text, python, git=rest, folder=config.folder)
    return Spec(text, python, requirements.split(rest, os.getcwd()), folder=config.folder)


def _suggestion(text: str, config: Config) -> str:
    first = text.partition("+")[0]
    if first in reference_switches():
        return f"Did you mean 'reference+{text}'?"
    if ":" in text or "==" in text:
        kind, _, rest = text.rpartition(":")
        return f"Did you mean '{'git' if kind[:1] == 'g' else 'pip'}:{rest}'?"
    if re.fullmatch(r"(?:py)?[23]\.\d+(\.\d+)?t?", text):
        return f"Did you mean 'python{text.removeprefix('py')}'?"
    if re.fullmatch(r"HEAD.*|.*[~^]\d*|main|master|v\d.*|[0-9a-f]{7,40}", text):
        return f"Did you mean 'git:{text}'?"
    return did_you_mean(first, [REFERENCE, CURRENT, *config.builds])


def _reference(text: str) -> Spec:
    words = text.split("+")[1:]
    known = reference_switches() if words else ()
    for word in words:
        if word not in (*known, "all"):
            raise UsageError(f"Unknown switch {word!r} in the build {text!r}. {did_you_mean(word, [*known, 'all'])}")
    switches = tuple(switch for switch in known if switch in words or "all" in words)
    return Spec(text, env={"REFERENCE_ENGINE_BUGS": ",".join(switches)}, engine=_REFERENCE_ENGINE, switches=switches)


def _path(path: str, what: str) -> str:
    """Not resolved: a virtual environment's interpreter is a link, and only its own path selects the environment."""
    interpreter = os.path.join(path, "bin", "python") if os.path.isdir(path) else path
    if not os.path.isfile(interpreter) or not os.access(interpreter, os.X_OK):
        folder, name = os.path.split(path)
        near = os.listdir(folder) if os.path.isdir(folder) and not os.path.exists(path) else []
        advice = did_you_mean(name, near, "Check the path.")
        if any(os.path.exists(os.path.join(path, file)) for file in ("pyproject.toml", "setup.py")):
            advice = f"To install the project that is there, write 'pip:{path}'."
        raise UsageError(f"{what} {path} is neither an interpreter nor an environment with bin/python. {advice}")
    return os.path.normpath(interpreter)
