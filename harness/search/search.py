"""Search, shrink, and confirm in a fresh process.

The search cuts corners for speed: it forks from a prepared process, skips time, and takes a schedule for stuck as soon
as it looks so. The result is always that of the replay, which cuts none. If the two disagree, the search starts again
with fewer corners cut.
"""

from __future__ import annotations

import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from ..agent.explorer.driver import log
from ..kit.outcome import Outcome
from ..model.results import FINDINGS, Exploration, Result
from . import cores, story, wording
from .job import Job, Launch
from .replay_file import Schedule

_REPLAYS = 2  # of a schedule that depends on the timing of native code
_LONGEST_TRIAL = 5.0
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
) -> tuple[Result, list[Any]]:
    manner = {"real_time": real_time, "uncontrolled": uncontrolled}
    with cores.claimed() as core:
        job = Job({**schedule.request(), **manner, "job": "replay", "program": program, "core": core})
        return launch(job), job.records


class Searcher:
    def __init__(self, search: Search, program: object, launch: Launch, progress: Callable[[int], None]) -> None:
        self._search, self._program, self._launch, self._progress = search, program, launch, progress
        given = os.environ.get("PYTHONHASHSEED", "")
        hash_seed = int(given) if given.isdecimal() else search.seed % 2**32
        self._blank = Schedule((), search.seed, hash_seed, search.only, search.skipped)
        self._prepare, self._patient = True, False

    def run(self) -> Found:
        while True:
            jobs = self._search_all_lanes()
            if any(job.answer and "unprepared" in job.answer for job in jobs):
                self._prepare = False
                continue
            suspects = [job for job in jobs if _suspects(job)]
            first = min(suspects, key=lambda job: job.schedules, default=None)
            count = sum(min(job.schedules, first.schedules) if first else job.schedules for job in jobs)
            if first is None:
                return Found(self._clean(jobs, count))
            found = self._confirm(first, max(count, 1))
            if found is not None:
                return found
            if self._patient and not self._prepare:
                message = wording.unconfirmed(count, (first.answer or {}).get("verdict") or jobs[first].outcome)
                return Found(_error(jobs[first], message, Exploration(count, seed=self._search.seed)))
            self._prepare, self._patient = self._prepare and not self._patient, True

    def _job(self, kind: str, schedule: Schedule, core: int | None, lane: int = 0, **more: object) -> Job:
        care = {"prepare": self._prepare, "patient": self._patient, "strategy": self._search.strategy, "lane": lane}
        return Job({**schedule.request(), **care, **more, "job": kind, "program": self._program, "core": core})

    def _search_all_lanes(self) -> dict[Job, Result]:
        # Lanes may get in each other's way, through a file or a port.
        lanes = self._search.lanes[: 1 if self._patient else self._search.budget]
        jobs = [self._job("search", self._blank, None, lane) for lane in lanes]
        for index, job in enumerate(jobs):
            job.limit = len(range(index, self._search.budget, len(jobs)))
            job.on_advance = lambda: self._progress(sum(one.schedules for one in jobs))

        def run(job: Job) -> Result:
            try:
                with cores.claimed() as job.request["core"]:
                    return self._launch(job)
            finally:
                # The others go just as far, so that the earliest finding wins however fast each lane is.
                if _suspects(job) or (job.answer or {}).get("exhausted"):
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
        answers = [job.answer or {} for job in jobs]
        exhausted, bound = answers[0]["exhausted"], answers[0]["bound"]
        seen = {name: most for answer in answers for name, most in answer["seen"].items()}
        count = next(iter(jobs)).schedules if exhausted else count
        result, search = max(jobs.values(), key=lambda result: result.seconds), self._search
        if unknown := [name for name in search.only if not any(name in answer["in_scope"] for answer in answers)]:
            return _error(result, wording.not_loaded(unknown[0]), Exploration(count, seed=search.seed))
        if seen.get("lapsed"):
            return _error(result, wording.LAPSED, Exploration(count, seed=search.seed))
        summary = wording.clean(count, exhausted, bound, seen) + wording.scope(search.only, search.skipped)
        exploration = Exploration(count, exhausted, bound, search.seed, summary, disclosures=wording.disclosures(seen))
        return replace(result, outcome=Outcome.PASSED, message="", failures=(), exploration=exploration)

    def _confirm(self, job: Job, count: int) -> Found | None:
        rules: Any = next(
            (record for record in job.records if record[0] == log.RULES), (log.RULES, "", self._blank.loops, {})
        )
        raw = replace(self._blank, turns=tuple(log.turns(job.records)), loops=rules[2], outlasted=rules[3])
        shrunk, plain = self._shrink(raw, job) if job.schedules > 1 else (raw, False)
        seen = (job.answer or {}).get("seen", {})
        for schedule in [*dict.fromkeys([shrunk, raw]), *[raw] * (_REPLAYS * ("away" in seen))]:
            result, records = replay(schedule, self._program, self._launch)
            exploration = Exploration(count, seed=self._search.seed, disclosures=wording.disclosures(seen))
            if result.outcome in FINDINGS and plain and schedule is shrunk:
                return Found(_error(result, wording.NOT_REPEATABLE, exploration))
            if result.outcome in FINDINGS:
                skipped = max((record[1] for record in records if record[0] == log.SKIPPED), default=0)
                if doubt := self._own_doing(result, schedule, job, skipped):
                    return Found(_error(result, doubt, exploration))
                if skipped > _LONGEST_SKIP:
                    exploration = replace(exploration, disclosures=(*exploration.disclosures, wording.TIME_SKIPPED))
                happened = schedule.as_it_happened(records)
                summary = wording.found(count, happened.preemptions)
                told = replace(exploration, summary=summary, strategy=rules[1], story=story.tell(records))
                return Found(replace(result, exploration=told), happened)
            if result.outcome is not Outcome.PASSED:
                return Found(replace(result, exploration=exploration))
        return None

    def _own_doing(self, result: Result, schedule: Schedule, search: Job, skipped: float) -> str:
        """Words on a finding that only the explorer's virtual time or slowness brings about."""
        is_late = result.outcome is Outcome.TIMED_OUT or result.exit_status == -signal.SIGALRM
        looked_stuck = (search.answer or {}).get("verdict") in (log.STUCK, log.POLLING, log.SPINNING)
        if is_late and search.schedules <= 1 and not looked_stuck:
            by_itself = replay(self._blank, self._program, self._launch, uncontrolled=True)[0]
            return wording.TOO_SLOW * (by_itself.outcome is Outcome.PASSED)
        if result.outcome is not Outcome.TIMED_OUT and _LEAST_SKIP < skipped <= _LONGEST_SKIP:
            in_real_time = replay(schedule, self._program, self._launch, real_time=True)[0]
            return wording.NEEDS_VIRTUAL_TIME * (in_real_time.outcome is Outcome.PASSED)
        return ""

    def _shrink(self, schedule: Schedule, search: Job) -> tuple[Schedule, bool]:
        """Also whether the finding now comes without any choice, in the schedule that passed at first."""
        seconds = min(0.2 + 10 * search.typical_seconds, _LONGEST_TRIAL)
        with cores.claimed() as core:
            job = self._job("shrink", schedule, core, trial_seconds=seconds)
            self._launch(job)
        if not job.answer or "turns" not in job.answer:
            return schedule, False
        return replace(schedule, turns=tuple(job.answer["turns"])), job.answer["plain"]


def _suspects(job: Job) -> bool:
    """With no answer, the supervisor has ended the search: a schedule hung, or ran out of time."""
    return job.answer is None or bool(job.answer.get("verdict"))


def _error(result: Result, message: str, exploration: Exploration) -> Result:
    return replace(result, outcome=Outcome.ERROR, message=message, cause=None, exploration=exploration)
