"""Bugs that strike only sometimes."""

import random

import pytest
from scipy import stats
from workshop import offline_workshop  # noqa: F401  (the `shop` fixture)

from harness import Outcome
from harness.comparison import statistics, verdicts
from harness.model.results import Result


def samples(seed):
    choose = random.Random(seed)
    for _ in range(100):
        runs = choose.choice([1, 2, 5, choose.randint(1, 40), choose.randint(1, 400)])
        yield choose.choice([0, 1, runs, choose.randint(0, runs)]), runs


def test_intervals_are_scipys():
    for failures, runs in samples(1):
        rate, exact = statistics.rate(failures, runs), stats.binomtest(failures, runs).proportion_ci(method="exact")
        assert (rate.low, rate.high) == pytest.approx(tuple(exact), abs=1e-9)


def test_p_values_are_scipys():
    for (a, n), (b, m) in zip(samples(2), samples(3), strict=True):
        exact = stats.fisher_exact([[a, n - a], [b, m - b]], alternative="greater").pvalue
        assert statistics.fisher(a, n, b, m) == pytest.approx(exact, rel=1e-8)


def test_the_runs_that_are_advised_would_settle_it():
    for failures, runs in samples(4):
        if failures and statistics.fisher(failures, runs, 0, runs) >= 0.05:
            needed = statistics.runs_needed(failures, runs)
            assert needed > runs and statistics.fisher(needed * failures // runs, needed, 0, needed) < 0.05


@pytest.mark.parametrize(("runs", "verdict", "status"), [(4, "inconclusive", 1), (10, "fixed", 0)])
def test_a_bug_in_every_other_run(shop, runs, verdict, status):
    shop.write("pyproject.toml", '[tool.harness.builds.old]\nenv = { BUG = "1" }')
    source = """
        import os
        if "BUG" in os.environ:
            counter = os.open("counter", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
            os.write(counter, b".")
            assert os.lseek(counter, 0, os.SEEK_CUR) % 2
    """
    done = shop.compare("old", "current", "--runs", runs, "-n", 2, shop.write("check.py", source))
    assert (done.status, done.verdicts) == (status, [verdict])
    (found,) = done.report["comparisons"]
    assert [(found[side]["failures"], found[side]["runs"]) for side in ("buggy_rate", "fixed_rate")] == [
        (runs // 2, runs),
        (0, runs),
    ]
    assert (found["p_value"] < 0.05) == (verdict == "fixed")


@pytest.mark.parametrize("runs", [2, 3, 4])
def test_fixed_never_stands_beside_could_be_luck(runs):
    for failures in range(1, runs + 1):
        outcomes = [Outcome.FAILED] * failures + [Outcome.PASSED] * (2 * runs - failures)
        results = [Result("it", "build", outcome) for outcome in outcomes]
        found = verdicts.compare("it", "old", "new", None, results, range(runs), range(runs, 2 * runs))
        assert ("could be luck" in found.explanation) == (found.verdict != "fixed")
