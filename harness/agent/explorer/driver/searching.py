"""The fork server's two jobs: search until a schedule goes wrong, and shrink one that did."""

from __future__ import annotations

import os

from ... import wire
from ..core import gaps
from ..core.clock import real
from ..core.schedule import LOOPED, POLLING, SPINNING, STUCK, Turn
from ..strategies.mix import FOLLOW, Mix, Plan
from . import least_delay, log, shrinking
from .baseline import Baseline
from .fork_server import ForkServer, silence_output
from .log import NUMBER, Begun
from .messages import REAL_CLOCK_SECONDS, STRESS_SECONDS, Answer, Report, Request, Seen, Shrunk, trial_seconds
from .native_surveys import NativeSurveys
from .processes import invitations
from .reuse import Reuse

_MOST_TRIALS, _SHRINK_SECONDS, _ENDLESS_SHRINK_SECONDS = 1000, 20.0, 2.0
_LEAST_DELAY_SECONDS = 10.0
_FEW_TRIALS = 4
_POLISH_SECONDS = 1.5  # for each of the steps that only make a story a little shorter
_SLOW_SCHEDULE, _SKIPS_OF_A_STRESS_LOOP = 0.1, 2000  # seconds, and visits without switch points
_COLD_SCHEDULES = 12  # many searches end before a warm-up would pay
_SAMPLES_AFTER = 20  # schedules that check on a search which has come to its end
_SAMPLES_FOR_EACH_ORDER = 15  # of processes
_REPEATS = 4
_BEFORE_STARTING_AGAIN = 5  # schedules
_TAIL = 20  # turns that are kept of a schedule that goes on for ever


