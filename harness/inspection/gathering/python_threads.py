"""Get the Python threads of each process from the best source that works: its agent, py-spy, or faulthandler."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

from ...agent import wire
from ...model.libraries import is_interpreter
from ..journal import Journal
from ..linux import procfs
from ..linux.memory import Memory
from . import faults, snapshots
from .records import PythonThread, python_thread

_MOST_SPIED = 64


class PythonThreads:
    def __init__(
        self, journal: Journal, states: Mapping[int, tuple[procfs.ThreadState, ...]], *, variables: bool = False
    ) -> None:
        self._journal, self._states, self._variables = journal, states, variables
        self.by_process: dict[int, list[PythonThread]] = {pid: [] for pid in states}
        self.notes: list[str] = []
        self.unanswered: set[int] = set()  # the processes whose agents have not given a full answer
        self._tids: dict[int, dict[int, int]] = {}  # of each process, by ident
        self._live = {pid: {state.tid for state in found} for pid, found in states.items()}

    def gather(self, stuck_gil: Collection[int], *, proven: bool, last: bool, gently: bool = False) -> None:
        # Where the GIL is stuck, running the agent would hand it to a waiter, and the stacks would move on.
        with_agent = {pid: states for pid, states in self._states.items() if self._has_agent(pid)}
        askable = {pid: states for pid, states in with_agent.items() if pid not in stuck_gil}
        ask = partial(
            snapshots.request, self._journal, proven=proven, last=last, gently=gently, variables=self._variables
        )
        if askable:
            ask(askable)
        if len(askable) > 1 and (files := self._lock_files(askable)):
            answered = {pid: states for pid, states in askable.items() if self._journal.of(pid).snapshot}
            ask(answered, lock_files=files)
            # An agent that is still leaving its first answer ignores the signal.
            if missed := {pid: states for pid, states in answered.items() if not self._journal.of(pid).snapshot}:
                ask(missed, lock_files=files)
        for pid in askable:
            self._take_snapshot(pid)
        for pid in [pid for pid, found in self.by_process.items() if not found][:_MOST_SPIED]:
            self._take_bare_stacks(pid, may_signal=pid in with_agent and not gently)

    def _lock_files(self, pids: Collection[int]) -> list[tuple[str, int]]:
        """Those that a loop retries. Only the process that has made one can tell, and only if it is asked."""
        answers = filter(None, (self._journal.of(pid).snapshot for pid in pids))
        waits = [thread.wait for snapshot in answers for thread in snapshot.threads if thread.wait]
        waits += [task.wait for wait in waits for task in wait.tasks]
        return sorted({(wait.name, wait.subject) for wait in waits if wait.by_existence})

    def _take_snapshot(self, pid: int) -> None:
        log = self._journal.of(pid)
        if log.snapshot is None or not log.snapshot.complete:
            self.unanswered.add(pid)
        if log.snapshot_failure:
            self.notes.append(f"The agent in process {pid} could not describe its waits: {log.snapshot_failure}")
        if log.snapshot:
            self.by_process[pid] = [self._identify(pid, python_thread(one)) for one in log.snapshot.threads]

    def _take_bare_stacks(self, pid: int, *, may_signal: bool) -> None:
        """From py-spy, or else from faulthandler."""
        problem = self._spy(pid) if self._is_python(pid) else ""
        if not self.by_process[pid] and may_signal:
            stacks, _ = faults.parse(snapshots.bare_stacks(self._journal, pid))
            threads = [PythonThread(ident, 0, "", stack) for ident, stack in stacks.items()]
            self.by_process[pid] = [self._identify(pid, thread) for thread in threads]
        if not self.by_process[pid] and problem:
            self.notes.append(f"No Python stacks for process {pid}: {problem}")

    def _spy(self, pid: int) -> str:
        from . import pyspy

        spied = pyspy.dump(pid, variables=self._variables)
        if isinstance(spied, str):
            return spied
        self.by_process[pid] = [self._identify(pid, thread) for thread in spied]
        return ""

    def _has_agent(self, pid: int) -> bool:
        """It may have become another program since, so where the kernel can say, its handlers must be there too."""
        states = self._states[pid]
        handled = not states or replace(states[0], blocked=0).handles(wire.STACKS_SIGNAL)
        return self._journal.of(pid).has_agent and handled

    def _is_python(self, pid: int) -> bool:
        try:
            libraries = [mapping.library for state in self._states[pid][:1] for mapping in Memory(state).mappings]
        except OSError:
            return False
        return any(map(is_interpreter, libraries))

    def _identify(self, pid: int, thread: PythonThread) -> PythonThread:
        """Fill in the kernel's id and the name, which not every source knows."""
        states = self._states[pid]
        live = self._live[pid]
        if thread.name and thread.tid and (thread.tid in live or not live):
            return thread
        known = self._journal.of(pid).threads
        if pid not in self._tids:
            self._tids[pid] = {ident: tid for tid, (ident, _) in known.items() if tid in live or not live}
        tid = thread.tid if thread.tid in live else self._tids[pid].get(thread.ident) or _by_stack(states, thread.ident)
        return replace(thread, tid=tid, name=thread.name or known.get(tid, (0, ""))[1])


def _by_stack(states: tuple[procfs.ThreadState, ...], ident: int) -> int:
    """A thread's ident is the address of its control block, which tops its own stack. Only the first has none."""
    below = [
        (ident - t.call.stack_pointer, t.tid) for t in states if t.call and 0 < ident - t.call.stack_pointer < 1 << 20
    ]
    if below:
        return min(below)[1]
    return states[0].tid if states and all(state.call for state in states[1:]) else 0
