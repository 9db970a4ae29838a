"""Strategies, the shrinker and the replay file, on seeded models of programs."""

import itertools
import random
from collections import Counter

import pytest

from harness.agent.explorer.core.actors import Actor
from harness.agent.explorer.core.operations import WRITES, Site
from harness.agent.explorer.core.schedule import AWAY, CHOSE, ENDED, OPEN, PAUSED, WAITS, Loops, Turn
from harness.agent.explorer.driver import shrinking
from harness.agent.explorer.strategies import bounded, mix
from harness.agent.explorer.strategies.profile import Profile, sample
from harness.search import replay_file
from harness.search.replay_file import Mark, Saved, Schedule


def run(strategy, lengths):
    """The order of steps, for threads that each write one key so many times."""
    actors = [Actor(name) for name in "abcd"[: len(lengths)]]
    left = {
        actor: [Site(hash((actor.name, step)), "x", WRITES, 0, "model.py", step) for step in range(length)]
        for actor, length in zip(actors, lengths, strict=True)
    }
    order, current = "", None
    for actor in actors:
        actor.site, actor.trail = left[actor][0], list(left[actor])
    while ready := [actor for actor in actors if left[actor]]:
        current = strategy.choose(ready, current if current in ready else None)
        order += current.name
        left[current].pop(0)
        current.site = (left[current] or [current.site])[0]
    return order, actors


def interleavings(lengths):
    steps = "".join(name * length for name, length in zip("abcd", lengths, strict=False))
    return set(map("".join, itertools.permutations(steps)))


def preemptions(order):
    return sum(a != b and a in order[at + 1 :] for at, (a, b) in enumerate(itertools.pairwise(order)))


def orders_of(only, lengths, count, seed=0):
    plans, orders = mix.Mix(seed, 0, only), []
    for number in range(count):
        plan = plans.plan(number)
        strategy = plan.begin(plans.profile)
        order, actors = run(strategy, lengths)
        plans.learn(plan, sample(actors), went_away=False)
        plans.learn_the_choices(plan, strategy.findings())
        orders.append(order)
    return orders


@pytest.mark.parametrize("seed", range(10))
def test_the_bounded_search_runs_all_that_it_claims(seed):
    chance = random.Random(seed)
    lengths = [chance.randint(1, 3), chance.randint(1, 3), *[chance.randint(1, 2)] * chance.randint(0, 1)]
    planner, seen, everything = bounded.Planner(), set(), interleavings(lengths)
    while not planner.exhausted:
        strategy = bounded.Bounded(None, Profile(), planner.orders)
        seen.add(run(strategy, lengths)[0])
        before = planner.bound
        planner.learn(strategy.findings())
        if planner.bound != before:
            assert seen == {order for order in everything if preemptions(order) <= planner.bound}
    assert seen == everything


@pytest.mark.parametrize("name", ["random", "pct", "pos", "surw"])
def test_a_sampler_can_reach_every_interleaving(name):
    assert set(orders_of(name, [2, 3], 2000)) == interleavings([2, 3])


def test_surw_is_uniform_where_the_threads_differ_in_length():
    counts = Counter(orders_of("surw", [1, 7], 4000))
    assert len(counts) == 8
    assert all(400 < count < 600 for count in counts.values())


def test_pause_soon_tries_every_single_preemption():
    one_pause = {"a" * at + "b" * 6 + "a" * (6 - at) for at in range(1, 6)}
    assert one_pause <= set(orders_of("pause", [6, 6], 60))


@pytest.mark.parametrize("name", ["", *sorted(set(mix.STRATEGIES) - {mix.BOUNDED, mix.DPOR, "held-at-fork"})])
def test_a_seed_settles_every_choice(name):
    first, again, other = (orders_of(name, [3, 3, 3], 40, seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("seed", range(20))
def test_shrinking_keeps_the_finding_and_reaches_its_one_preemption(seed):
    chance = random.Random(seed)
    window = chance.randrange(1, 9)

    def happen(turns):
        done, order, happened = dict.fromkeys("abc", 0), "", []
        for thread, steps, ending, *_ in [*turns, *(Turn(name, 0, OPEN) for name in done)]:
            until = steps if ending == PAUSED else 10
            if until > done[thread]:
                order, done[thread] = order + thread * (until - done[thread]), until
                happened.append(Turn(thread, until, PAUSED if until < 10 else ENDED))
        return happened if order[: order.index("b")].count("a") == window else None

    order = [*"a" * window, "b", *chance.sample("a" * (10 - window) + "b" * 9 + "c" * 10, 29 - window)]
    found = happen([Turn(name, order[: at + 1].count(name), PAUSED) for at, name in enumerate(order)])
    shrunk = shrinking.shrink(found, happen, lambda _: True)
    assert happen(shrunk) == shrunk
    assert shrinking.cost(found)[0] > shrinking.cost(shrunk)[0] == 1


@pytest.mark.parametrize("seed", range(20))
def test_a_replay_file_opens_as_it_was_saved(seed, tmp_path):
    chance = random.Random(seed)

    def text():
        return "".join(chance.choices('a é"\\\n\0\udcff,]', k=chance.randrange(6)))

    turns = tuple(
        Turn(chance.choice(["0", "0.1", "0f1.2"]), chance.randrange(999), ending, seed * (ending == CHOSE))
        for ending in chance.choices([PAUSED, WAITS, AWAY, CHOSE], k=chance.randrange(5))
    )
    marks = tuple(Mark(text(), text(), text()) for _ in turns)
    schedule = Schedule(turns, seed, seed + 1, (text(),), (), Loops(8, bool(seed % 2)), {text(): 5}, marks)
    saved = Saved((text(), text()), text(), "3.11.7", "hung", schedule, chance.choice([None, 1.5]), (text(),))
    (tmp_path / "saved.json").write_text(replay_file.dumps(saved))
    loaded = replay_file.load(str(tmp_path / "saved.json"))
    assert (loaded, loaded.schedule.outlasted) == (saved, schedule.outlasted)
