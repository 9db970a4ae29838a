"""On the controller: keep one finding for each racy place, fail one test for it, and account for every test."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import pytest

from ...agent.explorer.driver.twice.messages import SET_ASIDE
from ...builds.spec import CURRENT
from ...kit.outcome import Outcome
from ...model.results import Race, Result, TwiceRun
from ...reporting import accounts, text
from ...reporting.plain import amount, one_line, place
from ...search import thread_safety
from .examined import ATTRIBUTE, read


class Ledger:
    def __init__(self, accepted: Collection[str]) -> None:
        self.runs: list[TwiceRun] = []
        self.originals: dict[str, str] = {}  # the node id of each test, by that of its check if that has failed
        self._accepted = accepted
        self._findings: dict[str, tuple[Race, Result]] = {}  # by name
        self._errors: list[Result] = []
        self._failed: list[tuple[pytest.TestReport, list[str]]] = []  # with the names of the races that each tells

    def take(self, report: pytest.TestReport, with_own_replay: Callable[[Result], Result]) -> None:
        examined, names = read(report), []
        self.runs.append(examined.run)
        for result in examined.findings:
            if result.race is not None and result.race.name not in self._findings:
                race = replace(result.race, accepted=result.race.name in self._accepted)
                self._findings[race.name] = race, with_own_replay(result)
                if not race.accepted:
                    names.append(race.name)
        if names:
            self._failed.append((report, names))
            self.originals[report.nodeid] = examined.nodeid
            report.outcome, report.longrepr = "failed", self._describe(names, with_count=False)
        elif examined.error and not self._errors:
            self._errors.append(Result(examined.run.test, CURRENT, Outcome.ERROR, message=examined.error))
            report.outcome, report.when, report.longrepr = "failed", "setup", text.describe(self._errors[0])

    def status(self, report: pytest.TestReport) -> tuple[str, str, str] | None:
        """For pytest's progress. A check that has passed is not counted among the tests."""
        if not (report.passed and hasattr(report, ATTRIBUTE)):
            return None
        status = read(report).run.status
        return "", "-" if status == SET_ASIDE else ".", status.replace("_", " ").upper()

    def close(self) -> None:
        """Only now is it known how many tests each race breaks."""
        for report, names in self._failed:
            report.longrepr = self._describe(names, with_count=True)

    def _describe(self, names: list[str], *, with_count: bool) -> str:
        """pytest's short summary shows the first line."""
        results = [self._result(name, with_count=with_count) for name in names]
        head = one_line(f"{'Races' if len(names) > 1 else 'Race'} in {', '.join(names)}")
        return "\n\n".join([head, *map(text.describe, results)])

    def _result(self, name: str, *, with_count: bool = True) -> Result:
        race, result = self._findings[name]
        if with_count:
            race = replace(race, tests=tuple(sorted({run.test for run in self.runs if name in run.races})))
        result = replace(result, race=race, message=thread_safety.in_words(race))
        if race.accepted:
            return replace(result, outcome=Outcome.SKIPPED, message=f"{result.message}\nThe settings accept this race.")
        return result

    def results(self) -> list[Result]:
        return [*map(self._result, sorted(self._findings)), *self._errors]

    def summary(self, *, verbose: bool) -> Iterator[str]:
        races = [result.race for result in self.results() if result.race]
        new = [race.name for race in races if not race.accepted]
        for race in races:
            yield from _race_lines(race, self._findings[race.name][1].command)
        if not races:
            yield "No race was found. That is no proof of thread safety."
        if new:
            yield "To accept a known race, name it under [tool.harness] in pyproject.toml:"
            yield one_line(f"    accepted-races = {json.dumps(sorted({*new, *self._accepted}))}")
        if unseen := sorted(set(self._accepted) - self._findings.keys()):
            yield one_line(f"Accepted, and not found in this run: {', '.join(unseen)}")
        yield ""
        yield accounts.describe(self.runs, in_full=verbose, for_more="-v lists them all")


def _race_lines(race: Race, command: str) -> Iterator[str]:
    shared = f"on {race.shared}, " if race.shared else ""
    yield one_line(f"{'Accepted race' if race.accepted else 'Race'} in {race.name}")
    yield one_line(f"    {shared}at {place(race.at)}; it breaks at least {amount(len(race.tests), 'test')}")
    if command:
        yield one_line(f"    {command}")
