"""Who waits for whom."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import filterfalse
from typing import TypeVar

from ..model.evidence import Activity, Evidence, Fate, Frame, Party, Process, Task, Thread, Wait, WaitKind
from ..model.results import Cause, CauseKind
from . import phrases

ON_WORKER_PROCESSES = (WaitKind.POOL_RESULT, WaitKind.SHARED_QUEUE, WaitKind.SHARED_ROOM, WaitKind.SHARED_SIGNAL)
FUTURES = (WaitKind.FUTURE, WaitKind.FUTURES)
# Waits that another process could end, although it is not known that it must.
_ACROSS_PROCESSES = (*ON_WORKER_PROCESSES, WaitKind.EVENT_LOOP)
_ON_OTHER_PROCESSES = (*ON_WORKER_PROCESSES, WaitKind.SHARED_LOCK, WaitKind.PIPE_READ, WaitKind.PIPE_WRITE)
# Only the threads that these need can end them.
_OWNED = (
    WaitKind.THREAD,
    WaitKind.PROCESS,
    WaitKind.EVENT_LOOP,
    WaitKind.RLOCK,
    WaitKind.MUTEX,
    WaitKind.GIL,
    WaitKind.IMPORT,
    WaitKind.FILE_LOCK,
)
_SERVICES = ("/resource_tracker.py", "/semaphore_tracker.py", "/forkserver.py")

_T = TypeVar("_T")


@dataclass(eq=False)
class Node:
    process: Process
    thread: Thread
    needs: list[Node] = field(default_factory=list, repr=False)  # it cannot go on before one of these does
    hopes_for: list[Node] = field(default_factory=list, repr=False)  # these might end its wait
    task: Task | None = None  # if it is one, `thread` presents it as a thread
    loop: Node | None = field(default=None, repr=False)  # the thread that runs the task

    @property
    def is_blocked(self) -> bool:
        wait = self.thread.wait
        awake = self.thread.activity in (Activity.POLLING, Activity.SPINNING)
        return wait is not None and not wait.timed and (not awake or wait.kind is WaitKind.GIL)

    @property
    def runs_a_loop(self) -> bool:
        """Whatever timers wake it, it goes on only when the task that it needs has ended."""
        return self.thread.wait is not None and self.thread.wait.kind is WaitKind.EVENT_LOOP

    @property
    def polls(self) -> bool:
        """However often it wakes, it goes on only when something that it watches has changed."""
        return self.thread.wait is not None and self.thread.wait.polled

    @property
    def is_held(self) -> bool:
        """It stays where it is unless others act."""
        return self.is_blocked or self.runs_a_loop or self.polls

    @property
    def is_at_work(self) -> bool:
        """It is on its way to its end, for all that can be seen. A `while` loop around a sleep is not."""
        thread = self.thread
        pausing = thread.wait is None or thread.wait.kind in (WaitKind.SLEEP, WaitKind.SYSTEM_CALL)
        spins = thread.activity is Activity.SPINNING and not self.polls
        return spins or (pausing and not thread.looping and not self.is_blocked)

    @property
    def only_repeats(self) -> bool:
        """It is a heartbeat, or a server that waits for its next client."""
        thread = self.thread
        serves = thread.wait is not None and thread.wait.kind is WaitKind.CONNECTION
        return (thread.looping or serves) and not thread.main and thread.activity is not Activity.SPINNING

    @property
    def is_consumer(self) -> bool:
        """It waits for its next piece of work, as it does whenever it has none."""
        return self.thread.wait is not None and self.thread.wait.repeats and not self.thread.main

    @property
    def here(self) -> Frame | None:
        with_lines = (frame for frame in phrases.native_place(self.thread) if frame.line)
        return phrases.users_frame(self.thread.frames) or next(with_lines, None)

    def cause(self, kind: CauseKind, summary: str, hint: str, at: Frame | None = None, *gone: Party) -> Cause:
        return Cause(kind, summary, hint, at or self.here, (self.thread.tid,), gone=gone)


def waits_of(nodes: Iterable[Node]) -> list[tuple[Node, Wait]]:
    """Those that wait, each with its wait."""
    return [(node, node.thread.wait) for node in nodes if node.thread.wait]


def has_lost_a_signaller(wait: Wait) -> bool:
    """One that would have ended the wait has died, or was lost in a fork."""
    return any(party.ending or party.fate is Fate.LOST for party in wait.gone)


def _reachable(starts: Iterable[_T], following: Callable[[_T], Iterable[_T]]) -> list[_T]:
    """The starts and all that they lead to, nearest first."""
    queue = list(dict.fromkeys(starts))
    seen = set(queue)
    for one in queue:
        fresh = [other for other in dict.fromkeys(following(one)) if other not in seen]
        seen.update(fresh)
        queue += fresh
    return queue


def _tasks_of(loop: Node) -> list[Node]:
    def as_thread(task: Task) -> Thread:
        return Thread(task.id, f"task {task.name}", task.frames, wait=task.wait, looping=task.looping)

    tasks = loop.thread.wait.tasks if loop.thread.wait else ()
    return [Node(loop.process, as_thread(task), task=task, loop=loop) for task in tasks]


def is_service(node: Node) -> bool:
    """A resource tracker or a fork server, which does none of the program's work."""
    installed = [frame for frame in node.thread.frames[:2] if frame.origin != "user"]
    return any(frame.function == "main" and frame.file.endswith(_SERVICES) for frame in installed)


