"""The command that runs one test of this session in a pytest of its own, with the options that bear on it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from .. import pytest_internals
from ..model.targets import Command
from ..running.suite_server import SuiteServer

# They choose tests, workers or reports. A replay file keeps the command, so it must not depend on them.
_DROPPED_GROUPS = ("harness", "xdist", "cov", "terminal reporting")
_DROPPED = (
    *("-c", "--config-file", "--rootdir", "--basetemp", "--debug", "--pdb", "--timeout", "--log-file", "--pyargs"),
    *("-x", "--exitfirst", "--maxfail", "--ignore", "--ignore-glob", "--deselect", "--junitxml", "--junit-xml"),
    *("--lf", "--last-failed", "--lfnf", "--last-failed-no-failures", "--ff", "--failed-first", "--nf", "--new-first"),
    *("--sw", "--stepwise", "--sw-skip", "--stepwise-skip", "--sw-reset", "--stepwise-reset", "--cache-clear"),
)
_OPTIONS = pytest.StashKey[list[str]]()


@dataclass(frozen=True)
class OneTest(Command):
    name: str = ""

    @property
    def label(self) -> str:
        return self.name


class _Word(str):
    """It keeps its identity through the parser, which tells the path in `--cov src src` from the value."""


def _command(config: pytest.Config, more: Sequence[str]) -> tuple[str, ...]:
    """Its paths are relative to where pytest was started, so that it serves in any copy of the project."""
    if _OPTIONS not in config.stash:
        # Given only one test, pytest might find another root and another ini file.
        places, start = {"--rootdir": config.rootpath, "--config-file": config.inipath}, config.invocation_params.dir
        settings = [f"{name}={os.path.relpath(path, start)}" for name, path in places.items() if path]
        config.stash[_OPTIONS] = ["-qq", *settings, *typed_options(config)]
    return ("pytest", *config.stash[_OPTIONS], *more)


def target(item: pytest.Item, more: Sequence[str] = ()) -> OneTest:
    """`more` are further options."""
    name = name_of(item)
    return OneTest((*_command(item.config, more), name), name=name)


def suite_server(config: pytest.Config, items: Iterable[pytest.Item], more: Sequence[str] = ()) -> SuiteServer:
    """For the targets of these items. It starts when it is first needed, and ends with this pytest."""
    paths = dict.fromkeys(item.path for item in items)
    server = SuiteServer(
        _command(config, more), [os.path.relpath(path, config.invocation_params.dir) for path in paths]
    )
    config.add_cleanup(server.close)
    return server


def name_of(item: pytest.Item) -> str:
    inside = [node.name for node in item.listchain() if not isinstance(node, pytest.File) and node.path == item.path]
    return "::".join([os.path.relpath(item.path, item.config.invocation_params.dir), *inside])


def _expanded(words: Iterable[object], start: Path) -> Iterator[_Word]:
    for word in map(str, words):
        if word.startswith("@") and (start / word[1:]).is_file():
            yield from _expanded((start / word[1:]).read_text("utf-8").splitlines(), start)
        else:
            yield _Word(word)


def typed_options(config: pytest.Config) -> Iterator[str]:
    """Those that bear on how a test runs."""
    words = list(_expanded(config.invocation_params.args, config.invocation_params.dir))
    paths = set(map(id, pytest_internals.paths_among(config, words)))
    dropped = {"--", *_DROPPED, *pytest_internals.option_names(config, _DROPPED_GROUPS)}
    keep = False
    for word in (word for word in words if id(word) not in paths):
        if word.startswith("-"):  # any other word is a value of the option before it
            keep = (word.partition("=")[0] if word.startswith("--") else word[:2]) not in dropped
        if keep:
            yield str(word)
