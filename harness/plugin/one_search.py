"""Make the search of one test or scenario, within its share of the budget, and so that a signal does not lose it."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pytest

from ..kit.outcome import Outcome
from ..model.results import Exploration, Result
from ..model.targets import Target
from ..running.interruption import Interrupted
from ..running.runner import Options
from ..search import wording
from . import budget, launching
from .results import collector
from .watch import watching

_FEW_SCHEDULES = 3


def run(item: pytest.Item, target: Target, build: str, options: Options) -> Result:
    """A test that gets no time for even one schedule is skipped."""
    config = item.config
    with budget.of(config).share(item) as seconds:
        if seconds == 0:
            nothing = Exploration(0, seed=options.seed, out_of_time=True)
            blank = Result(target.label, build, Outcome.SKIPPED, exploration=nothing)
            return wording.not_searched(blank, wording.NO_TIME)
        options = replace(options, time_budget=seconds, max_delay=config.option.harness_max_delay)
        with watching.search_under_way() as on_schedules, _reported_if_interrupted(config):
            result = launching.run(config, target, build, options, on_schedules)
    search = result.exploration
    if search is None or not search.out_of_time:
        return result
    if search.schedules < _FEW_SCHEDULES and not search.least_delay:
        budget.of(config).note_too_small_a_share()
    if result.outcome is Outcome.ERROR and not search.schedules:
        return wording.not_searched(result, result.message)
    return result


@contextmanager
def _reported_if_interrupted(config: pytest.Config) -> Iterator[None]:
    """The collector takes the result from the exception. Where there is a watcher, that one answers SIGTERM."""
    if hasattr(config, "workerinput"):
        yield
        return

    def on_sigterm(number: int, frame: object) -> None:
        config.add_cleanup(_die_of_sigterm)
        raise KeyboardInterrupt

    is_free = signal.getsignal(signal.SIGTERM) is signal.SIG_DFL and not watching.is_on()
    handles = is_free and threading.current_thread() is threading.main_thread()
    if handles:
        signal.signal(signal.SIGTERM, on_sigterm)
    try:
        yield
    except Interrupted:
        collector.of(config)
        raise
    finally:
        if handles:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _die_of_sigterm() -> None:
    sys.stdout.flush()
    os.kill(os.getpid(), signal.SIGTERM)
