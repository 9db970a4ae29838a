"""On the controller: write the replay files that came in reports."""

from __future__ import annotations

import shlex
import warnings
from dataclasses import replace
from pathlib import Path

import pytest

from ...model.results import Result


def keep(run: Result, start: Path) -> Result:
    """The path is made here. The worker's own is on another disk, and no worker may choose where this one writes."""
    search = run.exploration
    if not (search and search.replay_text):
        return run
    from ...search import findings, replay_file

    name = replay_file.path_for(run.target, search.replay_text)
    try:
        findings.store(str(start / name), search.replay_text)
    except OSError as error:
        with warnings.catch_warnings():
            warnings.simplefilter("always")  # as an error it would end the run
            warnings.warn(pytest.PytestWarning(f"{start / name} cannot be written: {error.strerror}"), stacklevel=1)
        return replace(run, exploration=replace(search, replay=None))
    command = shlex.join(["harness", "replay", name])
    return replace(run, command=command, exploration=replace(search, replay=str(start / name)))
