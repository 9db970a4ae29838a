"""Search, shrink, and confirm in a fresh process.

The search cuts corners for speed: it forks from a prepared process, skips time, and takes a schedule for stuck as soon
as it looks so. The result is always that of the replay, which cuts none. If the two disagree, the search starts again
with fewer corners cut. That is allowed for a failure only if the cut corner brings it about every time.
"""

from __future__ import annotations

import math
import signal
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import reduce

from ..agent.explorer.core import gaps
from ..agent.explorer.core.rules import USUAL_MAX_DELAY
from ..agent.explorer.core.schedule import POLLING, SPINNING, STUCK
from ..agent.explorer.driver import log
from ..agent.explorer.driver.log import Begun, Skipped
from ..agent.explorer.driver.messages import REPLAY, SEARCH, SHRINK, Answer, Request, Seen, Shrunk, Usual, trial_seconds
from ..agent.explorer.driver.processes.leftovers import file_time
from ..kit.outcome import Outcome
from ..model.libraries import OUR_LIBRARY_CRASHED
from ..model.results import FINDINGS, Exploration, Result
from . import cores, loop_story, story, wording
from .job import Job, Launch, OutOfTime
from .replay_file import Schedule

_REPLAYS = 2  # of a schedule that depends on the timing of native code
# The seconds of skipped time that are worth sitting out for real. If the plain schedule passes with its skips, they are
# less likely to be the cause of a finding.
_SKIPS_IN_THE_FIRST, _SKIPS_IN_A_LATER = (0.0, 55.0), (0.02, 10.0)
# The seconds by which a schedule that is under way, and the replays of a suspect, may overrun the time budget.
_TO_FINISH, _TO_CONFIRM = 1.0, 5.0
_FOR_A_PLAIN_RUN = 5.0  # seconds
_BASELINE_SCHEDULES, _PLAIN_RUNS = 40, 3
_GUESSES = ("", STUCK, POLLING, SPINNING)  # the verdicts that are no failure which was seen
_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", "SyntaxError"}
_GAPS_BY_COUNT = {
    "native_threads": gaps.NATIVE_THREAD,
    "foreign_threads": gaps.NATIVE_THREAD,
    "children": gaps.CHILD,
    "processes": gaps.CHILD,
    "foreign_loops": gaps.FOREIGN_LOOP,
    "away": gaps.OUTSIDE,
    "heard_outside": gaps.OUTSIDE,
    "let_go": gaps.OUTSIDE,
}


@dataclass(frozen=True)
class Search:
    budget: int
    seed: int = 0
    only: tuple[str, ...] = ()  # modules
    skipped: tuple[str, ...] = ()
    lanes: range = range(1)  # independent streams of schedules, which share the budget and run side by side
    strategy: str = ""  # in place of the mix, for measuring
    seconds: float | None = None  # the time budget, for all its rounds


@dataclass(frozen=True)
class Round:
    """One pass of a search. Most have only one."""

    max_delay: int = USUAL_MAX_DELAY  # these three are as in a `Request`
    expected: tuple[str, ...] = ()
    lowers_delay: bool = False
    part_of_the_time: float = 1.0  # that is left; after it the round begins no schedule


@dataclass(frozen=True)
class Found:
    result: Result
    schedule: Schedule | None = None
    ending: Outcome | None = None  # of that schedule, if the result is a pass all the same


class _NeedsTheRealClock(Exception):
    """Virtual time has made a schedule fail."""


def replay(
    schedule: Schedule,
    program: object,
    launch: Launch,
    *,
    real_time: bool = False,
    uncontrolled: bool = False,
    began: int = 0,
) -> tuple[Result, list[object]]:
    """`began` is the file time of the search that the replay belongs to."""
    job = Job(schedule.request(REPLAY, program)._replace(real_time=real_time, uncontrolled=uncontrolled, began=began))
    result = on_a_core(launch, job)
    if _could_not_import(result) and schedule.turns and not uncontrolled:
        result = _as_a_race(result, replay(replace(schedule, turns=(), marks=()), program, launch)[0])
    return result, job.records


