"""Hand a pytest item's work to the runner."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

import pytest

from .. import config as configuration
from ..builds import spec as specs
from ..kit.outcome import Outcome
from ..model.errors import UsageError
from ..model.results import Result
from ..model.targets import Target
from ..running.runner import Options, Runner
from . import stalls

_RUNNER = pytest.StashKey[Runner]()


def runner(config: pytest.Config) -> Runner:
    if _RUNNER not in config.stash:
        config.stash[_RUNNER] = Runner(configuration.load(str(config.rootpath)))
    return config.stash[_RUNNER]


def _print_past_the_capture(config: pytest.Config, warning: str) -> None:
    capture = config.pluginmanager.get_plugin("capturemanager")
    with capture.global_and_fixture_disabled() if capture else nullcontext():
        print(warning, file=sys.stderr, flush=True)


@contextmanager
def prepared(config: pytest.Config, options: Options) -> Iterator[Runner]:
    """In the folder where pytest was started, whichever one the tests have moved to: replay files belong there."""
    here = os.open(os.curdir, os.O_RDONLY)
    try:
        os.chdir(config.invocation_params.dir)
        options = replace(options, stall=stalls.seconds(config, config.option), variables=config.option.showlocals)
        options = replace(options, native=config.option.harness_native)
        yield replace(runner(config), options=options, on_warning=partial(_print_past_the_capture, config))
    finally:
        os.fchdir(here)
        os.close(here)


def run(
    config: pytest.Config,
    target: Target,
    build: str,
    options: Options,
    on_schedules: Callable[[int, int], None] = lambda done, budget: None,
) -> Result:
    try:
        with prepared(config, options) as ours:
            return replace(ours, on_schedules=on_schedules).run(target, specs.parse(build, ours.config))
    except UsageError as error:
        return Result(target.label, build, Outcome.ERROR, message=str(error))
