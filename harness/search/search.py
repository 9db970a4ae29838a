"""Search, shrink, and confirm in a fresh process.

The search cuts corners for speed: it forks from a prepared process, skips time, and takes a schedule for stuck as soon
as it looks so. The result is always that of the replay, which cuts none. If the two disagree, the search starts again
with fewer corners cut.
"""

from __future__ import annotations

import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import reduce

from ..agent.explorer.core.schedule import POLLING, SPINNING, STUCK
from ..agent.explorer.driver import log
from ..agent.explorer.driver.log import Begun, Skipped
from ..agent.explorer.driver.messages import REPLAY, SEARCH, SHRINK, Request, Seen, Shrunk, trial_seconds
from ..kit.outcome import Outcome
from ..model.results import FINDINGS, Exploration, Result
from . import cores, loop_story, story, wording
from .job import Job, Launch
from .replay_file import Schedule

_REPLAYS = 2  # of a schedule that depends on the timing of native code
_LEAST_SKIP, _LONGEST_SKIP = 0.02, 10.0  # seconds that are worth sitting out for real


@dataclass(frozen=True)
class Search:
    budget: int
    seed: int = 0
    only: tuple[str, ...] = ()  # modules
    skipped: tuple[str, ...] = ()
    lanes: range = range(1)  # independent streams of schedules, which share the budget and run side by side
    strategy: str = ""  # in place of the mix, for measuring


@dataclass(frozen=True)
class Found:
    result: Result
    schedule: Schedule | None = None


def replay(
    schedule: Schedule, program: object, launch: Launch, *, real_time: bool = False, uncontrolled: bool = False
) -> tuple[Result, list[object]]:
    job = Job(schedule.request(REPLAY, program)._replace(real_time=real_time, uncontrolled=uncontrolled))
    return _on_a_core(launch, job), job.records


def _on_a_core(launch: Launch, job: Job) -> Result:
    with cores.claimed() as core:
        job.request = job.request._replace(core=core)
        return launch(job)