def _could_not_import(result: Result) -> bool:
    errors = {failure.kind for failure in result.failures if failure.outcome == Outcome.ERROR}
    return result.outcome is Outcome.ERROR and bool(errors) and errors <= _IMPORT_ERRORS


def _as_a_race(result: Result, plain: Result) -> Result:
    """A failed import mostly means that the build lacks something. It does not if the plain schedule passes."""
    if plain.outcome is not Outcome.PASSED:
        return result
    failures = tuple(replace(failure, outcome=Outcome.FAILED.value) for failure in result.failures)
    return replace(result, outcome=Outcome.FAILED, failures=failures)


def on_a_core(launch: Launch, job: Job) -> Result:
    with cores.claimed() as core:
        job.request = job.request._replace(core=core)
        return launch(job)


class Searcher:
    def __init__(
        self, search: Search, hash_seed: int, program: object, launch: Launch, progress: Callable[[int], None]
    ) -> None:
        self._search, self._program, self._start, self._progress = search, program, launch, progress
        self._blank = Schedule((), search.seed, hash_seed, search.only, search.skipped)
        self._prepare, self._patient = True, False
        self._round, self._began = Round(), time.monotonic()
        self._end = self._deadline = self._began + (search.seconds or math.inf)  # of the search, and of its round
        self._searches: list[Job] = []  # all so far
        self._seeks_processes, self._has_passed_uncontrolled = True, False
        self._file_time = file_time()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def allow_at_least(self, seconds: float) -> None:
        self._end = max(self._end, time.monotonic() + seconds)

    def so_far(self, blank: Result) -> Result:
        """For a search that is interrupted."""
        count = sum(job.schedules for job in self._searches)
        return wording.interrupted(blank, self.seconds, count, self._search.seed)

    def baseline(self) -> Usual:
        """What the schedules without delays have in common."""
        request = self._request(SEARCH, replace(self._blank, max_delay=0))
        job = Job(request._replace(finds_baseline=True, seeks_processes=False, deadline=self._end), _BASELINE_SCHEDULES)
        on_a_core(self._launch, job)
        return job.answer.usual if job.answer else Usual()

    def _launch(self, job: Job) -> Result:
        """A search that is cut off still has a result. Nothing is known of a replay that is."""
        is_a_search = job.request.job == SEARCH
        if is_a_search:
            self._searches.append(job)
            job.cutoff = self._end + _TO_FINISH
        else:
            job.cutoff = min(job.cutoff, self._end + _TO_CONFIRM + 3 * self._searches[-1].typical_seconds)
        result = self._start(job)
        self._end, self._deadline = self._end + job.postponed, self._deadline + job.postponed
        if job.is_cut_off and job.request.job == REPLAY:
            raise OutOfTime(result)
        return result

    def run(self, this: Round) -> Found:
        """What one round learns of the program, such as that it needs the real clock, holds for the next."""
        self._round, self._deadline = this, time.monotonic() + self.seconds_left * this.part_of_the_time
        self._blank = replace(self._blank, max_delay=this.max_delay, expected=this.expected)
        return self._until_settled()

    def _until_settled(self) -> Found:
        while True:
            try:
                found = self._attempt()
            except _NeedsTheRealClock:
                self._blank = replace(self._blank, real_clock=True)
                continue
            if found is not None:
                return found

    def _attempt(self) -> Found | None:
        """None if the search must start again, in the way that this has settled."""
        jobs = self._search_all_lanes()
        if any(job.answer and job.answer.unprepared for job in jobs):
            self._prepare = False
            return None
        if self._seeks_processes and any(job.has_processes for job in jobs) and time.monotonic() < self._deadline:
            return self._with_processes(jobs)
        return self._judge(jobs)

    def _with_processes(self, so_far: dict[Job, Result]) -> Found:
        """Start again, with hooks that a program of threads alone should not pay for.

        What has gone wrong so far may lie where those see nothing. So it is followed up if the new search is clean.
        """
        has_gone_wrong = any(_has_gone_wrong_by_itself(job, result) for job, result in so_far.items())
        self._seeks_processes, self._has_passed_uncontrolled = False, not any(job.has_suspect for job in so_far)
        self._blank = replace(self._blank, processes=True)
        found = self._until_settled()
        if found.result.outcome is not Outcome.PASSED or not has_gone_wrong:
            return found
        settled, self._blank = self._blank, replace(self._blank, processes=False)
        try:
            by_chance = self._judge(so_far) or self._until_settled()
        except _NeedsTheRealClock:
            by_chance = found
        self._blank = settled
        return found if by_chance.result.outcome is Outcome.PASSED else by_chance

    def _judge(self, jobs: dict[Job, Result]) -> Found | None:
        suspects = [job for job in jobs if job.has_suspect]
        if not suspects:
            return self._without_a_suspect(jobs)
        first = min(suspects, key=lambda job: job.schedules)
        count = sum(min(job.schedules, first.schedules) for job in jobs)
        try:
            return self._confirm(first, max(count, 1)) or self._unconfirmed(first, jobs[first], count)
        except OutOfTime as cut_off:
            message = wording.no_time_to_confirm(count, first.verdict or jobs[first].outcome)
            search = Exploration(count, seed=self._search.seed, out_of_time=True)
            return Found(_error(replace(cut_off.args[0], seconds=self.seconds), message, search))

    def _without_a_suspect(self, jobs: dict[Job, Result]) -> Found | None:
        wants_insides = not self._blank.insides and any(gaps.INSIDES in job.seen.gaps for job in jobs)
        if not wants_insides or time.monotonic() > self._deadline:
            clean = self._clean(jobs)
            is_thinned = clean.outcome is Outcome.PASSED and any(job.seen.thinned for job in jobs)
            return Found(self._after_a_plain_run(clean) if is_thinned else clean)
        self._blank = replace(self._blank, insides=True)
        return None

    def _after_a_plain_run(self, clean: Result) -> Result:
        """Most of a long loop had no switch points, and a search must not miss what a plain run finds at once."""
        request = self._blank.request(REPLAY, self._program)._replace(uncontrolled=True)
        try:
            result = self._launch(Job(request, cutoff=time.monotonic() + _FOR_A_PLAIN_RUN))
        except OutOfTime:
            return clean
        if result.outcome not in FINDINGS or result.outcome is Outcome.TIMED_OUT:
            return clean
        return self._without_a_schedule(result, clean.exploration.schedules if clean.exploration else 0)

    def _without_a_schedule(self, result: Result, count: int) -> Result:
        summary = wording.only_without_the_scheduler(count)
        return replace(result, exploration=Exploration(count, seed=self._search.seed, summary=summary))

    def _unconfirmed(self, search: Job, result: Result, count: int) -> Found | None:
        seen = search.seen
        if gaps.CLOCK in seen.gaps and seen.away and not (seen.children or self._blank.real_clock):
            raise _NeedsTheRealClock  # The virtual one counts a native wait only from the moment that it was noticed.
        if (self._patient and not self._prepare) or not self._comes_from_a_cut_corner(search):
            message = wording.unconfirmed(count, search.verdict or result.outcome) + wording.left_behind(
                search.leftovers
            )
            return Found(_error(result, message, Exploration(count, seed=self._search.seed)))
        self._prepare, self._patient = self._prepare and not self._patient, True
        return None

    def _comes_from_a_cut_corner(self, search: Job) -> bool:
        """For a verdict that a fresh process did not repeat."""
        if search.verdict in _GUESSES:
            return True
        job = Job(self._request(SHRINK, self._recorded(search))._replace(must_repeat=search.verdict))
        on_a_core(self._launch, job)
        return job.shrunk is not None and job.shrunk.repeats

    def _recorded(self, job: Job) -> Schedule:
        begun = next(iter(log.only(Begun, job.records)), Begun())
        turns, blank = tuple(log.turns(job.records)), replace(self._blank, is_prepared=self._prepare)
        expected = (*blank.expected, *sorted(job.seen.tolerated))
        return replace(blank, turns=turns, loops=begun.loops, outlasted=begun.outlasted, expected=expected)

    def _request(self, job: str, schedule: Schedule) -> Request:
        request = schedule.request(job, self._program)
        request = request._replace(deadline=self._deadline, lowers_delay=self._round.lowers_delay)
        request = request._replace(seeks_processes=self._seeks_processes and job == SEARCH, began=self._file_time)
        return request._replace(prepare=self._prepare, patient=self._patient, strategy=self._search.strategy)

    def _search_all_lanes(self) -> dict[Job, Result]:
        # Lanes may get in each other's way, through a file or a port.
        lanes = self._search.lanes[: 1 if self._patient else self._search.budget]
        jobs = [Job(self._request(SEARCH, self._blank)._replace(lane=lane, shrinks=len(lanes) == 1)) for lane in lanes]
        for index, job in enumerate(jobs):
            job.limit = len(range(index, self._search.budget, len(jobs)))
            job.on_advance = lambda: self._progress(sum(one.schedules for one in jobs))

        def run(job: Job) -> Result:
            try:
                return on_a_core(self._launch, job)
            finally:
                # The others go just as far, so that the earliest finding wins however fast each lane is.
                if job.has_suspect or (job.answer and job.answer.exhausted):
                    for other in jobs:
                        other.limit = min(other.limit, job.schedules)

        with ThreadPoolExecutor(len(jobs)) as pool:
            others = [pool.submit(run, job) for job in jobs[1:]]
            try:
                return dict(zip(jobs, [run(jobs[0]), *(other.result() for other in others)], strict=True))
            except BaseException:
                for job in jobs:
                    job.abandoned = True
                raise

    def _clean(self, jobs: dict[Job, Result]) -> Result:
        answers = [job.answer or Answer() for job in jobs]
        has_ended, bound = answers[0].exhausted, answers[0].bound
        seen = reduce(Seen.merged, (answer.seen for answer in answers))
        count = next(iter(jobs)).schedules if has_ended else sum(job.finished for job in jobs)
        result, search = max(jobs.values(), key=lambda result: result.seconds), self._search
        is_late = not has_ended and count < search.budget and time.monotonic() > self._deadline
        result = replace(result, seconds=self.seconds) if is_late else result
        if is_late and not count:
            nothing = Exploration(0, seed=search.seed, out_of_time=True)
            return _error(result, wording.no_time_for_a_schedule(search.seconds or 0), nothing)
        unknown = [name for name in search.only if not any(name in answer.in_scope for answer in answers)]
        if unknown and not is_late:
            return _error(result, wording.not_loaded(unknown[0]), Exploration(count, seed=search.seed))
        if seen.lapsed:
            return _error(result, wording.LAPSED, Exploration(count, seed=search.seed))
        untried = self._untried(seen, jobs)
        summary = wording.clean(count, has_ended, bound, seen, untried) + wording.scope(search.only, search.skipped)
        summary += wording.switch_points(seen)
        if is_late:
            summary += wording.out_of_time(self.seconds, search.budget)
        elif seen.thinned and count < search.budget and not self._blank.real_clock:
            summary += wording.too_slow_to_go_on(self.seconds, search.budget)
            is_late = True
        exploration = Exploration(
            count, seed=search.seed, summary=summary, disclosures=self._notes(seen), untried=untried
        )
        exploration = replace(exploration, out_of_time=is_late)
        if not untried:
            exploration = replace(exploration, exhausted=has_ended, bound=bound)
        return replace(result, outcome=Outcome.PASSED, message="", failures=(), exploration=exploration)

    def _untried(self, seen: Seen, jobs: Iterable[Job]) -> tuple[str, ...]:
        found = {*seen.gaps, *(gap for name, gap in _GAPS_BY_COUNT.items() if getattr(seen, name))}
        if seen.threads and (self._search.only or self._search.skipped):
            found.add(gaps.SCOPE)
        if any(job.was_cut_off_overdue for job in jobs):
            found.add(gaps.UNFINISHED)
        return tuple(sorted(found))

    def _notes(self, seen: Seen) -> tuple[str, ...]:
        notes = wording.disclosures(seen)
        if self._blank.expected:
            notes = (*notes, wording.expected(self._blank.expected))
        return (*notes, wording.ON_THE_REAL_CLOCK) if self._blank.real_clock else notes

    def _confirm(self, job: Job, count: int) -> Found | None:
        raw = self._recorded(job)
        shrunk, plain = self._shrink(raw, job) if job.schedules > 1 else (raw, False)
        seen = job.seen
        exploration = Exploration(count, seed=self._search.seed, disclosures=self._notes(seen))
        further = [raw] * _REPLAYS if seen.away or seen.heard_outside or raw.real_clock else []
        for schedule in [*dict.fromkeys([shrunk, raw]), *further]:
            result, records = replay(schedule, self._program, self._launch, began=self._file_time)
            found = sorted({*job.leftovers, *(one.path for one in log.only(log.Leftover, records))})
            if result.outcome in FINDINGS and ((plain and schedule is shrunk) or self._comes_from(found, job)):
                return Found(_error(result, wording.NOT_REPEATABLE + wording.left_behind(found), exploration))
            if len(found) > len(job.leftovers):  # A schedule that was cut off has left them, and they may be gone now.
                result, records = replay(schedule, self._program, self._launch)
            if result.outcome in FINDINGS:
                return self._finding(replace(result, exploration=exploration), schedule, records, job)
            if result.outcome is not Outcome.PASSED:
                return Found(replace(result, exploration=exploration))
        return None

    def _comes_from(self, leftovers: list[str], job: Job) -> bool:
        """Whether the run that passed at first now fails. If no schedule has passed, that is the uncontrolled one."""
        is_first = job.schedules <= 1
        if not leftovers or (is_first and not self._has_passed_uncontrolled):
            return False
        plain_runs = (
            replay(self._blank, self._program, self._launch, uncontrolled=is_first) for _ in range(_PLAIN_RUNS)
        )
        return all(result.outcome in FINDINGS for result, _ in plain_runs)

    def _finding(self, result: Result, schedule: Schedule, records: list[object], search: Job) -> Found:
        exploration, happened = result.exploration or Exploration(0), schedule.as_it_happened(records)
        if _is_the_fault_of_our_library(result, schedule):
            return Found(_error(result, OUR_LIBRARY_CRASHED, exploration))
        plain = self._plain_run_if_too_slow(result, search)
        if plain and plain.outcome is Outcome.PASSED:
            return Found(_error(result, wording.TOO_SLOW, exploration))
        if plain and plain.outcome is Outcome.FAILED:  # The schedule was too slow to get to that failure.
            return Found(self._without_a_schedule(plain, exploration.schedules))
        skipped = max((one.seconds for one in log.only(Skipped, records)), default=0)
        least, most = _SKIPS_IN_THE_FIRST if search.schedules <= 1 else _SKIPS_IN_A_LATER
        if skipped > most and _may_come_from_skipped_time(result, search, records):
            return Found(_error(result, wording.too_long_to_check(skipped, result.message), exploration))
        if skipped > most:
            exploration = replace(exploration, disclosures=(*exploration.disclosures, wording.TIME_SKIPPED))
        elif result.outcome is not Outcome.TIMED_OUT and not schedule.real_clock:
            self._check_on_the_real_clock(schedule, happened, search, has_skipped=skipped > least)
        summary = f"{wording.found(exploration.schedules, *story.switches(records))} {loop_story.delays(records)}"
        strategy = next(iter(log.only(Begun, search.records)), Begun()).strategy
        told = replace(exploration, summary=summary.strip(), strategy=strategy, story=story.tell(records))
        return Found(replace(result, exploration=told), happened)

    def _plain_run_if_too_slow(self, result: Result, search: Job) -> Result | None:
        is_late = result.outcome is Outcome.TIMED_OUT or result.exit_status == -signal.SIGALRM
        if not is_late or search.schedules > 1 or search.verdict in (STUCK, POLLING, SPINNING):
            return None
        return replay(self._blank, self._program, self._launch, uncontrolled=True)[0]

    def _check_on_the_real_clock(
        self, schedule: Schedule, happened: Schedule, search: Job, *, has_skipped: bool
    ) -> None:
        """Virtual time runs ahead of real time where it skips, and lags where a thread works or waits unseen.

        On the real clock a schedule may go otherwise. Its pass then says little, unless the schedule was the plain one
        or had waits in native code. A replay that sits out its skips goes exactly as before, but it still lags.
        """
        seen = search.seen
        if seen.reads_the_clock and not happened.delays:
            result, records = replay(replace(schedule, real_clock=True), self._program, self._launch)
            if result.outcome is not Outcome.PASSED:
                return
            if search.schedules <= 1 or seen.away or not happened.divergence(schedule.as_it_happened(records)):
                raise _NeedsTheRealClock
        if has_skipped and replay(schedule, self._program, self._launch, real_time=True)[0].outcome is Outcome.PASSED:
            raise _NeedsTheRealClock

    def _shrink(self, schedule: Schedule, search: Job) -> tuple[Schedule, bool]:
        """Also whether the finding now comes without any choice, in the schedule that passed at first."""
        shrunk = search.shrunk
        if shrunk is None and self.seconds_left <= 0:
            return schedule, False
        if shrunk is None:  # the search had other lanes, or was ended from outside
            job = Job(self._request(SHRINK, schedule)._replace(trial_seconds=trial_seconds(search.typical_seconds)))
            on_a_core(self._launch, job)
            shrunk = job.shrunk or Shrunk(schedule.turns)
        max_delay = schedule.max_delay if shrunk.max_delay is None else shrunk.max_delay
        return replace(schedule, turns=tuple(shrunk.turns), max_delay=max_delay), shrunk.plain