def _escapes_the_agent(node: Node) -> bool:
    """The agent has not counted it as running: it is a native thread, or it has run while it seemed to wait."""
    wait = node.thread.wait
    if not node.thread.frames:
        return wait is None or not node.is_blocked or wait.kind in (WaitKind.SYSTEM_CALL, WaitKind.CONNECTION)
    return wait is not None and wait.out_of_reach and not node.is_held


def _may_unlock(node: Node) -> bool:
    if node.polls and node.thread.wait:
        return node.thread.wait.handed_on and node.thread.may_unlock
    is_a_helper = all(frame.origin == "standard" for frame in node.thread.frames)
    is_harmless = node.only_repeats and (is_a_helper or not node.thread.may_unlock)
    return not (node.is_held or is_harmless or is_service(node))


def _wakers_within_the_process(node: Node, wait: Wait) -> Sequence[Node] | None:
    """None if others than those that it needs could end its wait."""
    if wait.kind is WaitKind.EXIT:  # it needs them all, so one that is blocked keeps it
        return [other for other in node.needs if other.is_blocked] or node.needs or None
    is_owned = (node.polls or not node.task) and (wait.scoped or wait.kind in _OWNED)
    return node.needs if wait.out_of_reach or (is_owned and node.needs) else None


class WaitGraph:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.by_process = {p.pid: [Node(p, thread) for thread in p.threads] for p in evidence.processes}
        self.nodes = [node for nodes in self.by_process.values() for node in nodes]
        self.tasks = [task for node in self.nodes for task in _tasks_of(node)]
        self._by_tid = {node.thread.tid: node for node in [*self.nodes, *self.tasks]}
        self._by_id = {(node.process.pid, node.thread.tid): node for node in [*self.nodes, *self.tasks]}
        for node, wait in waits_of([*self.nodes, *self.tasks]):
            self._connect_to_threads(node, wait)
            self._connect_to_signallers(node, wait)
            self._connect_to_processes(node, wait)
        for node in self.nodes:
            self._follow_connection(node)

    def _connect_to_threads(self, node: Node, wait: Wait) -> None:
        """To those that it joins or that run its jobs, and to its lock's holder."""
        ids = [(node.process.pid, tid) for tid in wait.threads]
        holder = wait.holder
        if holder and holder.fate is Fate.ALIVE:
            whole = self.by_process.get(holder.pid, [])
            if holder.tid:
                ids.append((holder.pid, holder.tid))
            elif len(whole) == 1:
                node.needs += whole
            else:
                node.hopes_for += whole
        node.needs += [self._by_id[key] for key in ids if key in self._by_id]

    def _connect_to_signallers(self, node: Node, wait: Wait) -> None:
        """One that needs nobody in particular is tied to those that owe it a signal, and a loop to its tasks."""
        if not node.needs and not wait.holder and not has_lost_a_signaller(wait):
            for other in self.owing(node):
                # One that waits for a consumer's answer has a sentinel ahead. That is not what the consumer lacks.
                asks = other.thread.wait is not None and other.thread.wait.owed_by and not other.is_consumer
                (node.hopes_for if node.is_consumer and asks else node.needs).append(other)
        if node.runs_a_loop and not node.needs:
            node.hopes_for += [task for task in self.tasks if task.loop is node]

    def _connect_to_processes(self, node: Node, wait: Wait) -> None:
        """A process is represented by its main thread, but any of its threads may drain a pipe."""
        for pid in self._processes_behind(node.process.pid, wait):
            threads = self.by_process.get(pid, [])
            if wait.kind is WaitKind.PROCESS:
                node.needs += threads[:1]
            elif pid != node.process.pid and not wait.peers:
                node.hopes_for += threads if wait.kind is WaitKind.PIPE_WRITE else threads[:1]

    def _processes_behind(self, pid: int, wait: Wait) -> list[int]:
        """Those that the wait names. If any worker of process `pid` might end it, those too."""
        found = list(wait.processes)
        if wait.kind in _ACROSS_PROCESSES or (wait.kind in FUTURES and not wait.threads):
            found += [one.pid for one in self.evidence.processes if (one.works_for or one.parent) == pid]
            found = [one for one in found if not any(map(is_service, self.by_process.get(one, [])[:1]))]
        return list(dict.fromkeys(found))

    def siblings(self, node: Node) -> list[Node]:
        """The other threads of its process."""
        return [other for other in self.by_process[node.process.pid] if other is not node]

    def find(self, pid: int, tid: int) -> Node | None:
        return self._by_id.get((pid, tid))

    def owing(self, node: Node) -> list[Node]:
        """The other threads that would end this one's wait, if they went on."""
        found = (self.find(node.process.pid, tid) for tid in (node.thread.wait.owed_by if node.thread.wait else ()))
        return [other for other in found if other and other is not node]

    def _follow_connection(self, node: Node) -> None:
        """A reader needs the thread at the other end if a lock holds that one up. Another peer may not mean to send."""
        peers = [peer for peer in self.peers(node) if peer is not node]
        node.hopes_for += peers
        if node.thread.wait and node.thread.wait.kind is WaitKind.PIPE_READ and all(one.is_blocked for one in peers):
            node.needs += [peer for peer in peers if self._is_behind_a_lock(peer, node)]

    def _is_behind_a_lock(self, peer: Node, reader: Node) -> bool:
        if peer.thread.wait and peer.thread.wait.kind is WaitKind.PIPE_READ and reader in self.peers(peer):
            return False
        behind = _reachable([peer], lambda node: [one for one in [*node.needs, *self.peers(node)] if one is not reader])
        return any(wait.holder for _, wait in waits_of(behind))

    def peers(self, node: Node) -> list[Node]:
        """The threads that have the other end of its pipe or connection."""
        return [
            self._by_tid[tid] for tid in (node.thread.wait.peers if node.thread.wait else ()) if tid in self._by_tid
        ]

    def able_to_end(self, node: Node) -> list[Node]:
        """The other live threads whose code could end this one's wait."""
        keys = [(node.process.pid, tid) for tid in (node.thread.wait.able if node.thread.wait else ())]
        return [self._by_id[key] for key in keys if key in self._by_id and self._by_id[key] is not node]

    def may_yet_be_ended(self, node: Node) -> bool:
        if self.is_stuck(node):
            return False
        if node.thread.wait and (node.thread.wait.incomplete or node.thread.wait.handed_on):
            return True
        others = [other for other in [*self.able_to_end(node), *self.owing(node)] if not other.is_blocked]
        return self.may_be_unlocked(node) or not all(self._polls_in_vain(other, node) for other in others)

    def _polls_in_vain(self, other: Node, node: Node) -> bool:
        """Its loop is no more likely to end the node's wait than if it were blocked."""
        theirs, ours = other.thread.wait, node.thread.wait
        if theirs is None or ours is None:
            return False
        if not theirs.polled:  # before 3.8, a Pool has a thread that only looks for ended workers
            is_the_pools = {frame.origin for frame in other.thread.frames} == {"standard"} and other.only_repeats
            return is_the_pools and theirs.kind is WaitKind.SLEEP and ours.kind is WaitKind.POOL_RESULT
        if ours.polled:  # the agent has followed all that leads to it
            return True
        is_from_outside = theirs.kind in (*_ON_OTHER_PROCESSES, WaitKind.FILE_LOCK)
        waits_for_a_child = theirs.kind is WaitKind.PROCESS and not all(one.is_blocked for one in other.needs)
        return not (ours.fed or theirs.handed_on or is_from_outside or waits_for_a_child)

    def may_be_unlocked(self, node: Node) -> bool:
        """Any process that shares a file lock can release it, and any process at all can remove a lock file."""
        wait = node.thread.wait
        if wait is None or not wait.polled or wait.kind is not WaitKind.FILE_LOCK or wait.holder is None:
            return False
        pids = set(wait.processes or self.by_process) - {node.process.pid}
        return any(_may_unlock(one) for pid in pids for one in self.by_process.get(pid, ()))

    def relays(self, node: Node) -> list[Node]:
        """For a wait on a Future: the threads that would complete it with what a worker process sends them."""
        wait = node.thread.wait
        able = self.able_to_end(node) if wait and wait.kind in FUTURES and not wait.threads else []
        kinds = (WaitKind.PIPE_READ, WaitKind.PROCESS, WaitKind.SHARED_QUEUE)
        return [
            one for one in able if one.thread.wait and one.thread.wait.kind in kinds and not one.thread.wait.is_socket
        ]

    def is_stuck(self, node: Node) -> bool:
        """Its wait never ends. That is proven, or else nothing that may still run leads to what it waits for."""
        return self.evidence.proven or node not in self._going_on

    @cached_property
    def _going_on(self) -> set[Node | int]:
        """The threads and tasks that may run again, and the processes in which one of those may use a pipe."""
        doubtful = {node.process.pid for node in self.nodes if _escapes_the_agent(node)}
        wakes: dict[Node | int, list[Node | int]] = {}
        going: list[Node | int] = []
        for node in [*self.nodes, *self.tasks]:
            wakers = None if node.process.pid in doubtful else self._wakers(node)
            if wakers is None:
                going.append(node)
            elif (node.runs_a_loop and not node.is_blocked) or (node.thread.wait and node.thread.wait.uses_channels):
                going.append(node.process.pid)  # one of its timers or its rounds may use a pipe
            for waker in wakers or ():
                wakes.setdefault(waker, []).append(node)
            if (node.thread.may_read or node.polls or not node.only_repeats) and not is_service(node):
                wakes.setdefault(node, []).append(node.process.pid)
        return set(_reachable(going, lambda one: wakes.get(one, ())))

    @cached_property
    def _has_a_hidden_obstacle(self) -> bool:
        """No thread that runs accounts for the lack of a proof, so a timer in the kernel may."""
        obstacle = self.evidence.obstacle
        named = [self._by_tid[obstacle.tid]] if obstacle and obstacle.tid in self._by_tid else self.nodes
        idle = [node for node in named if node.thread.activity is Activity.IDLE]  # without /proc none is known to be
        return len(idle) == len(named) and all(node.is_blocked and not node.only_repeats for node in idle)

    def _wakers(self, node: Node) -> Sequence[Node | int] | None:
        """The threads, tasks and processes that could end its wait if they went on. None if it needs none of them."""
        wait = node.thread.wait
        if wait is None or wait.handed_on or not node.is_held or self.may_be_unlocked(node):
            return None
        if wait.kind in (*_ON_OTHER_PROCESSES, WaitKind.PROCESS) and self._has_a_hidden_obstacle:
            return None
        if wait.kind in _ON_OTHER_PROCESSES:
            return [*(wait.processes if wait.channels else self.by_process), *self.peers(node)]
        return _wakers_within_the_process(node, wait)

    @cached_property
    def _spans_processes(self) -> bool:
        """Idle workers that nobody waits for do not count."""
        return len({node.process.pid for node in self.chain()}) > 1

    @cached_property
    def _numbers(self) -> dict[Node, int]:
        """Each thread's place among those of its process that have the same name."""
        namesakes: Counter[tuple[int, str]] = Counter()
        numbers = {}
        for node in self.nodes:
            namesakes[node.process.pid, node.thread.name] += 1
            numbers[node] = namesakes[node.process.pid, node.thread.name]
        return numbers

    def short_name(self, node: Node) -> str:
        """No other thread or task of its process has this name: the second `worker` is `worker #2`."""
        number = self._numbers.get(node, 1)
        return node.thread.name if number == 1 else f"{node.thread.name} #{number}"

    def name(self, node: Node) -> str:
        several = self._spans_processes or node.process is not self.nodes[0].process
        return f"{self.short_name(node)} of process {node.process.pid}" if several else self.short_name(node)

    def needed_names(self, node: Node) -> list[str]:
        """How many of a crowd of tasks it waits for is not known, so no number is given for them."""
        names = [self.short_name(other) for other in node.needs]
        if not any(other.task and other.task.count > 1 for other in node.needs):
            return names
        return [f"{', '.join(names[:3])} and others" if len(names) > 1 else f"{names[0]} or others like it"]

    def holder_of(self, party: Party) -> Node | None:
        """The live thread that holds a lock, or the suspended task of that thread which took it."""
        if party.fate is not Fate.ALIVE:
            return None
        return self.find(party.pid, party.task or party.tid)

    def waits_on(self, node: Node) -> str:
        thread, wait = node.thread, node.thread.wait
        if wait and wait.holder and (holder := self.holder_of(wait.holder)):
            thread = replace(thread, wait=replace(wait, holder=replace(wait.holder, name=self.short_name(holder))))
        return phrases.waits_on(thread, node.process.pid, self.needed_names(node))

    def waiting(self, node: Node) -> str:
        """The start of a sentence about a thread that waits."""
        assert node.thread.wait is not None
        what = phrases.object_of(node.thread.wait, self.needed_names(node))
        own = tuple(frame for frame in node.thread.frames if node.task and frame.origin == "user")  # no loop's traps
        place = phrases.within_both(phrases.native_place(node.thread), own or node.thread.frames)
        return f"{self.name(node)} {'polls' if node.polls else 'waits'} for {what}{place}"

    def chain(self, starts: Iterable[Node] = ()) -> list[Node]:
        """`starts` or else the target's main thread, and every thread that they wait for, nearest first."""
        return _reachable(starts or self.nodes[:1], lambda node: [*node.needs, *node.hopes_for])

    def waiting_for(self, node: Node) -> list[Node]:
        """Those on the main thread's chain that wait for this one, directly or not."""
        waiters: dict[Node, list[Node]] = {}
        for one in self.chain():
            for other in [*one.needs, *one.hopes_for]:
                waiters.setdefault(other, []).append(one)
        return _reachable([node], lambda one: waiters.get(one, ()))[1:]

    def deadlocked(self) -> set[Node]:
        """The threads that stay blocked whatever the others do: all that they need is blocked likewise."""
        nodes = [*self.nodes, *self.tasks]
        blocked = [node for node in nodes if node.is_held]
        stuck = {node for node in blocked if node.needs and not self.may_yet_be_ended(node)}
        if self.evidence.proven:
            return stuck
        needed_by: dict[Node, list[Node]] = {node: [] for node in nodes}
        for node in stuck:
            for other in node.needs:
                needed_by[other].append(node)
        free = _reachable(set(nodes) - stuck, lambda node: filterfalse(self.is_stuck, needed_by[node]))
        return stuck.difference(free)

    def cycles(self, starts: Iterable[Node]) -> list[list[Node]]:
        """Cycles of deadlocked threads, found depth first from `starts`."""
        unvisited, found = self.deadlocked(), []
        for start in starts:
            if start not in unvisited:
                continue
            unvisited.remove(start)
            path = {start: iter(start.needs)}
            while path:
                following = next(path[next(reversed(path))], None)
                if following is None:
                    path.popitem()
                elif following in path:
                    found.append(list(path)[list(path).index(following) :])
                elif following in unvisited:
                    unvisited.remove(following)
                    path[following] = iter(following.needs)
        return found
