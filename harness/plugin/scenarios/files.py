"""Decide who collects a file that may hold scenarios."""

from __future__ import annotations

import os
import re
from pathlib import Path

import pytest

from ...discovery.catalogue import is_scenario_file
from ...discovery.declarations import read_scenarios
from ...model import systems


def collectors_for(
    path: Path, source: bytes, parent: pytest.Collector, theirs: list[pytest.Collector]
) -> list[pytest.Collector]:
    found = read_scenarios(str(path), os.path.relpath(path, parent.config.invocation_params.dir))
    if not is_scenario_file(source, found):
        return theirs
    ours: pytest.Collector
    if systems.lack():
        from ..unsupported import SkippedFile

        ours = SkippedFile.from_parent(parent, path=path, scenarios=found)
    else:
        from . import items

        items.register(parent.config)
        ours = items.ScenarioFile.from_parent(parent, path=path, scenarios=found)
    # A file that also has ordinary tests must be imported for them.
    tests = {name.decode() for name in re.findall(rb"(?m)^(?:async )?(?:def|class) ((?:test|Test)\w*)", source)}
    has_ordinary_tests = found[0].function and tests - {one.function for one in found}
    return [ours, *theirs] if has_ordinary_tests else [ours]