def _has_gone_wrong_by_itself(search: Job, result: Result) -> bool:
    """Processes that take no turns do not share their virtual time, and that alone may fail them."""
    if search.answer is None:
        return search.has_suspect and result.outcome is not Outcome.TIMED_OUT
    return search.verdict not in _GUESSES and not search.seen.skips_time


def _may_come_from_skipped_time(result: Result, search: Job, records: list[object]) -> bool:
    """Whether a failure needs no choice of the explorer's, in a program that may compare its clock with a real one.

    One that works out the age of a file, as for a stale lock, may fail of that in any schedule.
    """
    if result.outcome is Outcome.FAILED and log.only(log.ReadsFileTimes, records):
        return True
    sees_other_clocks = search.seen.reads_the_clock or search.seen.children or search.seen.native_threads
    return result.outcome is Outcome.FAILED and search.schedules <= 1 and bool(sees_other_clocks)


def _is_the_fault_of_our_library(result: Result, schedule: Schedule) -> bool:
    """A thread that has blocked the signal of our breakpoints dies at one."""
    return result.exit_status == -signal.SIGTRAP and bool(schedule.loops.instructions)


def _error(result: Result, message: str, exploration: Exploration) -> Result:
    return replace(result, outcome=Outcome.ERROR, message=message, cause=None, exploration=exploration)
