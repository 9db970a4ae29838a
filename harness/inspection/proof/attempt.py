"""One attempt at a proof: the first sample of the tree, and what has been learnt since."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass

from ...model.evidence import Obstacle
from ..linux import gil, procfs
from ..linux.file_settings import Question
from ..linux.memory import Memory
from .wakers import Wakers


@dataclass(frozen=True)
class Tree:
    """The tree to prove."""

    roots: Callable[[], list[int]]
    inherited: Collection[int] = ()  # inodes of the pipes and sockets that it shares with the outside
    outside: Collection[int] = ()  # processes below the roots that do not belong to it
    background: Collection[str] = ()  # patterns of thread names; the user vouches that they wake nobody
    ignored: Collection[int] = ()  # ids of threads that the harness itself knows to wake nobody
    lifeline: int = 0  # the inode of a pipe that raises a signal only if the prover itself dies
    foreign: bool = False  # the harness did not start it, and must leave it exactly as it is


class Refused(Exception):
    def __init__(self, thread: procfs.ThreadState, reason: str) -> None:
        self.obstacle = Obstacle(reason, thread.pid, thread.tid)


class Attempt:
    def __init__(self, tree: Tree) -> None:
        self.tree, self.sample = tree, procfs.sample(tree.roots(), tree.outside)
        if not self.sample.processes:
            raise procfs.Changing
        self.open_memories()
        self.gils: dict[int, gil.Gil] = {}
        self._gil_states: dict[int, gil.State] = {}
        self.vouched: dict[int, str] = {}  # background threads' names, by id
        self.questions: list[Question] = []  # those that only the process itself can answer
        self.wakers: dict[procfs.ThreadState, Wakers] = {}
        self.running: set[int] = set()  # heartbeats
        self.woken: set[int] = set()  # sleepers that the agent's answer has woken for a moment
        self.asked: set[int] = set()  # processes that have said that they have no alarm

    def open_memories(self) -> None:
        self.memories = {pid: Memory(threads[0]) for pid, threads in self.sample.processes.items()}

    def awaits_gil(self, thread: procfs.ThreadState) -> bool:
        return thread.pid in self.gils and self.gils[thread.pid].is_awaited_by(thread)

    def sleepers(self, sample: procfs.Sample | None = None) -> list[procfs.ThreadState]:
        exempt = self.running | self.vouched.keys()
        threads = (sample or self.sample).threads()
        return [thread for thread in threads if thread.tid not in exempt and not self.awaits_gil(thread)]

    def note_the_gils(self) -> None:
        """From now on, each that a thread waits for must stay with its holder."""
        self._gil_states = {pid: found.state(self.memories[pid]) for pid, found in self.gils.items()}

    def require_unchanged(self, stopped: Collection[int] = ()) -> None:
        """Take another sample. The threads `stopped` have been woken by the harness itself."""
        second, moved = procfs.sample(self.tree.roots(), self.tree.outside), self.woken.union(stopped)
        if self._outline(second, moved) != self._outline(self.sample, moved):
            raise procfs.Changing
        if any(thread.pending & ~thread.blocked for thread in second.threads()):
            raise procfs.Changing
        for pid, state in self._gil_states.items():
            if not state.locked or self.gils[pid].state(self.memories[pid]) != state:
                raise procfs.Changing

    def _outline(self, sample: procfs.Sample, moved: Collection[int]) -> object:
        """All that must be equal in two samples."""
        sleepers = [thread for thread in self.sleepers(sample) if thread.tid not in moved]
        return [thread.tid for thread in sample.threads()], sleepers, sample.zombies
