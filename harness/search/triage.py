"""Search a test that nobody wrote for a search, and keep as a finding only what should fail its run.

Such a test may guard itself with a short timeout, or want a thread to die. So the first round skips no time while work
could run. Further rounds with delays follow only if those could matter, and what they find is merely listed.
"""

from __future__ import annotations

from dataclasses import replace

from ..agent.explorer.core import gaps
from ..agent.explorer.core.rules import USUAL_MAX_DELAY
from ..kit.outcome import Outcome
from ..model.results import FINDINGS, Exploration, Result
from . import wording
from .search import Found, Round, Searcher

_MOST_LOWER_ROUNDS = 4
_LOWER = 0.95  # of the least delay so far; just below it, the same timer would only be found again
_PART_FOR_DELAYS, _LEAST_FOR_DELAYS = 0.3, 0.4  # of a time budget, and the seconds below which that part is of no use
_TO_SETTLE = (
    1.5  # seconds for each step after a first schedule that went wrong, whose replays may have spent the budget
)


def run(searcher: Searcher, max_delay: int | None, *, has_passed: bool) -> Found:
    """With a `max_delay`, the user has asked for the findings that need a delay too."""
    first = Round(max_delay or 0)
    if max_delay is None and searcher.seconds_left * _PART_FOR_DELAYS >= _LEAST_FOR_DELAYS:
        first = replace(first, part_of_the_time=1 - _PART_FOR_DELAYS)
    found = searcher.run(first)
    if has_passed and found.result.outcome in FINDINGS and _search_of(found).schedules <= 1:
        searcher.allow_at_least(_TO_SETTLE)
        usual = searcher.baseline()
        if not usual.passes:
            reason = wording.NO_TIME_TO_CHECK if searcher.seconds_left <= 0 else wording.FAILS_ALONE
            return _not_searched(found.result, f"{reason} {wording.ending(found.result)}", searcher)
        if usual.raises:
            first = replace(first, expected=usual.raises)
            searcher.allow_at_least(_TO_SETTLE)
            found = searcher.run(first)
    if found.result.outcome in (Outcome.ERROR, Outcome.SKIPPED):
        return _not_searched(found.result, wording.could_not_search(found.result), searcher)
    if found.result.outcome is Outcome.PASSED and max_delay is None and gaps.DELAY in _search_of(found).untried:
        found = _with_delays(searcher, found, Round(USUAL_MAX_DELAY, first.expected, lowers_delay=True))
    if found.result.outcome in FINDINGS:
        return found
    return replace(found, result=replace(found.result, seconds=searcher.seconds))


def _search_of(found: Found) -> Exploration:
    return found.result.exploration or Exploration(0)


def _not_searched(result: Result, reason: str, searcher: Searcher) -> Found:
    blank = Result(result.target, result.build, Outcome.SKIPPED, searcher.seconds, installed=result.installed)
    return Found(wording.not_searched(replace(blank, exploration=result.exploration), reason))


def _delay_of(found: Found) -> int:
    """The microseconds that a finding needs."""
    return found.schedule.max_delay if found.schedule else 0


def _is_a_later_finding(found: Found) -> bool:
    """The first schedule has no delay, and has passed before."""
    return found.result.outcome in FINDINGS and _search_of(found).schedules > 1


def _with_delays(searcher: Searcher, clean: Found, delayed: Round) -> Found:
    """`clean` is the search without any."""
    if searcher.seconds_left <= 0:
        return _short_of_delays(clean, wording.NO_TIME_FOR_DELAYS, out_of_time=True)
    found = searcher.run(delayed)
    if found.result.outcome is Outcome.PASSED and not _search_of(found).out_of_time:
        return found
    if not _is_a_later_finding(found):
        return _short_of_delays(clean, wording.with_delays(found.result), out_of_time=_search_of(found).out_of_time)
    for _ in range(_MOST_LOWER_ROUNDS):
        limit = int(_delay_of(found) * _LOWER) // 1000 * 1000
        if not limit or searcher.seconds_left <= 0:
            break
        lower = searcher.run(replace(delayed, max_delay=limit))
        if not _is_a_later_finding(lower):
            break
        found = lower
    if not _delay_of(found):
        return found
    if searcher.seconds_left <= 0:
        clean = _short_of_delays(clean, wording.MAYBE_A_SMALLER_DELAY, out_of_time=True)
    return _timing_sensitive(clean, found)


def _short_of_delays(clean: Found, note: str, *, out_of_time: bool) -> Found:
    search = _search_of(clean)
    search = replace(search, disclosures=(*search.disclosures, note), out_of_time=search.out_of_time or out_of_time)
    return Found(replace(clean.result, exploration=search))


def _timing_sensitive(clean: Found, found: Found) -> Found:
    """It stays a pass, and gets the story and the replay of the finding."""
    search, seconds = _search_of(clean), _delay_of(found) / 1e6
    summary = wording.timing_sensitive(seconds, found.result, search.schedules)
    told = replace(search, summary=summary, story=_search_of(found).story, least_delay=seconds)
    return Found(replace(clean.result, exploration=told), found.schedule, found.result.outcome)
