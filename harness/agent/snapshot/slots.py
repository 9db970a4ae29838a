"""Say of a wait whether it is for a slot of a pool, and which threads have the slots."""

from __future__ import annotations

from types import GeneratorType

from ..frames import naming
from ..wire.snapshot import PoolFacts
from ..wire.wait_kinds import SIGNALS
from . import pools, waits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Mapping

    from ..frames.stacks import Site
    from .holders import Holders
    from .loans import Loans
    from .signallers import Search
    from .workers import Executor, Workers

_MOST_TAKERS = 6  # that are shown
_MOST_NEEDED = 64  # beyond this, a wait gets no edges: some of them would suggest that the others cannot end it
_MOST_SEARCHED = 64


class Slots:
    def __init__(
        self, frames: Mapping[int, list[FrameType]], workers: Workers, holders: Holders, search: Search
    ) -> None:
        self._frames, self._workers, self._holders, self._search = frames, workers, holders, search
        self._known: dict[object, PoolFacts | None] = {}  # by the awaited object and the place of the wait
        self._lent: dict[int, PoolFacts] = {}  # by the pool
        self._blocks: list[tuple[object, int, Site, bool]] | None = None

    def of_wait(self, wait: waits.BlockingCall, subjects: list[Any]) -> tuple[list[int], PoolFacts | None]:
        """The workers that run the awaited jobs or that would, and the pool if it has no slot for the waiter."""
        if wait.kind not in SIGNALS:
            return [], None
        running = self._workers.running(subjects) if wait.kind in ("future", "futures", "pool_result") else []
        if running:
            return running, None
        executor = self._workers.behind(subjects)
        if executor:
            return executor.workers, _shown(busy(executor, ""))
        key = id(wait.subject), *((id(frame.f_code), frame.f_lasti) for frame in wait.callers)
        if key not in self._known:
            self._known[key] = self._lender(wait) or self._queued(wait, subjects)
        pool = self._known[key]
        if pool is None:
            return [], None
        needed = pool.takers if len(pool.takers) <= _MOST_NEEDED else ()
        return [ident for ident, _, variable in needed if not variable], _shown(pool)

    def _queued(self, wait: waits.BlockingCall, subjects: list[Any]) -> PoolFacts | None:
        methods = SIGNALS[wait.kind]
        for executor in [one for one in self._workers.executors if one.jobs()]:
            if not set(self._search.signallers(methods, subjects).owing).isdisjoint(executor.workers):
                continue  # a job that has its worker would end the wait too, so more workers would not help
            for name, job in executor.jobs():
                if self._search.signals(job, methods, subjects):
                    return busy(executor, name)
        return None

    def _lender(self, wait: waits.BlockingCall) -> PoolFacts | None:
        entered = wait.kind == "semaphore" and any(block[0] is wait.subject for block in self._all_blocks())
        lender = pools.lender(wait, entered=entered)
        if lender is None:
            return None
        if id(lender.owner) not in self._lent:
            self._lent[id(lender.owner)] = PoolFacts(lender.name, lender.size, self._takers(lender, lender.loans(wait)))
        return self._lent[id(lender.owner)]

    def _takers(self, lender: pools.Lender, loans: Loans) -> list[tuple[int, Site, str]]:
        """The threads in a `with` block that has a slot, or else those that have one in a variable."""
        inside = [
            (ident, site, "")
            for manager, ident, site, entering in self._all_blocks()
            if not entering and _has_a_slot(manager, lender, loans)
        ]
        return inside or [
            (ident, site, variable)
            for ident in list(self._frames)[-_MOST_SEARCHED:]
            for variable, site in loans.on(waits.own_frames(self._frames[ident]))
        ]

    def _all_blocks(self) -> list[tuple[object, int, Site, bool]]:
        """Each `with` statement's manager, thread and line, and whether the thread is still entering it."""
        if self._blocks is None:
            self._blocks = [
                (manager, ident, hold.site, entering)
                for ident in self._frames
                for manager, hold, entering in self._holders.blocks_of(ident)
            ]
        return self._blocks


def _has_a_slot(manager: object, lender: pools.Lender, loans: Loans) -> bool:
    """It is the pool, or a `contextmanager` whose generator has taken something from the pool."""
    generator = naming.attribute(manager, "gen")
    frame = generator.gi_frame if type(generator) is GeneratorType else None
    if frame is not None:
        return loans.were_made_to(frame)
    return manager is lender.owner and "notify" not in vars(type(manager))  # a Condition only guards its pool


def _shown(pool: PoolFacts) -> PoolFacts:
    return pool._replace(takers=pool.takers[:_MOST_TAKERS])


def busy(executor: Executor, job: str) -> PoolFacts:
    takers = [(ident, None, "") for ident in executor.workers]
    return PoolFacts("executor", len(executor.workers), takers, executor=True, queued_job=job)