class Searcher:
    def __init__(
        self, search: Search, hash_seed: int, program: object, launch: Launch, progress: Callable[[int], None]
    ) -> None:
        self._search, self._program, self._launch, self._progress = search, program, launch, progress
        self._blank = Schedule((), search.seed, hash_seed, search.only, search.skipped)
        self._prepare, self._patient = True, False

    def run(self) -> Found:
        while True:
            jobs = self._search_all_lanes()
            if any(job.answer and job.answer.unprepared for job in jobs):
                self._prepare = False
                continue
            suspects = [job for job in jobs if job.has_suspect]
            first = min(suspects, key=lambda job: job.schedules, default=None)
            count = sum(min(job.schedules, first.schedules) if first else job.schedules for job in jobs)
            if first is None:
                return Found(self._clean(jobs, count))
            found = self._confirm(first, max(count, 1))
            if found is not None:
                return found
            if self._patient and not self._prepare:
                message = wording.unconfirmed(count, first.verdict or jobs[first].outcome)
                return Found(_error(jobs[first], message, Exploration(count, seed=self._search.seed)))
            self._prepare, self._patient = self._prepare and not self._patient, True

    def _request(self, job: str, schedule: Schedule) -> Request:
        request = schedule.request(job, self._program)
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
                return _on_a_core(self._launch, job)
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

    def _clean(self, jobs: dict[Job, Result], count: int) -> Result:
        answers = [job.answer for job in jobs if job.answer]
        exhausted, bound = answers[0].exhausted, answers[0].bound
        seen = reduce(Seen.merged, (answer.seen for answer in answers))
        count = next(iter(jobs)).schedules if exhausted else count
        result, search = max(jobs.values(), key=lambda result: result.seconds), self._search
        if unknown := [name for name in search.only if not any(name in answer.in_scope for answer in answers)]:
            return _error(result, wording.not_loaded(unknown[0]), Exploration(count, seed=search.seed))
        if seen.lapsed:
            return _error(result, wording.LAPSED, Exploration(count, seed=search.seed))
        summary = wording.clean(count, exhausted, bound, seen)
        summary += wording.scope(search.only, search.skipped)
        exhausted = exhausted and not seen.foreign_loops  # all orders of the threads are not all that can happen
        exploration = Exploration(count, exhausted, bound, search.seed, summary, disclosures=wording.disclosures(seen))
        return replace(result, outcome=Outcome.PASSED, message="", failures=(), exploration=exploration)

    def _confirm(self, job: Job, count: int) -> Found | None:
        begun = next(iter(log.only(Begun, job.records)), Begun())
        raw = replace(self._blank, turns=tuple(log.turns(job.records)), loops=begun.loops, outlasted=begun.outlasted)
        shrunk, plain = self._shrink(raw, job) if job.schedules > 1 else (raw, False)
        seen = job.answer.seen if job.answer else Seen()
        for schedule in [*dict.fromkeys([shrunk, raw]), *[raw] * (_REPLAYS * max(seen.away, seen.heard_outside))]:
            result, records = replay(schedule, self._program, self._launch)
            exploration = Exploration(count, seed=self._search.seed, disclosures=wording.disclosures(seen))
            if result.outcome in FINDINGS and plain and schedule is shrunk:
                return Found(_error(result, wording.NOT_REPEATABLE, exploration))
            if result.outcome in FINDINGS:
                skipped = max((one.seconds for one in log.only(Skipped, records)), default=0)
                if doubt := self._own_doing(result, schedule, job, skipped):
                    return Found(_error(result, doubt, exploration))
                if skipped > _LONGEST_SKIP:
                    exploration = replace(exploration, disclosures=(*exploration.disclosures, wording.TIME_SKIPPED))
                happened = schedule.as_it_happened(records)
                summary = f"{wording.found(count, happened.preemptions, happened.delays)} {loop_story.delays(records)}"
                told = replace(exploration, summary=summary.strip(), strategy=begun.strategy, story=story.tell(records))
                return Found(replace(result, exploration=told), happened)
            if result.outcome is not Outcome.PASSED:
                return Found(replace(result, exploration=exploration))
        return None

    def _own_doing(self, result: Result, schedule: Schedule, search: Job, skipped: float) -> str:
        """Words on a finding that only the explorer's virtual time or slowness brings about."""
        is_late = result.outcome is Outcome.TIMED_OUT or result.exit_status == -signal.SIGALRM
        looked_stuck = search.verdict in (STUCK, POLLING, SPINNING)
        if is_late and search.schedules <= 1 and not looked_stuck:
            by_itself = replay(self._blank, self._program, self._launch, uncontrolled=True)[0]
            return wording.TOO_SLOW * (by_itself.outcome is Outcome.PASSED)
        if result.outcome is not Outcome.TIMED_OUT and _LEAST_SKIP < skipped <= _LONGEST_SKIP:
            in_real_time = replay(schedule, self._program, self._launch, real_time=True)[0]
            return wording.NEEDS_VIRTUAL_TIME * (in_real_time.outcome is Outcome.PASSED)
        return ""

    def _shrink(self, schedule: Schedule, search: Job) -> tuple[Schedule, bool]:
        """Also whether the finding now comes without any choice, in the schedule that passed at first."""
        shrunk = search.shrunk
        if shrunk is None:  # the search had other lanes, or was ended from outside
            job = Job(self._request(SHRINK, schedule)._replace(trial_seconds=trial_seconds(search.typical_seconds)))
            _on_a_core(self._launch, job)
            shrunk = job.shrunk or Shrunk(schedule.turns)
        return replace(schedule, turns=tuple(shrunk.turns)), shrunk.plain


def _error(result: Result, message: str, exploration: Exploration) -> Result:
    return replace(result, outcome=Outcome.ERROR, message=message, cause=None, exploration=exploration)
