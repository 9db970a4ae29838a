"""Follow a pipe or a connection to the threads at its other end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ...model.evidence import Wait, WaitKind
from ..journal import Journal
from ..linux import procfs
from . import records
from .kernel_waits import KernelWait

_CLOSE_AT_HAND = 1
_JOINS = ("thread", "exit", "process")


class Peers:
    def __init__(self, journal: Journal, sample: procfs.Sample, kernel: Mapping[int, KernelWait]) -> None:
        self._journal, self._sample, self._kernel = journal, sample, kernel
        # Both go by process and descriptor.
        self._waiting: dict[tuple[int, int], list[int]] = defaultdict(list)
        self._holding: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)  # each thread's distance from it
        self._joining: set[int] = set()
        for tid, wait in kernel.items():
            for file in wait.files:
                self._waiting[file.pid, file.number].append(tid)
        for pid in sample.processes:
            log = journal.of(pid)
            tids = {ident: tid for tid, (ident, _) in log.threads.items()}
            for thread in log.snapshot.threads if log.snapshot else ():
                tid = thread.facts.tid or tids.get(thread.ident, 0)
                if thread.wait and thread.wait.kind in _JOINS:
                    self._joining.add(tid)
                for number, distance in thread.channels:
                    self._holding[pid, number][tid] = distance

    def add_to(self, wait: Wait, tid: int, started: float) -> Wait:
        """`wait` is that of thread `tid`, on a pipe or a connection."""
        ends = self._kernel[tid].ends
        peers = [peer for end in ends for peer in self._at(end.pid, end.number, tid)]
        others = tuple(peer for peer in dict.fromkeys(peers) if peer != tid)
        gone = [
            records.party(dead.who, started)
            for end in (ends if self._joining.issuperset(others) else ())
            if (snapshot := self._journal.of(end.pid).snapshot)
            for dead in snapshot.dead_holders
            if end.number in dead.numbers
        ]
        return replace(wait, peers=others or tuple(peers[:1]), gone=tuple(dict.fromkeys(gone)))

    def _at(self, pid: int, number: int, asker: int) -> list[int]:
        """Those that wait on this descriptor, and those that have it closest at hand."""
        threads, waiting = self._sample.processes[pid], self._waiting[pid, number]
        if tasks := [tid for tid in waiting if tid < 0]:  # their loop's thread waits on it only for them
            return tasks
        if len(threads) == 1:
            return [threads[0].tid]
        holding = self._holding[pid, number]
        found = [*waiting, *self._nearest(holding, waiting, asker)]
        return found or [tid for tid in holding if tid == asker or tid in self._joining]

    def _nearest(self, holding: Mapping[int, int], waiting: list[int], asker: int) -> list[int]:
        """Where some thread waits on the descriptor, another counts only if it has it close at hand."""
        users = {tid: far for tid, far in holding.items() if tid not in waiting and not self._stands_by(tid, asker)}
        nearest = min(users.values(), default=0)
        if waiting and nearest > _CLOSE_AT_HAND:
            return []
        return [tid for tid, far in users.items() if far == nearest]

    def _stands_by(self, tid: int, asker: int) -> bool:
        """It made the connection and handed it on. Or it knows the listener only as the asker's own client."""
        if tid == asker or tid in self._joining:
            return True
        if tid not in self._kernel:
            return False
        theirs = self._kernel[tid]
        is_client = any(asker in self._holding[end.pid, end.number] for end in theirs.ends)
        return theirs.wait.kind is WaitKind.CONNECTION or (is_client and self._kernel[asker].wait.unaccepted)
