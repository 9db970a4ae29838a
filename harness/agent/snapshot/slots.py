"""Say of a wait whether it is for a slot of a pool, and which threads have the slots."""

from __future__ import annotations

from ..wire.snapshot import PoolFacts
from . import pools, waits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Mapping

    from ..frames.stacks import Site
    from .holders import Holders
    from .signallers import Links

_MOST_TAKERS = 6  # that are shown
_MOST_NEEDED = 64  # beyond this, a wait gets no edges: some of them would suggest that the others cannot end it
_MOST_SEARCHED = 64


class Slots:
    def __init__(
        self,
        frames: Mapping[int, list[FrameType]],
        blocked: Mapping[int, waits.BlockingCall | None],
        holders: Holders,
        links: Links,
    ) -> None:
        self._frames, self._waits, self._holders, self._links = frames, blocked, holders, links
        self._executors = pools.executors(frames)
        self._known: dict[int, PoolFacts | None] = {}  # by the awaited object
        self._lent: dict[int, PoolFacts] = {}  # by the pool
        self._blocks: list[tuple[object, int, Site, bool]] | None = None

    def of_wait(self, wait: waits.BlockingCall, name: str, subjects: list[Any]) -> tuple[list[int], PoolFacts | None]:
        """The workers that run the awaited jobs or that would, and the pool if it has no slot for the waiter."""
        if wait.kind in ("future", "futures", "pool_result"):
            keys = list(map(pools.key, subjects))
            running = [one.running[key] for one in self._executors for key in keys if key in one.running]
            behind = [one for one in self._executors if not one.queued.isdisjoint(keys)]
            if running or behind:
                workers = running or [ident for one in behind for ident in one.workers]
                return list(dict.fromkeys(workers)), None if running else _shown(_busy(behind[0], ""))
        if wait.kind not in waits.SIGNALS:
            return [], None
        if id(wait.subject) not in self._known:
            self._known[id(wait.subject)] = self._lender(wait, name) or self._queued(wait, subjects)
        pool = self._known[id(wait.subject)]
        if pool is None:
            return [], None
        needed = pool.takers if len(pool.takers) <= _MOST_NEEDED else ()
        return [ident for ident, _, variable in needed if not variable], _shown(pool)

    def _queued(self, wait: waits.BlockingCall, subjects: list[Any]) -> PoolFacts | None:
        for executor in self._executors:
            owing = self._links.signallers(waits.SIGNALS[wait.kind], subjects).owing if executor.queued else ()
            if not set(owing).isdisjoint(executor.workers):
                continue  # a job that has its worker would end the wait too, so more workers would not help
            job = self._links.queued_signaller(executor, waits.SIGNALS[wait.kind], subjects)
            if job:
                return _busy(executor, job)
        return None

    def _lender(self, wait: waits.BlockingCall, name: str) -> PoolFacts | None:
        entered = wait.kind == "semaphore" and any(block[0] is wait.subject for block in self._all_blocks())
        lender = pools.lender(wait, name, entered=entered)
        if lender is None:
            return None
        if id(lender.parts[-1]) not in self._lent:
            inside = [block for block in self._all_blocks() if not block[3] and pools.is_loan(lender, block[0])]
            takers = [(ident, site, "") for _, ident, site, _ in inside] or self._loans(lender)
            self._lent[id(lender.parts[-1])] = PoolFacts(lender.name, lender.size, takers)
        return self._lent[id(lender.parts[-1])]

    def _loans(self, lender: pools.Lender) -> list[tuple[int, Site, str]]:
        stacks = {ident: waits.below_the_runner(self._frames[ident]) for ident in list(self._frames)[-_MOST_SEARCHED:]}
        passed = set(map(id, lender.parts))
        for frames in stacks.values():
            owners = [id(frame.f_locals.get("self")) for frame in frames]
            passed.update(owners if id(lender.parts[-1]) in owners else ())
        return [
            (ident, site, variable)
            for ident, frames in stacks.items()
            for variable, site in pools.loans(lender, waits.in_users_code(frames), passed)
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


def _shown(pool: PoolFacts) -> PoolFacts:
    return pool._replace(takers=pool.takers[:_MOST_TAKERS])


def _busy(executor: pools.Executor, job: str) -> PoolFacts:
    takers = [(ident, None, "") for ident in executor.workers]
    return PoolFacts("executor", len(executor.workers), takers, executor=True, queued_job=job)
