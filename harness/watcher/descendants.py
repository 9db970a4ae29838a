"""Find the processes that descend from pytest, orphans included. End them, or pytest itself."""

from __future__ import annotations

import os
import re
import signal
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..inspection.linux import procfs, ptrace
from . import process_tags
from .pytest_journal import PytestJournal

if TYPE_CHECKING:
    import psutil

# They serve the whole process, whichever test happened to start them. Once the rest is dead they clean up and leave.
_SERVICE = re.compile(r"from (multiprocessing\.(resource_tracker|forkserver)|harness\.watcher\.loop) import main")
_KEEPER = re.compile(r"harness/launching/keeper\.py ")
_CLEAN_UP_SECONDS = 3.0


@dataclass(frozen=True)
class Descendant:
    pid: int
    parent: int
    command: str
    owner: int
    service: bool


class Descendants:
    def __init__(self, journal: PytestJournal, tree_id: int, watcher: int) -> None:
        self._journal, self._tree_id, self._watcher = journal, tree_id, watcher
        self._has_proc = not procfs.unavailable()
        self.is_tagged = bool(tree_id) and self._has_proc
        self.pytest_is_gone = False  # its pid may then be another's
        self.killed: set[int] = set()
        self._known: dict[int, psutil.Process | None] = {}

    def keep_track(self) -> None:
        """Without tags, the journal must serve. psutil tells a process from a later one with the same pid."""
        if self.is_tagged:
            return
        import psutil

        for pid in self._journal.processes.keys() - self._known.keys() - {self._journal.pid}:
            self._known[pid] = None
            with suppress(psutil.Error):
                self._known[pid] = None if self._journal.of(pid).reaped else psutil.Process(pid)

    def _tagged(self) -> dict[int, int]:
        if self.is_tagged:
            return process_tags.tagged(self._tree_id)
        self._journal.catch_up()
        self.keep_track()
        self._known = {pid: one if one and one.is_running() else None for pid, one in self._known.items()}
        return {pid: self._journal.owners.get(pid, 0) for pid, one in self._known.items() if one}

    def roots(self, tagged: Collection[int] | None = None) -> list[int]:
        pytest, tagged = self._journal.pid, self._tagged() if tagged is None else tagged
        others = sorted(pid for pid in tagged if pid != pytest)
        return others if self.pytest_is_gone else [pytest, *others]

    def places(self, roots: list[int]) -> dict[int, tuple[int, str]]:
        """The parent and the command of each live process at or below `roots`."""
        if not self._has_proc:
            from ..inspection import portable

            return {pid: place for pid, place in portable.below(roots).items() if pid != self._watcher}
        found = {}
        for pid, threads in procfs.sample(roots, (self._watcher,), forgiving=True).processes.items():
            with suppress(OSError):
                found[pid] = threads[0].parent, procfs.command(threads[0])
        return found

    def members(self) -> dict[int, Descendant]:
        journal, tagged = self._journal, self._tagged()
        journal.catch_up()
        found: dict[int, Descendant] = {}
        for pid, (parent, command) in self.places(self.roots(tagged)).items():
            if pid != journal.pid:
                # A fork has its parent's command, so a fork server's workers look like the server.
                service = bool(_SERVICE.search(command)) and pid not in journal.served
                owner = tagged.get(pid, found[parent].owner if parent in found else journal.owners.get(pid, 0))
                if pid in journal.served or parent in journal.served:
                    owner = journal.owners[pid if pid in journal.served else parent]
                found[pid] = Descendant(pid, parent, command, owner, service)
        return found

    def owned_by(self, owners: Collection[int], spared: Collection[int] = ()) -> list[Descendant]:
        """`spared` and all below them are left out."""
        members = self.members()

        def is_spared(pid: int) -> bool:
            seen = set()
            while pid in members and pid not in spared and pid not in seen:
                seen.add(pid)
                pid = members[pid].parent
            return pid in members and pid in spared

        return [one for one in members.values() if one.owner in owners and not one.service and not is_spared(one.pid)]

    def end(self, owners: Collection[int], spared: Collection[int] = ()) -> None:
        self._end(lambda: self.owned_by(owners, spared))

    def end_all(self, *, services: bool) -> None:
        self._end(lambda: [one for one in self.members().values() if services or not one.service])

    def _end(self, find: Callable[[], list[Descendant]]) -> None:
        """Until none is left, since one may fork as it is killed. Another user's cannot be killed at all."""
        started = time.monotonic()
        while (found := find()) and (waited := time.monotonic() - started) < 2 * _CLEAN_UP_SECONDS:
            for member in found:
                if waited > _CLEAN_UP_SECONDS or not (member.service or _KEEPER.search(member.command)):
                    self.killed.add(member.pid)
                    with suppress(OSError):
                        os.kill(member.pid, signal.SIGKILL)
            time.sleep(0.003)


def threads_of(pid: int) -> tuple[procfs.ThreadState, ...]:
    """The main one first. Without /proc there are none."""
    return () if procfs.unavailable() else procfs.sample([pid], forgiving=True).processes.get(pid, ())


def end_pytest(pid: int, status: int) -> None:
    """With that status if one of its threads can be made to exit, and otherwise by SIGKILL."""
    for thread in threads_of(pid):
        with suppress(OSError, ptrace.Denied):
            if thread.call is not None:
                ptrace.Probe(thread).exit(status)
                return
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
