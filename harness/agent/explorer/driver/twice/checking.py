"""The fork server's job for one test: survey it, aim at its writes, and find out who is to blame for a failure."""

from __future__ import annotations

from _random import Random

from ....recording import journal
from ...core.clock import real
from ...core.operations import SYNC
from ...core.schedule import PAUSED, POLLING, SPINNING, STUCK, Loops, Turn
from ...strategies.mix import Plan
from .. import log
from ..fork_server import ForkServer
from ..messages import Report, Request
from ..native_surveys import steps_within
from . import blame, native_aims
from .aims import Aim, Aims
from .messages import NOTHING_SHARED, OUT_OF_TIME, SEARCHED, SET_ASIDE, SKIPPED, Checked, Suspect
from .program import STOPS, SURVEY, Twice
from .stops import FIRST, Happened, NativeStep, Orders, Stop, Switch
from .writes import Surveyed, Write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Sequence

_STRETCH = 512  # A run gives way by force only in a loop that seems to wait for the other.
_IN_FULL = 30_000  # writes of a survey, after which it looks at only some rounds of a function
_MOST_MASKED = 4
_DISTURB_EACH_OTHER = "its two runs disturb each other even when no call of the library is split"
_MOST_SCHEDULES = 200  # of one test, without its controls


class Suite:
    """What the checks of a suite's tests have in common."""

    def __init__(self, program: Twice, server: ForkServer, seed: int) -> None:
        self.program, self.server, self.aims = program, server, Aims(Random(seed).random)
        self.native_aims = native_aims.NativeAims()
        self.racy: dict[object, Suspect] = {}  # by the name of the aim that shows it
        self.settled: set[object] = set()  # the names of writes that only a first use makes, and that need no search
        self._fixtures: object = None  # the wider ones that the surveying process has set up

    def check(self, request: Request) -> Checked:
        """A request with no time for a survey only ends the surveying process."""
        fixtures = self.program.wider_fixtures_of(request.tests[0]) if request.trial_seconds else None
        if fixtures is None or fixtures != self._fixtures:
            self.server.retire()
        self._fixtures = fixtures
        if fixtures is None:
            return Checked(SET_ASIDE, "a second pytest does not collect a test of this name")
        return _Check(self, request).run()


