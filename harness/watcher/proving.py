"""Try to prove that pytest's tree is hung, allowing for the threads that pytest's own machinery adds."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace

from ..inspection.linux import calls, gil, procfs
from ..inspection.proof.prover import Proof, Prover, Tree
from ..model.evidence import Obstacle
from .descendants import Descendants, threads_of
from .messages import Phase, Setup
from .pytest_journal import PytestJournal


class PytestProver:
    def __init__(self, setup: Setup, journal: PytestJournal, descendants: Descendants, *, is_successor: bool) -> None:
        self._setup, self._journal = setup, journal
        self._why_not = procfs.unavailable()
        if is_successor and not self._why_not:
            self._why_not = "the watcher died, and another kept the deadline"
        self._prover = Prover(
            Tree(descendants.roots, setup.inherited, lifeline=os.fstat(1).st_ino), journal, may_ask=lambda: True
        )
        self._receiver = 0  # xdist's thread, which hands the worker its next tests and so cannot wake this one

    @property
    def tree(self) -> Tree:
        return self._prover.tree

    def restart(self) -> None:
        """For a new step, which should not wait for what the last one made the prover put off."""
        self._prover.beside.restart()

    def attempt(self, phase: Phase) -> tuple[Proof | Obstacle, float]:
        """The attempt's result, and how long to wait before the next."""
        if self._why_not:
            return Obstacle(self._why_not), 0.0
        if self._setup.channel and not self._receiver:
            self._receiver = next((one.tid for one in threads_of(self._setup.pid) if self._is_receiving(one)), 0)
        ignored = {self._receiver, *phase.subject.ignored} - {0}
        # As the first process of a container, pytest adopts the watcher's shell.
        outside = {os.getpid(), os.getppid(), *self._idle_fork_servers()} - {self._setup.pid}
        self._prover.tree = replace(self.tree, background=phase.subject.background, ignored=ignored, outside=outside)
        verdict, pause = self._prover.paced_attempt()
        for thread in verdict.sample.threads() if isinstance(verdict, Proof) else ():
            # While it handles a message it may hold a lock, such as the one on imports.
            if thread.tid == self._receiver and not (self._is_receiving(thread) or gil.may_be_awaited_by(thread)):
                return Obstacle("xdist kept sending messages", passing=True), pause
        return verdict, pause

    def _idle_fork_servers(self) -> list[int]:
        """One outlives the test that used it. Whoever waits for its answer reads a pipe that then leads outside."""
        found = []
        for pid in self._journal.fork_servers:
            with suppress(OSError):
                thread = procfs.read_thread(pid, pid)
                is_server = thread.thread_count == 1 and "multiprocessing.forkserver" in procfs.command(thread)
                if is_server and not procfs.children(pid, pid):
                    found.append(pid)
        return found

    def _is_receiving(self, thread: procfs.ThreadState) -> bool:
        channel, call = self._setup.channel, thread.call
        return bool(channel and call and call.name in calls.READS and calls.as_int(call.args[0]) == channel.incoming)
