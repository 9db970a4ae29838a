"""Watch a launched tree until it ends, is proven hung, or reaches its deadline."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from ..evidence import Evidence, Obstacle
from ..inspection import gathering, procfs
from ..inspection.hang_proof import Proof, Prover, Scope
from ..inspection.journal import Journal
from .launch import Tree

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.015, 0.5
_ADVANCING_PAUSE = 0.05
_PAUSE_PER_COST = 50  # so that watching takes a fiftieth of a core, however large the tree
_STILL_SECONDS, _SETTLE_SECONDS = 0.15, 2.0


@dataclass(frozen=True)
class Ending:
    """How the watch ended. With no exit status, the target was stuck and `evidence` shows it."""

    seconds: float
    exit_status: int | None = None
    evidence: Evidence | None = None  # of a stuck target, or of the processes that outlived it


def paced_attempt(prover: Prover) -> tuple[Proof | Obstacle, float]:
    """The attempt's result, and how long to wait before the next."""
    before = time.thread_time()
    verdict = prover.attempt()
    return verdict, min(max((time.thread_time() - before) * _PAUSE_PER_COST, _SHORTEST_PAUSE), _LONGEST_PAUSE)


class Watch:
    def __init__(self, tree: Tree, journal: Journal, background: Collection[str]) -> None:
        self._tree, self._journal = tree, journal
        self._unavailable = procfs.unavailable()
        self._scope = Scope(self._roots, tree.inherited, background=background)
        self._started = time.monotonic()

    def _roots(self) -> list[int]:
        tree = self._tree
        return sorted(procfs.children(tree.keeper, tree.keeper), key=lambda pid: pid != tree.target)

    def until_the_end(
        self, timeout: float, cancelled: Callable[[], bool], advanced: Callable[[], bool] = lambda: False
    ) -> Ending:
        """The deadline starts again whenever the target has `advanced` to its next piece of work."""
        tree, prover = self._tree, Prover(self._scope, self._journal)
        while not tree.target:
            tree.listen(1)
        deadline = time.monotonic() + timeout
        obstacle, pause = Obstacle("the deadline came before the first look"), _SHORTEST_PAUSE
        while True:
            tree.listen(min(pause, deadline - time.monotonic()))
            if cancelled():
                raise KeyboardInterrupt
            self._journal.catch_up()
            is_advancing = advanced()
            if tree.exit_status is not None:
                return Ending(self._elapsed(), tree.exit_status, self._survivors() if tree.exit_status == 0 else None)
            if is_advancing:  # so it is not stuck, and a look would only take its processor
                deadline, pause = time.monotonic() + timeout, _ADVANCING_PAUSE
                continue
            verdict: Proof | Obstacle = obstacle
            if not self._unavailable:
                verdict, pause = paced_attempt(prover)
            if isinstance(verdict, Obstacle):
                # A thread's reason says more than "the tree kept changing".
                obstacle = verdict if verdict.tid or not obstacle.tid or "kept" not in verdict.reason else obstacle
                if time.monotonic() >= deadline:
                    return Ending(self._elapsed(), evidence=self._evidence(obstacle))
            elif tree.target in verdict.sample.processes:  # otherwise it has just exited, and the keeper will say so
                return Ending(self._elapsed(), evidence=self._evidence(verdict))

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _evidence(self, verdict: Proof | Obstacle) -> Evidence:
        if not self._unavailable:
            return gathering.of_stuck_tree(self._scope, self._journal, verdict, self._started)
        return gathering.without_proc(self._places(), self._journal, self._unavailable, self._started)

    def _places(self) -> dict[int, tuple[int, str]]:
        from ..inspection import portable

        self._journal.catch_up()
        return portable.processes(self._tree.keeper, self._tree.target, self._journal)

    def _survivors(self) -> Evidence | None:
        """The processes that outlive the target. One that is still on its way out gets a moment to finish."""
        tree, started = self._tree, time.monotonic()
        last, still_since = None, started
        while not (tree.empty if not self._unavailable else not self._places()):
            now = time.monotonic()
            sample = None if self._unavailable else procfs.sample(self._roots(), forgiving=True)
            if sample is None or sample != last or any(task.state != "S" for task in sample.tasks()):
                last, still_since = sample, now
            if now - still_since > _STILL_SECONDS or now - started > _SETTLE_SECONDS:
                evidence = self._evidence(Obstacle(""))
                return Evidence(evidence.processes) if evidence.processes else None
            tree.listen(0.01)
        return None

    def end_what_the_keeper_cannot_find(self) -> None:
        if self._unavailable:
            from ..inspection import portable

            portable.kill_descendants(self._tree.keeper)