class Lane:
    def __init__(self, server: ForkServer, mix: Mix, folder: str, request: Request, reuse: Reuse | None) -> None:
        self._reuse = reuse
        self._server, self._mix, self._folder, self._request = server, mix, folder, request
        self._samples_left = 0 if request.strategy else _SAMPLES_AFTER
        self._history: list[Plan] = []  # of the process that ran the last schedule
        self._failed_log = b""
        self.last_seconds = 0.0
        self._skips = 0  # of the latest schedule that was no survey
        self.count, self.typical_seconds, self.is_repeatable = 0, 0.0, False
        self._status = log.open_high(os.path.join(folder, log.STATUS), os.O_RDWR)
        self._seen = Seen()
        self._orders: set[int] = set()
        self._last_files: frozenset[tuple[int, str]] = frozenset()
        self._reuses_files = False
        self._in_scope: set[str] = set()
        self._baseline = Baseline(folder)
        self._native = NativeSurveys(request.timeout, mix) if server.schedules_native_code else None

    def run(self) -> Answer:
        mix, count, verdict, began = self._mix, 0, "", real()
        budget = self._limit()
        while not verdict and count < self._limit() and not self._is_done(real() - began):
            os.pwrite(self._status, NUMBER.pack(count + 1), 0)
            if count == _COLD_SCHEDULES:
                self._server.warm_up()
            plan = self._mix.plan(count, budget)
            if self._native is not None:
                plan = self._native.amend(plan, count)
            if self._reuse is not None and self._skips <= _SKIPS_OF_A_STRESS_LOOP:  # Its fork costs next to nothing.
                self._reuse.before(plan, count, self._limit() - count)
            started = real()
            report = self._first(plan) if not count else self._later(plan)
            self.last_seconds = real() - started
            if self._request.finds_baseline:
                report = self._baseline.take(report)
            self.count = count = count + 1
            verdict = report.verdict
            self._learn(plan, report)
        self._server.retire()
        os.close(self._status)
        self.typical_seconds = (real() - began) / max(count, 1)
        written = (self._failed_log or log.as_written(self._folder)) if verdict else b""
        has_ended = mix.exhausted and (self._samples_left < 0 or not self._seen.processes)
        bound = None if self._seen.processes else mix.bounded.bound
        answer = Answer(False, verdict, has_ended, bound, self._seen, list(self._in_scope), written)
        return answer._replace(usual=self._baseline.usual)

    @property
    def may_be_cut_short(self) -> bool:
        """Whether a schedule of processes is long, and its clean-up means nothing to the next one."""
        return self._request.processes and bool(self._seen.thinned) and not self._reuses_files

    def _is_done(self, seconds: float) -> bool:
        seen = self._seen
        if self._baseline.is_settled or (self._request.seeks_processes and not invitations.is_open()):
            return True
        # The harness then starts again with more switch points. The first few schedules often make that needless.
        if gaps.INSIDES in seen.gaps and not self._request.insides and self.count > _BEFORE_STARTING_AGAIN:
            return True
        if self._request.real_clock and seconds > REAL_CLOCK_SECONDS:
            return True
        if self._is_a_slow_stress_loop(seconds):
            return True
        if not self._mix.exhausted or gaps.LOOP in seen.gaps:  # samples force their switches at other laps
            return False
        self._samples_left -= 1
        return self._samples_left < 0 or not (seen.threads or seen.processes)

    def _is_a_slow_stress_loop(self, seconds: float) -> bool:
        """Each of its schedules is a whole stress test, and the user has not said how long to go on."""
        is_slow = seconds > max(STRESS_SECONDS, _SLOW_SCHEDULE * self.count)
        return self._skips > _SKIPS_OF_A_STRESS_LOOP and is_slow and self._request.deadline == float("inf")

    def _limit(self) -> int:
        return int(NUMBER.unpack(os.pread(self._status, 8, 8))[0])

    def _first(self, plan: Plan) -> Report:
        """A process is used again only if the program then does just what it did the first time."""
        server = self._server
        first = server.run(plan)
        silence_output()
        if not first.alive:
            server.reuses = False
            return first
        server.retire()
        for _ in range(2):
            again = self._later(plan._replace(surveys=False))
            if again.verdict:
                return again
            is_same = set(again.sample) == set(first.sample) and again.seen.threads == first.seen.threads
            if not (again.alive and is_same and server.reuses):
                server.reuses = False
                server.retire()
                break
        server.forks, self.is_repeatable = [], server.reuses  # the first had no forks
        return first

    def _later(self, plan: Plan) -> Report:
        server = self._server
        report = server.run(plan)
        self._history[server.uses - 1 :] = [plan]
        if not report.verdict or server.uses == 1:
            return report
        # What earlier schedules left in the process is to blame if the schedule passes alone, and fails after them.
        written, server.reuses = log.as_written(self._folder), False
        alone = server.run(plan)
        if alone.verdict or self._after_the_same_history() == report.verdict:
            return alone
        self._failed_log = written
        return report

    def _after_the_same_history(self) -> str:
        server = self._server
        server.reuses = True
        verdicts = [server.run(plan).verdict for plan in self._history]
        server.reuses = False
        server.retire()
        return verdicts[-1]

    def _learn(self, plan: Plan, report: Report) -> None:
        seen, forks, outdated = report.seen, self._server.forks, False
        for one in (report, *forks):
            went_away, thinned = bool(one.seen.away), bool(one.seen.thinned)
            outdated |= self._mix.learn(plan, one.sample, one.sharing, went_away=went_away, thinned=thinned)
            outdated |= bool(one.outlasted)
            self._server.outlasted.update(one.outlasted)
            self._in_scope.update(one.in_scope)
            if self._native is not None:
                self._native.learn(one)
            self._seen = self._seen.merged(one.seen)
        if self._request.processes:
            self._learn_of_processes(report)
        if not plan.surveys:
            self._skips = max(one.seen.thinned for one in (report, *forks))
        if outdated:  # a worker has only what was known when it was forked
            self._server.retire()
        if not report.verdict:
            uncontrolled = seen.away or seen.foreign_threads or seen.let_go or seen.lapsed or seen.heard_outside
            beyond = seen.timing or (seen.threads and gaps.NATIVE_CODE in seen.gaps)
            beyond = beyond or any(fork.seen.threads or fork.seen.timing for fork in forks)
            beyond = beyond or (self._seen.processes and seen.threads)
            is_complete = not uncontrolled and not beyond
            self._mix.learn_the_choices(plan, report.findings if is_complete else None)

    def _learn_of_processes(self, report: Report) -> None:
        """Where only processes are left to order, the search goes on for as long as it comes upon new orders."""
        from .processes import surveying

        survey, records = surveying.of_the_last_schedule(), self._server.records
        self._mix.profile.learn(survey.sample)
        self._reuses_files |= not survey.files.isdisjoint(self._last_files)
        self._last_files = survey.files
        if survey.processes and survey.order not in self._orders:
            self._orders.add(survey.order)
            self._samples_left = max(_SAMPLES_AFTER, _SAMPLES_FOR_EACH_ORDER * len(self._orders))
        leftovers = frozenset(one.path for one in log.only(log.Leftover, records))
        tolerated = frozenset(_harmless_deaths(records, report.verdict, is_the_first=self.count == 1))
        self._seen = self._seen.merged(Seen(processes=survey.processes, leftovers=leftovers, tolerated=tolerated))


