"""Exact statistics for runs that fail only sometimes."""

from __future__ import annotations

import math

from ..model.results import Rate

SIGNIFICANCE = 0.05


def _log_choose(n: int, k: int) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)


def _at_least(k: int, n: int, p: float) -> float:
    return sum(math.exp(_log_choose(n, i) + i * math.log(p) + (n - i) * math.log1p(-p)) for i in range(k, n + 1))


def _lower_bound(k: int, n: int) -> float:
    """The rate at which k or more of n would be just too surprising."""
    if k in (0, n):
        return (SIGNIFICANCE / 2) ** (1 / n) if k else 0.0
    low, high = 0.0, 1.0
    for _ in range(45):
        middle = (low + high) / 2
        low, high = (middle, high) if _at_least(k, n, middle) < SIGNIFICANCE / 2 else (low, middle)
    return low


def rate(failures: int, runs: int) -> Rate:
    """With its 95% Clopper-Pearson interval."""
    return Rate(failures, runs, _lower_bound(failures, runs), 1 - _lower_bound(runs - failures, runs))


def fisher(buggy: int, buggy_runs: int, fixed: int, fixed_runs: int) -> float:
    """Fisher's exact test, one-sided: the chance of the buggy side failing this much more, were both builds alike."""
    failures, whole = buggy + fixed, _log_choose(buggy_runs + fixed_runs, buggy + fixed)
    splits = range(buggy, min(failures, buggy_runs) + 1)
    chance = sum(math.exp(_log_choose(buggy_runs, k) + _log_choose(fixed_runs, failures - k) - whole) for k in splits)
    return SIGNIFICANCE if math.isclose(chance, SIGNIFICANCE) else min(1.0, chance)  # rounding must not tip a verdict


def runs_needed(failures: int, runs: int) -> int:
    """The runs a side that would settle it, if the buggy build kept its rate and the fixed one stayed clean."""
    more = failures
    while fisher(more, needed := max(math.ceil(more * runs / failures), runs + 1), 0, needed) >= SIGNIFICANCE:
        more += 1
    return needed


def in_words(rate: Rate) -> str:
    interval = f"{_percent(rate.low)} to {_percent(rate.high)}"
    return f"{rate.failures} of {rate.runs} ({_percent(rate.failures / rate.runs)}; 95% interval {interval})"


def _percent(share: float) -> str:
    return f"{share * 100:.{0 if share == 0 or 0.1 <= share <= 0.99 or share == 1 else 1 if share > 0.005 else 3}f}%"


def trust(buggy: Rate, fixed: Rate, p_value: float) -> str:
    """How far the fixed side's clean runs can be trusted."""
    chance = f"one-sided Fisher's exact test, p = {p_value:.2g}"
    if p_value >= SIGNIFICANCE and buggy.failures == buggy.runs:
        return "The bug struck in every run of the buggy build, so it is taken to be deterministic."
    if p_value >= SIGNIFICANCE:
        return (
            f"The fixed build's {fixed.runs} clean runs could be luck ({chance}). "
            f"At this failure rate, about --runs {runs_needed(buggy.failures, buggy.runs)} would settle it."
        )
    return (
        f"The fixed build's {fixed.runs} clean runs are unlikely to be luck ({chance}), "
        f"though a bug that strikes in less than {_percent(fixed.high)} of runs could remain."
    )
