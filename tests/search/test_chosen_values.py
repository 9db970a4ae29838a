"""A schedule's chosen values, from the scheduler through sampling, following and shrinking."""

import itertools

import pytest

from harness.agent.explorer.core import scheduler
from harness.agent.explorer.core.actors import Actor
from harness.agent.explorer.core.interfaces import Host, Outside
from harness.agent.explorer.core.operations import BEGINNING
from harness.agent.explorer.core.schedule import CHOSE, Loops, Turn
from harness.agent.explorer.driver import shrinking
from harness.agent.explorer.strategies import mix
from harness.agent.explorer.strategies.follow import Follow
from harness.agent.explorer.strategies.profile import Profile

DELAYS = [0, 5, 12]


def run(strategy, count):
    """The delays that an actor which is no thread gets, and the schedule that is recorded."""
    host, actor, recorded = Host(), Actor("timer"), []
    host.on_choice = recorded.append
    running = scheduler.Scheduler(host, Outside(), strategy, Loops(), {})
    try:
        return tuple(running.pick(running.main, actor, BEGINNING, DELAYS) for _ in range(count)), recorded
    finally:
        running.let_go()


@pytest.mark.parametrize("name", ["random", "pct", "pos", "surw"])
def test_sampled_values_are_followed(name):
    runs = [run(mix.Plan(name, seed, None, Loops()).begin(Profile()), 2) for seed in range(400)]
    assert {delays for delays, _ in runs} == set(itertools.product(DELAYS, repeat=2))
    assert [run(Follow(recorded), 2) for _, recorded in runs] == runs


def test_shrinking_keeps_only_the_values_that_matter():
    def trial(turns):
        delays, recorded = run(Follow(turns), 9)
        return recorded if delays[2] and delays[6] else None

    found = [Turn("timer", number, CHOSE, 12) for number in range(1, 10)]
    assert shrinking.shrink(found, trial, lambda _: True) == [found[2]._replace(value=5), found[6]._replace(value=5)]
