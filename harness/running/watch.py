"""Watch a launched tree until it ends, is proven hung, or reaches its deadline."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ..inspection.gathering import gather
from ..inspection.journal import Journal
from ..inspection.linux import procfs
from ..inspection.proof.prover import SHORTEST_PAUSE, Proof, Prover, Tree
from ..inspection.standstill import Alert, Standstill
from ..launching.launch import Launch
from ..model.evidence import Evidence, Obstacle

_ADVANCING_PAUSE = 0.05
_FOR_A_PROOF = 0.7  # seconds; one beside a heartbeat takes about half as long
_STILL_SECONDS, _SETTLE_SECONDS = 0.15, 2.0


@dataclass(frozen=True)
class Ending:
    """How the watch ended. With no exit status, the target was stuck and `evidence` shows it."""

    seconds: float
    exit_status: int | None = None
    evidence: Evidence | None = None  # of a stuck target, or of the processes that outlived it
    is_early: bool = False  # Its deadline had passed only in virtual time.


class _EarlyEnd:
    def __init__(self, is_overdue: Callable[[], bool]) -> None:
        self._is_overdue = is_overdue
        self._moment: float | None = None

    def has_come(self) -> bool:
        """It comes only once."""
        if self._moment is None and self._is_overdue():
            self._moment = time.monotonic() + _FOR_A_PROOF
        if self._moment is None or time.monotonic() < self._moment:
            return False
        self._moment = math.inf
        return True


class Watch:
    def __init__(
        self,
        launch: Launch,
        journal: Journal,
        background: Collection[str],
        cancelled: threading.Event,
        *,
        may_ask: Callable[[], bool],
        variables: bool,
    ) -> None:
        self._launch, self._journal, self._variables = launch, journal, variables
        self._may_ask, self._cancelled = may_ask, cancelled
        self._obstacle = Obstacle("the run ended before the first look")
        self._unavailable = procfs.unavailable()
        self._tree = Tree(self._roots, launch.inherited, background=background)
        self._started = time.monotonic()

    def _roots(self) -> list[int]:
        launch = self._launch
        return sorted(procfs.children(launch.keeper, launch.keeper), key=lambda pid: pid != launch.target)

    def until_the_end(
        self,
        timeout: float,
        *,
        advanced: Callable[[], bool] = lambda: False,
        stall: float = 0,
        warn: Callable[[float, Evidence, Alert], bool] = lambda seconds, evidence, alert: False,
        is_overdue: Callable[[], bool] = lambda: False,
        is_stuck_for_good: Callable[[float, Callable[[], Evidence]], bool] = lambda seconds, look: False,
    ) -> Ending:
        """The deadline starts again whenever the target has `advanced` to its next piece of work.

        While the target stands still, `warn` gets a look at it now and then, and says whether that was worth a warning.
        Once it `is_overdue`, the proof gets a moment more. Then the watch ends if the target `is_stuck_for_good`.
        """
        launch, prover = self._launch, Prover(self._tree, self._journal, may_ask=self._may_ask)
        while not launch.target:
            launch.listen(1)
        deadline = time.monotonic() + timeout
        pause, tests, early_end = SHORTEST_PAUSE, 0, _EarlyEnd(is_overdue)
        standstill = Standstill(launch.target, stall, self._gentle_look)
        while True:
            launch.listen(min(pause, deadline - time.monotonic()))
            if self._cancelled.is_set():
                raise KeyboardInterrupt
            self._journal.catch_up()
            is_advancing = advanced()
            if launch.is_idle:
                return Ending(self._elapsed(), 0)
            if launch.exit_status is not None:
                return Ending(self._elapsed(), launch.exit_status, None if launch.exit_status else self._survivors())
            if is_advancing:  # so it is not stuck, and a look would only take its processor
                deadline, pause = time.monotonic() + timeout, min(self._elapsed() / 20, _ADVANCING_PAUSE)
                continue
            verdict: Proof | Obstacle = self._obstacle
            if not self._unavailable:
                with standstill.excusing():
                    verdict, pause = prover.paced_attempt()
            if isinstance(verdict, Obstacle):
                # A thread's reason says more than "the tree kept changing".
                self._obstacle = self._obstacle if verdict.passing and self._obstacle.tid else verdict
                is_early = early_end.has_come() and is_stuck_for_good(self._elapsed(), self._gentle_look)
                if is_early or time.monotonic() >= deadline:
                    return Ending(self._elapsed(), evidence=self._evidence(self._obstacle), is_early=is_early)
                if tests != (tests := len(self._journal.test_records)):
                    standstill.restart()
                    prover.beside.restart()
                standstill.check(lambda evidence, alert: warn(self._elapsed(), evidence, alert))
            elif launch.target in verdict.sample.processes:  # otherwise it has just exited, and the keeper will say so
                return Ending(self._elapsed(), evidence=self._evidence(verdict))

    def cut_short(self) -> Ending | None:
        """For a run that is interrupted. None if there is nothing left to look at."""
        self._launch.listen(0)
        if not self._launch.target or self._launch.exit_status is not None:
            return None
        return Ending(self._elapsed(), evidence=self._evidence(self._obstacle))

    def _gentle_look(self) -> Evidence:
        return gather.of_stuck_tree(
            self._tree,
            self._journal,
            self._obstacle,
            self._started,
            last=False,
            may_stop=False,
            variables=self._variables,
        )

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _evidence(self, verdict: Proof | Obstacle) -> Evidence:
        if not self._unavailable:
            return gather.of_stuck_tree(self._tree, self._journal, verdict, self._started, variables=self._variables)
        return gather.without_proc(
            self._places(), self._journal, self._unavailable, self._started, variables=self._variables
        )

    def _places(self) -> dict[int, tuple[int, str]]:
        from ..inspection import portable

        self._journal.catch_up()
        return portable.processes(self._launch.keeper, self._launch.target, self._journal)

    def _survivors(self) -> Evidence | None:
        """The processes that outlive the target. One that is still on its way out gets a moment to finish."""
        launch, started = self._launch, time.monotonic()
        last, still_since = None, started
        while self._places() if self._unavailable else not launch.empty:
            now = time.monotonic()
            sample = None if self._unavailable else procfs.sample(self._roots(), forgiving=True)
            if sample is None or sample != last or any(thread.state != "S" for thread in sample.threads()):
                last, still_since = sample, now
            if now - still_since > _STILL_SECONDS or now - started > _SETTLE_SECONDS:
                evidence = self._evidence(Obstacle(""))
                return Evidence(evidence.processes) if evidence.processes else None
            launch.listen(0.01)
        return None

    def close(self) -> None:
        """Without /proc the keeper cannot find the descendants, so they are ended here."""
        if self._unavailable and not self._launch.is_idle:
            from ..inspection import portable

            portable.kill_descendants(self._launch.keeper)
