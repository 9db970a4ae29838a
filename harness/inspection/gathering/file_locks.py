"""Who holds the file lock that a loop retries."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ...model.evidence import Fate, Party, Wait
from ..journal import Journal
from ..linux.descriptors import Descriptors, File, held_locks
from . import frames, records

_LONGEST_NOTE = 200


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
        holders = takers([one for one in copies if held_locks(one)])
        if len({one.pid for one in holders}) != 1:
            return wait
        pid, numbers = holders[0].pid, {one.number for one in holders}
        snapshot = self._journal.of(pid).snapshot
        noted = [one for one in (snapshot.file_locks if snapshot else ()) if one.descriptor in numbers]
        noted = [one for one in noted if one.inode == wait.subject and one.holder.pid == pid]
        if len({one.holder.tid for one in noted}) != 1:
            return replace(wait, holder=Party(pid, 0, ""))
        holder = records.party(noted[0].holder, self._started)
        return replace(wait, holder=holder, taken_at=frames.frame(*noted[0].taken_at))

    def _of_lock_file(self, wait: Wait, pid: int, copies: list[File]) -> Wait:
        """The id in the file counts most, then the agent's reading of the code, and then who has the file open."""
        fork, at = self._journal.of(pid).fork, wait.taken_at
        if fork and at and any((file, function) == (at.file, at.function) for file, _, function in fork.stack):
            wait = replace(wait, holder=None, taken_at=None)  # the parent may have made it, and would remove it
        written = _written_id(wait.name)
        if wait.holder and written in (0, pid):
            return wait
        wait = replace(wait, holder=None, taken_at=None)
        others = {written} if written else {one.pid for one in copies if one.pid != pid}
        if len(others) != 1:
            return wait
        owner = others.pop()
        if owner in self._descriptors.sample.processes:
            return replace(wait, holder=Party(owner, 0, ""))
        ended = self._ended(owner)
        return replace(wait, holder=ended) if ended and ended.fate is Fate.ENDED else wait


def _written_id(path: str) -> int:
    """The process id with which a lock file often begins, or 0."""
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                found = re.match(rb"\s*(\d{1,7})(?![\d.])", file.read(_LONGEST_NOTE))
            return int(found[1]) if found else 0
    return 0
