"""The fork server's two jobs: search until a schedule goes wrong, and shrink one that did."""

from __future__ import annotations

import os
import struct

from ..core.clock import real
from ..strategies.mix import BOUNDED, FOLLOW, Mix
from . import log, shrinking
from .fork_server import ForkServer, silence_output
from .log import POLLING, SPINNING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..strategies.mix import Plan

_NUMBER = struct.Struct("q")  # the status file has two: the schedules so far, and the supervisor's limit on them
_DISCLOSED = ("away", "strangers", "let_go", "lapsed", "native_threads", "children", "threads")
_UNCONTROLLED = ("away", "strangers", "let_go", "lapsed")  # after any of these, nothing is known to be complete
_MOST_TRIALS, _SHRINK_SECONDS, _ENDLESS_SHRINK_SECONDS = 1000, 20.0, 2.0
_TAIL = 20  # turns that are kept of a schedule that goes on for ever


class Lane:
    def __init__(self, server: ForkServer, mix: Mix, folder: str) -> None:
        self._server, self._mix = server, mix
        self._status = log.open_high(os.path.join(folder, log.STATUS), os.O_RDWR)
        self._seen: dict[str, int] = {}
        self._in_scope: set[str] = set()

    def run(self) -> dict[str, Any]:
        exhaustive, count, verdict = self._mix.exhaustive, 0, ""
        while not verdict and not exhaustive.exhausted and count < _NUMBER.unpack(os.pread(self._status, 8, 8))[0]:
            os.pwrite(self._status, _NUMBER.pack(count + 1), 0)
            plan = self._mix.plan(count)
            report = self._first(plan) if not count else self._later(plan)
            count, verdict = count + 1, report.get("verdict") or ""
            self._learn(plan, report)
        self._server.retire()
        return {
            "verdict": verdict,
            "exhausted": exhaustive.exhausted,
            "bound": exhaustive.bound,
            "seen": self._seen,
            "in_scope": list(self._in_scope),
        }

    def _first(self, plan: Plan) -> dict[str, Any]:
        """A process is used again only if the program then does just what it did the first time."""
        server = self._server
        first = server.run(plan)
        silence_output()
        if not first.get("alive"):
            server.reuses = False
            return first
        server.retire()
        again = [server.run(plan), server.run(plan)]
        if not all(report.get("alive") and report.get("sample") == first.get("sample") for report in again):
            server.reuses = False
            server.retire()
        return first

    def _later(self, plan: Plan) -> dict[str, Any]:
        server = self._server
        report = server.run(plan)
        if report.get("verdict") and server.uses > 1:  # earlier schedules may be to blame
            server.reuses = False
            return server.run(plan)
        return report

    def _learn(self, plan: Plan, report: dict[str, Any]) -> None:
        reports = [report, *report.get("children_reports", ())]
        outdated = False
        for one in reports:
            outdated |= self._mix.learn(plan, one.get("sample", {}), went_away="away" in one) or "outlasted" in one
            self._server.outlasted.update(one.get("outlasted", ()))
            self._in_scope.update(one.get("in_scope", ()))
            for name in _DISCLOSED:
                if name in one:
                    self._seen[name] = max(self._seen.get(name, 0), int(one[name]))
        if outdated:  # a worker has only what was known when it was forked
            self._server.retire()
        if plan[0] == BOUNDED and not report.get("verdict"):
            unsure = any(name in report for name in _UNCONTROLLED) or any("threads" in r for r in reports[1:])
            self._mix.exhaustive.learn(None if unsure else report.get("findings"))


def shrink(server: ForkServer, folder: str, request: dict[str, Any]) -> dict[str, Any]:
    server.outlasted.update(request["outlasted"])
    silence_output()
    trials, limit = 0, request["trial_seconds"]

    def follow(turns: log.Turns) -> tuple[str, log.Turns]:
        nonlocal trials
        trials += 1
        report = server.run((FOLLOW, 0, turns, request["loops"], False), limit)
        return report.get("verdict") or "", log.turns(log.read(folder))

    def trial(turns: log.Turns) -> log.Turns | None:
        again, happened = follow(turns)
        return happened[: len(turns) + _TAIL if endless else None] if again == verdict else None

    verdict, turns = follow(request["turns"])
    if not verdict:
        return {"turns": request["turns"], "plain": False}
    endless = verdict in (POLLING, SPINNING)
    deadline = real() + (_ENDLESS_SHRINK_SECONDS if endless else _SHRINK_SECONDS)
    plain = trial([])
    best = (
        plain
        if plain is not None
        else shrinking.shrink(turns, trial, lambda: trials < _MOST_TRIALS and real() < deadline)
    )
    return {"turns": best, "plain": plain is not None}
