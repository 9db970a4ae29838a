"""Every process works out the same turns from the same events, and a recorded order of processes can be followed."""

import random

import pytest

from harness.agent.explorer.core.interfaces import Outside
from harness.agent.explorer.core.schedule import Turn
from harness.agent.explorer.driver.processes.events import Begins, Ends, Steps, Waits
from harness.agent.explorer.driver.processes.table import ROOT, Table
from harness.agent.explorer.strategies.follow import Follow
from harness.agent.explorer.strategies.mix import Plan
from harness.agent.explorer.strategies.profile import Profile


def scripts(seed):
    """For each process: steps, and sleeps in microseconds."""
    draw = random.Random(seed)
    names = [ROOT, *(f"{ROOT}f{number}" for number in range(1, draw.randint(2, 4)))]
    return {name: [draw.choice([0, 0, 0, 1000, 10**6]) for _ in range(draw.randint(1, 8))] for name in names}


def run(table, left):
    """Return the events and the turns."""
    events = [Begins(name, 0, 0) for name in left if name != ROOT]
    changes = [table.apply(event) for event in events]
    turns = []
    while table.live:
        actor, now = table.running, table.clock.now
        if actor.waits and now < actor.waits.deadline:  # The end of another process wakes all the rest.
            events.append(actor.waits._replace(now=now))
        elif not left[actor.name]:
            events.append(Ends(actor.name, now, False))
        elif sleep := left[actor.name].pop():
            events.append(Waits(actor.name, now, (), now + sleep, sleep, True, False))
        else:
            events.append(Steps(actor.name, now, 1, "writes", "", ((-1, "", True),)))
        changes.append(table.apply(events[-1]))
        if changes[-1]:
            turns.append(Turn(actor.name, actor.steps, changes[-1].ending))
    return events, turns


@pytest.mark.parametrize("strategy", ["random", "pct", "pos", "surw"])
def test_a_copy_agrees_and_a_replay_follows(strategy):
    def table(seed):
        return Table(Plan(strategy, seed, None, None).begin(Profile()), 1, 0, Outside())

    for seed in range(60):
        events, turns = run(table(seed), scripts(seed))
        copy = table(seed)
        changes = [change for change in map(copy.apply, events) if change]
        assert [(change.before.name, change.ending) for change in changes] == [(one.actor, one.ending) for one in turns]
        assert run(Table(Follow(turns), 1, 0, Outside()), scripts(seed)) == (events, turns)
