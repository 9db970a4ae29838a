"""Present each poll as a wait for one of the things that it watches: the one about which there is most to say."""

from __future__ import annotations

import threading

from ...frames import naming
from ...hooks import locks, threads
from ...wire.snapshot import FileLockFacts, WaitFacts
from ...wire.wait_kinds import ACROSS_PROCESSES
from .. import callbacks, channels, fields, waits, waking
from ..fields import Field
from . import attempts, finding, lock_files
from .values import is_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable, Mapping, Sequence

    from ...wire.records import ThreadFacts
    from ..holders import Holders
    from .finding import Poll
    from .values import Watch

_MOST_STEPS = 300_000  # for all of a snapshot's walks together
_MOST_WATCHED = 12
# What other processes may end. The first of these that a loop watches stands for the rest.
_FROM_OUTSIDE = ("shared_queue", "shared_signal", "pool_result", "file_lock", "shared_lock", "process")
_RUNNING_A_LOOP = ("run_until_complete", "run_forever")  # what an idle event loop would run is not known
_OWNED = ("thread", "rlock", "pool_result", "process")  # only those that it needs end such a wait


class Polls:
    """Pollers go by their idents. A task's is negative."""

    def __init__(
        self,
        frames: Mapping[int, list[FrameType]],
        holders: Holders,
        describe: Callable[[waits.BlockingCall, int], WaitFacts],
        who: Callable[[threads.Record], ThreadFacts],
    ) -> None:
        self._frames, self._holders, self._describe, self._who = frames, holders, describe, who
        self._polls: dict[int, Poll] = {}
        self._facts: dict[int, list[tuple[Watch, WaitFacts]]] = {}  # of each poller, the chosen one first
        self._steps = 0

    def look_at(self, poller: int, frames: list[FrameType], thread: int) -> None:
        poll = finding.find(frames, thread) if self._steps < _MOST_STEPS else None
        self._steps += poll.walk.steps if poll else 0
        if poll is None or poll.ends == finding.ANY_TIME:
            return
        if poll.ends == finding.IN_TIME or not any(self._holds(thread, one) for one in poll.rounds.locks.values()):
            self._polls[poller] = poll

    def _holds(self, thread: int, lock: Any) -> bool:
        """A loop that takes a lock in each round gives it up too, so whoever waits for that lock is not held up."""
        if type(lock).__name__ == "SemLock":
            return bool(lock._count())
        if type(lock) not in (locks.Lock, locks.RLock):
            return False
        hold = self._holders.of_lock(lock)
        return hold is not None and hold.record is not None and hold.record.ident == thread

    def wait(self, poller: int, wait: waits.BlockingCall | None, facts: WaitFacts | None) -> WaitFacts | None:
        """In place of `facts`, which describe the pause or the attempt that the poller is in."""
        poll = self._polls.get(poller)
        if poll is None:
            return facts
        if poll.ends == finding.IN_TIME:
            return facts._replace(handed_on=True) if facts and facts.kind != "sleep" else facts
        watched = sorted(poll.rounds.tested.values(), key=_rank_of_kind)[:_MOST_WATCHED]
        found = [(one, facts if facts and _is_in(wait, one) else self._of_watch(poll, one, poller)) for one in watched]
        found.sort(key=lambda pair: (_rank_of_kind(pair[0]), *_rank_of_facts(pair[1]), not _is_in(wait, pair[0])))
        self._facts[poller] = found
        watch, chosen = found[0]
        fellows, is_a_pipe = self._fellows(watch), is_of(watch.subject, attempts.CONNECTION)
        owing = [one for one in chosen.signallers.owing if one not in fellows]
        return chosen._replace(
            timed=True,
            strangers=() if is_a_pipe else chosen.strangers,  # they have its other end
            tasks=facts.tasks if facts and facts.tasks else chosen.tasks,
            polled=True,
            only_pauses=not poll.rounds.unfollowed and not is_a_pipe,
            signallers=chosen.signallers._replace(owing=owing),
            children=[pid for _, one in found for pid in one.children] if watch.kind == "process" else (),
        )

    def _fellows(self, watch: Watch) -> list[int]:
        """Those that poll for the same thing owe each other nothing."""
        return [poller for poller, poll in self._polls.items() if watch.key in poll.rounds.tested]

    def _of_watch(self, poll: Poll, watch: Watch, ident: int) -> WaitFacts:
        if watch.kind == "file_lock":
            file = watch.subject  # its holder may be in another process, and so is for the harness to find
            return WaitFacts("file_lock", file.path, subject=file.inode, by_existence=file.by_existence)
        call = waits.BlockingCall(watch.kind, watch.subject, True, poll.callers)
        call.signals, call.is_only_watched = watch.signals, True
        facts = self._describe(call, ident)
        is_a_neighbours = ident < 0 and facts.hold and facts.hold.holder.tid == threads.by_ident[poll.walk.ident].tid
        return facts._replace(hold=None) if is_a_neighbours else facts  # another task of its thread may have taken it

    def made_here(self, asked: Sequence[tuple[str, int]]) -> list[FileLockFacts]:
        """The lock files that a thread of this process has made, of those that it retries or is `asked` about."""
        watched = [watch.subject for found in self._facts.values() for watch, _ in found if watch.kind == "file_lock"]
        files = {one.inode: one for one in watched if one.by_existence}
        files.update((inode, fields.LockedFile(path, inode, by_existence=True)) for path, inode in asked)
        retrying = {id(frame) for poll in self._polls.values() for frame in poll.frames if _retries_a_file(poll)}
        behind = {ident: [one for one in stack if id(one) not in retrying] for ident, stack in self._frames.items()}
        made = [(inode, lock_files.maker(file, behind, self._holders)) for inode, file in files.items()]
        return [FileLockFacts(-1, inode, self._who(one[0]), one[1]) for inode, one in made if one]

    def has(self, poller: int) -> bool:
        return poller in self._facts

    def still_polls(self, thread: int, frames_now: list[FrameType]) -> bool:
        """Other threads have run while the snapshot was made."""
        if thread not in self._facts or self._polls[thread].frames[-1] not in frames_now:
            return False
        poll = finding.find(frames_now, thread)
        return poll is None or poll.ends == finding.NEVER

    def loop_of(self, poller: int) -> waking.Loop | None:
        if poller not in self._facts:
            return None
        rounds, first = self._polls[poller].rounds, self._facts[poller][0][0]
        loop = waking.Loop(rounds.unfollowed, rounds.stores, rounds.changed)
        loop.may_call_back = bool(rounds.unfollowed) or rounds.writes
        is_owned = {watch.key for watch, facts in self._facts[poller] if facts.hold and facts.hold.scoped}
        for watch in {**rounds.routes, **rounds.tested}.values():
            if watch.kind not in _OWNED and watch.key not in is_owned:
                is_its_lock = watch is first and watch.kind in ("lock", "shared_lock")
                (loop.retried if is_its_lock else loop.watched).append((_changeable(watch), watch.signals))
        loop.may_end = first.kind in (*ACROSS_PROCESSES, *_FROM_OUTSIDE)
        loop.is_whole = len(rounds.tested) <= _MOST_WATCHED or all(
            one.kind not in _OWNED for one in rounds.tested.values()
        )
        loop.is_whole = loop.is_whole and (
            first.kind == "file_lock" or not any(map(_only_looks, rounds.tested.values()))
        )
        loop.is_whole = loop.is_whole and not any(one.method in _RUNNING_A_LOOP for one in rounds.unfollowed)
        return loop

    def put_to_sleep(
        self, poller: int, actor: waking.Actor, needed: Callable[[WaitFacts], Sequence[waking.Actor]]
    ) -> None:
        """`needed` gives the actors that a wait needs."""
        assert actor.loop is not None
        (first, chosen), *others = self._facts[poller]
        actor.awake, actor.needs, actor.needs_all = False, needed(chosen), False
        actor.loop.alternatives = [one for _, facts in others for one in needed(facts)]
        actor.loop.stoppable = actor.subjects if poller < 0 else []
        actor.subjects, actor.signals = [], ()
        actor.lock = first.subject if first.kind == "lock" else None
        if poller == threading.main_thread().ident and callbacks.may_interrupt_main():
            actor.loop.may_end = True
            actor.loop.is_whole = actor.loop.is_whole and not callbacks.expects_an_interruption()