def _harmless_deaths(records: list[object], verdict: str, *, is_the_first: bool) -> list[str]:
    """The exceptions of children that are not known to come before a failure, and only then.

    The first schedule has none to be compared with, so there only an exception counts that the parent raises again.
    """
    deaths = [(at, one.name) for at, one in enumerate(records) if isinstance(one, log.ChildDied)]
    if verdict in (STUCK, POLLING, SPINNING):
        return []
    unwinds = [at for at, one in enumerate(records) if isinstance(one, log.Unwinds) and one.verdict == verdict]
    since = max(unwinds, default=len(records)) if verdict else -1
    earlier = {
        name for at, name in deaths if at < since and (not is_the_first or name.split()[0] == verdict.split()[0])
    }
    return [name for _, name in deaths if name not in earlier]


def shrink_the_finding(lane: Lane, server: ForkServer, folder: str, request: Request, answer: Answer) -> Shrunk:
    records = wire.decode(answer.log)[0]
    _, loops, outlasted = log.only(Begun, records)[0]
    seconds = trial_seconds(lane.typical_seconds)
    if loops.thins_after is not None and answer.verdict not in (STUCK, POLLING, SPINNING):
        seconds = min(seconds, 0.05 + 2 * lane.last_seconds)  # A stress loop that passes runs on for much longer.
    expected = (*request.expected, *answer.seen.tolerated)
    request = request._replace(turns=log.turns(records), loops=loops, outlasted=outlasted, trial_seconds=seconds)
    server.reuses = lane.is_repeatable
    return shrink(server, folder, request._replace(expected=expected), answer.verdict, lane.may_be_cut_short)


def _death_behind(verdict: str, request: Request, server: ForkServer) -> str:
    """The exception of a child that has led to a failure. The trials can end there, however long the parent goes on."""
    deaths = [one.name for one in log.only(log.ChildDied, server.records) if one.name not in request.expected]
    return deaths[0] if deaths and verdict not in ("", STUCK, POLLING, SPINNING) else ""


def _trials_for_moving(request: Request, verdict: str) -> int:
    """The story of a deadlock goes by its waits. That of a stress loop has the most accesses to choose from."""
    if verdict == STUCK:
        return _FEW_TRIALS // 2
    return _FEW_TRIALS if request.loops.functions and request.loops.thins_after is None else _MOST_TRIALS


def shrink(server: ForkServer, folder: str, request: Request, verdict: str = "", cuts_short: bool = False) -> Shrunk:
    """With a `verdict`, this server has just seen the schedule end so."""
    server.outlasted = dict(request.outlasted)
    silence_output()
    ends_at = ""
    trials, limit = 0, None if request.must_repeat else request.trial_seconds

    def follow(turns: list[Turn]) -> tuple[str, list[Turn]]:
        nonlocal trials
        trials += 1
        report = server.run(Plan(FOLLOW, 0, turns, request.loops, ends_at=ends_at), limit)
        return report.verdict, log.turns(log.read(folder))

    def trial(turns: list[Turn]) -> list[Turn] | None:
        again, happened = follow(turns)
        return happened[: len(turns) + _TAIL if endless else None] if again == verdict else None

    if request.must_repeat:
        return Shrunk(repeats=all(follow(request.turns)[0] == request.must_repeat for _ in range(_REPEATS)))
    verdict, turns = (verdict, request.turns) if verdict and not cuts_short else follow(request.turns)
    ends_at = _death_behind(verdict, request, server) if cuts_short else ""
    if ends_at:
        began = real()
        verdict, turns = follow(turns)
        limit = _SLOW_SCHEDULE + 2 * (real() - began)  # A trial that passes may run on for much longer.
    if not verdict:
        return Shrunk(request.turns)
    endless = verdict in (POLLING, SPINNING)
    deadline = min(real() + (_ENDLESS_SHRINK_SECONDS if endless else _SHRINK_SECONDS), request.deadline)
    plain = trial([])
    if plain is not None:
        is_forced = request.loops.thins_after is not None and any(turn.ending == LOOPED for turn in plain)
        return Shrunk(plain, not is_forced)  # Those switches fall elsewhere than in the first schedule.
    polish_until = real() + _POLISH_SECONDS

    def has_time(so_far: list[Turn]) -> bool:
        is_simple = shrinking.cost(so_far)[0] <= 1 and request.loops.thins_after is not None
        return trials < _MOST_TRIALS and real() < (min(polish_until, deadline) if is_simple else deadline)

    turns = shrinking.shrink(turns, trial, has_time)
    polish_until, last_trial = real() + _POLISH_SECONDS, trials + _trials_for_moving(request, verdict)
    turns = shrinking.pause_sooner(turns, trial, lambda so_far: trials < last_trial and has_time(so_far))
    if not request.lowers_delay:
        return Shrunk(turns)
    deadline = min(real() + _LEAST_DELAY_SECONDS, request.deadline + least_delay.OVERRUN)
    turns, least = least_delay.find(turns, trial, server, lambda: real() < deadline)
    return Shrunk(turns, max_delay=least)
