"""The question that the proof puts to the wakers, against its plain definition."""

import random

import pytest

from harness.inspection.linux.procfs import ThreadState
from harness.inspection.proof.wakers import Wakers, any_of, in_processes, may_run


def some(rng, numbers):
    return frozenset(rng.sample(numbers, rng.choice([0, 1, 2, 3])))


@pytest.mark.parametrize("seed", range(4))
def test_a_thread_may_run_exactly_if_a_chain_of_wakers_leads_to_it(seed):
    rng, sizes = random.Random(seed), set()
    for _ in range(300):
        threads = [ThreadState(rng.randrange(6), tid, 0, "S", 0, 0, 1, False, 0, 0, 0, None) for tid in range(8)]
        waits = {
            thread: any_of(
                [
                    in_processes(some(rng, range(7))),
                    Wakers(outside="is running" * (rng.random() < 0.1)),
                ]
            )
            for thread in threads
        }
        ending, live = some(rng, range(7)), set()
        for _ in threads:
            pids = {one.pid for one in live} | ending
            live = {t for t, w in waits.items() if w.outside or w.processes & pids}
        assert sorted(one.tid for one in may_run(waits, ending)) == sorted(one.tid for one in live)
        sizes.add(len(live))
    assert {0, 4, 8} <= sizes