def _retries_a_file(poll: Poll) -> bool:
    return any(watch.kind == "file_lock" for watch in poll.rounds.tested.values())


def _changeable(watch: Watch) -> Any:
    """What code must get at to change it."""
    if channels.is_shared_value(watch.subject):
        return Field(fields.ATTRIBUTE, watch.subject, "value")
    return watch.subject


def _is_in(wait: waits.BlockingCall | None, watch: Watch) -> bool:
    """Whether the poller is now in an attempt at the watched thing."""
    if wait is None or wait.kind != watch.kind:
        return False
    return wait.subject is watch.subject or naming.attribute(wait.subject, "_popen") is watch.subject


def _only_looks(watch: Watch) -> bool:
    """At whether a file is still there, which need not be a lock."""
    return watch.kind == "file_lock" and not watch.subject.is_attempted


def _rank_of_kind(watch: Watch) -> int:
    if _only_looks(watch):
        return len(_FROM_OUTSIDE) + 1
    return _FROM_OUTSIDE.index(watch.kind) if watch.kind in _FROM_OUTSIDE else len(_FROM_OUTSIDE)


def _rank_of_facts(facts: WaitFacts) -> tuple[bool, ...]:
    signallers = facts.signallers
    has_lost_one = any(one.error or one.fate == "lost" for one in signallers.gone)
    is_a_means = facts.kind == "condition"  # of waiting for a flag
    clues = (
        facts.pool,
        facts.hold,
        has_lost_one,
        not is_a_means,
        facts.idents,
        facts.repeats,
        signallers.owing,
        signallers.gone,
    )
    return tuple(not one for one in (*clues, facts.kind != "flag", signallers.able))
