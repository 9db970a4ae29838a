"""Who holds the file lock that a loop retries."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ...agent.wire.snapshot import FileLockFacts
from ...model.evidence import Party, Wait
from ..journal import Journal
from ..linux.descriptors import Descriptors, File, held_locks
from . import frames, records

_LONGEST_NOTE = 200
_TICK = 0.01  # in seconds; by so much a file's time may lag behind the clock


def takers(holders: list[File]) -> list[File]:
    """A forked child shares its parent's lock. The one that took it counts, if it is still there."""
    return [one for one in holders if any(int(lock[1]) == one.pid for lock in held_locks(one))] or holders


class FileLocks:
    def __init__(
        self, journal: Journal, descriptors: Descriptors, started: float, ended: Callable[[int], Party | None]
    ) -> None:
        """`ended` gives the process of the tree that had this id."""
        self._journal, self._descriptors, self._started, self._ended = journal, descriptors, started, ended

    def add_holder(self, wait: Wait, pid: int, *, by_existence: bool) -> Wait:
        """`wait` is in process `pid`. A loop's tasks share its thread, so that thread stands for none of them."""
        copies = [one for one in self._descriptors.all() if one.inode == wait.subject and one.link == wait.name]
        wait = self._of_lock_file(wait, pid, copies) if by_existence else self._of_kernel_lock(wait, copies)
        holder = wait.holder
        loops = self._journal.of(pid).loops
        if holder and holder.pid == pid and (holder.tid in loops or (loops and not holder.tid)):
            return replace(wait, holder=None, taken_at=None)
        return wait

    def _of_kernel_lock(self, wait: Wait, copies: list[File]) -> Wait:
        sharing = [one for one in copies if held_locks(one)]
        holders, wait = takers(sharing), replace(wait, processes=tuple(sorted({one.pid for one in sharing})))
        if len({one.pid for one in holders}) != 1:
            return wait
        pid, numbers = holders[0].pid, {one.number for one in holders}
        noted = [one for one in self._noted(pid, wait.subject) if one.descriptor in numbers]
        if len({one.holder.tid for one in noted}) != 1:
            return replace(wait, holder=Party(pid, 0, ""))
        return self._with_taker(wait, noted[0])

    def _of_lock_file(self, wait: Wait, pid: int, copies: list[File]) -> Wait:
        """The id in the file counts most, then the agents' reading of the code, and then who has the file open."""
        live, written = self._descriptors.sample.processes, _written_id(wait.name)
        made = [one for other in live if written in (0, other) for one in self._made_by(other, wait.subject)]
        if len(made) == 1:
            return self._with_taker(wait, made[0])
        owners = {written} if written else {one.pid for one in copies if one.pid != pid} or self._died_after(wait.name)
        if made or len(owners) != 1:
            return wait
        owner = owners.pop()
        return replace(wait, holder=Party(owner, 0, "") if owner in live else self._ended(owner))

    def _made_by(self, pid: int, inode: int) -> list[FileLockFacts]:
        """A forked child has its parent's frames too, and is not the one that would remove what those have made."""
        log = self._journal.of(pid)
        inherited = {(file, function) for file, _, function in log.fork.stack} if log.fork else set()
        made = [one for one in self._noted(pid, inode) if one.descriptor < 0]
        return [one for one in made if (one.taken_at[0], one.taken_at[2]) not in inherited]

    def _died_after(self, path: str) -> set[int]:
        """The workers that were there when the file was made, and have died since."""
        try:
            made = os.lstat(path).st_mtime - time.time() + time.monotonic()
        except OSError:
            return set()
        there = [
            pid
            for pid, log in self._journal.processes.items()
            if log.worker
            and log.origin
            and log.origin.time - _TICK <= made <= (log.reaped.time if log.reaped else made)
        ]
        return {pid for pid in there if (ended := self._ended(pid)) and ended.ending}

    def _noted(self, pid: int, inode: int) -> list[FileLockFacts]:
        snapshot = self._journal.of(pid).snapshot
        return [one for one in (snapshot.file_locks if snapshot else ()) if (one.inode, one.holder.pid) == (inode, pid)]

    def _with_taker(self, wait: Wait, noted: FileLockFacts) -> Wait:
        return replace(wait, holder=records.party(noted.holder, self._started), taken_at=frames.frame(*noted.taken_at))


def _written_id(path: str) -> int:
    """The process id with which a lock file often begins, or 0."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                found = re.match(rb"\s*(\d{1,7})(?![\d.])", file.read(_LONGEST_NOTE))
            return int(found[1]) if found else 0
    return 0