class _Check:
    def __init__(self, suite: Suite, request: Request) -> None:
        self._suite, self._program, self._server = suite, suite.program, suite.server
        self._request, self._test = request, request.tests[0]
        self._count, self._seconds_for_one = 0, request.trial_seconds
        self._tried: list[Aim] = []
        self._covered: list[Aim] = []  # by a race that this test has shown
        self._masked: list[Aim] = []  # by the test's own doing, so another test must try them
        self._masked_in_native_code: list[NativeStep] = []
        self._suspects: list[Suspect] = []
        self._racy_functions: set[str] = set()
        self._racy_places: set[str] = set()
        self._shares_native_state = False
        self._doubt = ""  # why a schedule that failed is no finding

    def run(self) -> Checked:
        report = self._survey()
        if self._server.uses > 1 and (report.verdict or self._first_aims(report.findings)):
            self._server.retire()
            report = self._survey()
        surveyed: Surveyed | None = report.findings
        if surveyed is not None and surveyed.outside:
            return Checked(
                SET_ASIDE,
                "both runs would share a file, a folder, an address or a process",
                f"They {surveyed.outside}.",
            )
        if surveyed is None or report.verdict:
            return Checked(SET_ASIDE, _why_it_failed(surveyed), report.verdict.partition(" at [")[0])
        self._surveyed, self._count = surveyed, 0
        if surveyed.writes:
            self._search()
        if self._server.schedules_native_code and not (self._suspects or surveyed.changing_own):
            self._search_native_code()
        return self._account()._replace(schedules=self._count, suspects=self._suspects)

    def _account(self) -> Checked:
        """A test counts as searched only if none of the library's writes had to be left out."""
        surveyed = self._surveyed
        if self._suspects:
            return Checked(SEARCHED)
        is_searched = bool(surveyed.writes) or self._shares_native_state
        if surveyed.own and (surveyed.changing_own or not is_searched):
            return Checked(SET_ASIDE, "it changes shared state itself", f"It sets {surveyed.own}.")
        if surveyed.has_coasted:
            return Checked(SET_ASIDE, "it is too long to be observed to its end")
        if self._doubt:
            return Checked(SET_ASIDE, self._doubt)
        if surveyed.in_fixtures and not is_searched:
            return Checked(SET_ASIDE, "only its fixtures change shared state", f"They set {surveyed.in_fixtures}.")
        return Checked(SEARCHED if is_searched else NOTHING_SHARED)

    def _survey(self) -> Report:
        self._server.reuses, began = True, real()
        report = self._schedule(
            Plan(SURVEY, 0, (self._test, self._suite.settled), Loops(_STRETCH, thins_after=_IN_FULL))
        )
        self._server.reuses, self._survey_seconds = False, real() - began
        if not (report.findings and report.findings.is_undone):
            self._server.retire()
        return report

    def _first_aims(self, surveyed: Surveyed | None) -> list[Aim]:
        """There are none if all its writes have been tried often enough in other tests."""
        if surveyed is None or surveyed.outside:
            return []
        aims, writes = self._suite.aims, surveyed.writes
        if not surveyed.functions:  # One run was enough.
            return []
        pairs = [] if surveyed.own else aims.with_other_tests(self._test, writes)
        return [*aims.at_known_races(self._suite.racy, writes), *aims.at_writes(writes), *pairs]

    def _search(self) -> None:
        aims, writes = self._suite.aims, self._surveyed.writes
        new = [write for write in writes if aims.is_new(write) and write.name not in self._suite.settled]
        self._seconds_for_one = 1 + 10 * self._survey_seconds
        self._try(self._first_aims(self._surveyed))
        if new and not self._suspects and not self._is_over():
            happened: Happened | None = self._follow(Orders(lists_places=True)).findings
            places = happened.places if happened else ()
            for aim in [*aims.at_reads(new, places), *aims.mixed(new, places)]:
                if not self._suspects:
                    self._try([aim])
        aims.note_tried([aim for aim in (*self._tried, *self._covered) if aim not in self._masked])
        if self._surveyed.functions and not self._surveyed.own:
            aims.note_a_partner(self._test, writes, self._surveyed.functions)
            self._suite.settled.update(write.name for write in writes if self._is_settled(write))

    def _search_native_code(self) -> None:
        self._server.retire()
        self._program.select([self._test])
        listing, seconds = Orders(lists_places=True), self._request.trial_seconds
        self._seconds_for_one, self._loops = seconds, Loops(_STRETCH)
        report = self._schedule(Plan(STOPS, 0, listing, self._loops, survey_steps=steps_within(seconds)))
        if report.racy_instructions and not report.verdict:
            self._loops = self._loops._replace(instructions=native_aims.instructions(report.racy_instructions))
            report = self._schedule(Plan(STOPS, 0, listing, self._loops))
        if report.verdict or report.findings is None:
            self._doubt = "it does not pass with switch points in native code"
            return
        self._shares_native_state, aims = bool(report.findings.native_steps), self._suite.native_aims
        for number, aim in enumerate(aims.among(report.findings.native_steps, self._loops.instructions)):
            if number and (number >= _MOST_SCHEDULES or real() > self._request.deadline):
                self._doubt = self._doubt or (OUT_OF_TIME if aims.is_untried(aim) else "")
            elif not self._suspects and len(self._masked_in_native_code) < _MOST_MASKED:
                self._try_in_native_code(aim)

    def _try_in_native_code(self, aim: NativeStep) -> None:
        """Such a race often crashes, and then only the log is left of its schedule."""

        def verdict_of(orders: Orders) -> str:
            return self._schedule(Plan(STOPS, 0, orders, self._loops)).verdict

        verdict = verdict_of(Orders([Stop(FIRST, aim.step.place, aim.step.visit)]))
        switch, count = Switch(FIRST, [aim.call, aim.step], True, True), self._count
        turns = self._turns(Happened([switch]))
        if verdict and not blame.is_the_librarys([switch], lambda orders: bool(verdict_of(orders))):
            self._doubt = _DISTURB_EACH_OTHER
            self._masked_in_native_code.append(aim)
            return
        self._suite.native_aims.note_tried(aim)
        if verdict:
            self._suite.native_aims.racy.add(aim.site)
            self._suspects.append(Suspect(aim.at, turns=turns, loops=self._loops, verdict=verdict, schedules=count))

    def _is_settled(self, write: Write) -> bool:
        aims = self._suite.aims
        is_due = aims.at_writes([write]) or aims.at_known_races(self._suite.racy, [write])
        return not (is_due or write.is_repeated or write.fingerprint)

    def _is_over(self) -> bool:
        if len(self._tried) >= _MOST_SCHEDULES or len(self._masked) >= _MOST_MASKED:
            return True
        return bool(self._tried) and real() > self._request.deadline

    def _try(self, aims: Sequence[Aim]) -> None:
        """Whatever a racy function calls lies in the same window."""
        for aim in aims:
            if not self._racy_functions.isdisjoint(aim.write.callers):
                self._covered.append(aim)
            elif self._is_over() and self._suite.aims.is_untried(aim) and len(aim.stops) == 1:
                self._doubt = self._doubt or OUT_OF_TIME
            elif aim not in self._tried and not self._is_over():
                self._tried.append(aim)
                self._aim = aim
                report = self._follow(Orders(aim.stops, coasts=True))
                if report.verdict and not self._lies_in_a_known_window(report.findings):
                    self._examine(aim)

    def _schedule(self, plan: Plan) -> Report:
        self._count += 1
        return self._server.run(plan, self._seconds_for_one)

    def _follow(self, orders: Orders) -> Report:
        aim = self._aim if orders.stops or not orders.lists_places else None
        self._program.select([self._test, aim.partner] if aim and aim.partner else [self._test])
        self._loops = Loops(
            _STRETCH, False, tuple(sorted({*self._surveyed.functions, *(aim.functions if aim else ())}))
        )
        return self._schedule(Plan(STOPS, 0, orders, self._loops))

    def _fails(self, orders: Orders) -> bool:
        return bool(self._follow(orders._replace(coasts=True)).verdict)

    def _examine(self, aim: Aim) -> None:
        known, count = self._suite.racy.get(aim.name), self._count
        stops, report = self._again(list(aim.stops), with_fewer=known is None)
        if not report.verdict:
            self._doubt = "a schedule failed, and passed when it was repeated"
            return
        happened: Happened | None = report.findings
        if happened is None:
            self._doubt = "a schedule crashed or took too long, and could not be explained"
            return
        turns = self._turns(happened)
        if not blame.is_the_librarys(happened.switches, self._fails):
            self._doubt = _DISTURB_EACH_OTHER
            self._masked.append(aim)
            return
        suspect = known or self._locate(aim, stops, happened, hangs=report.verdict in (STUCK, POLLING, SPINNING))
        if suspect is None:
            self._doubt = "a schedule failed through the test's own data, or through state in native code"
            self._masked.append(aim)
            return
        suspect = suspect._replace(
            partner=aim.partner, turns=turns, loops=self._loops, verdict=report.verdict, schedules=count
        )
        self._racy_places.update(
            write.place for write in self._surveyed.writes if write.at == suspect.at and write.key != SYNC
        )
        self._suspects.append(suspect)
        self._racy_functions.add(suspect.function)
        if aim.name is not None:
            self._suite.racy[aim.name] = suspect

    def _lies_in_a_known_window(self, happened: Happened | None) -> bool:
        """Whether the same call of the library has come past a racy write of this test before its pause."""
        steps = happened.switches[0].steps if happened and happened.switches else ()
        return any(step.place in self._racy_places for step in steps)

    def _again(self, stops: list[Stop], *, with_fewer: bool) -> tuple[list[Stop], Report]:
        """Now with all its switch points. The log is that of the report which this returns."""
        choices: list[list[Stop]] = [[], *([stop] for stop in stops if len(stops) > 1)] if with_fewer else []
        stops = next((fewer for fewer in choices if self._fails(Orders(fewer))), stops)
        return stops, self._follow(Orders(stops))

    def _turns(self, happened: Happened) -> list[Turn]:
        """Of the last schedule. A fresh process has imported fewer tests, so its count of steps may differ."""
        pauses = [switch.steps[-1] for switch in happened.switches if switch.is_a_pause]
        turns = log.turns(log.read(journal.folder))
        for at, step in zip([at for at, turn in enumerate(turns) if turn.ending == PAUSED], pauses):
            turns[at] = turns[at]._replace(place=step.place, visits=step.visit)
        return turns

    def _locate(self, aim: Aim, stops: list[Stop], happened: Happened, *, hangs: bool) -> Suspect | None:
        switch = next(switch for switch in happened.switches if switch.is_in_the_library)
        others = [stop for stop in stops if stop.actor != switch.actor]
        start = blame.start_of_the_window(switch, others, self._fails)
        return blame.racy_place(switch.steps, start, self._surveyed, aim.write, hangs=hangs)


def _why_it_failed(surveyed: Surveyed | None) -> str:
    if surveyed is None:
        return "it crashed or took too long under observation"
    if surveyed.was_skipped:
        return SKIPPED
    if surveyed.runs_begun == 0:
        return "its fixtures cannot be set up twice"
    if surveyed.runs_begun == 1:
        return "it does not pass alone, on another thread and under observation"
    return "it does not pass twice in a row"
