"""Tell from the records which threads would end a native wait for a signal.

The records have no code, only deeds. A thread "asks" by signalling an object, and the threads that wait for that object
"serve" it. The threads that one piece of code has started are a "pool".
"""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile

from ...model.evidence import Primitive, Stack, Wait, WaitKind
from ...model.libraries import has_symbol, is_folded, library_of, only_relays, own_frames
from ..linux.memory import Memory
from . import pointers
from .records import Action, Kind, State, ThreadRecord, Use

SIGNALS = (Kind.CONDITION, Kind.SEMAPHORE, Kind.FUTEX, Kind.BARRIER)
_LOCK_FUNCTION = re.compile(r"\b(Raw)?(Mutex|R[wW]Lock|Once)::")  # Rust makes these of futexes.
# A channel also wakes a thread to give it room, or to say that the other end is gone.
_OTHER_THAN_SENDING = re.compile(r"(mp[sm]c|crossbeam_channel)::.*::(\w*recv\w*|read|disconnect\w*|drop)$")


def latest(thread: ThreadRecord, action: Action, address: int) -> Use | None:
    return next((use for use in thread.uses if use.action is action and use.address == address), None)


def _uses(thread: ThreadRecord, action: Action) -> list[Use]:
    return [use for use in thread.uses if use.action is action]


def _is_idle(thread: ThreadRecord) -> bool:
    return bool(thread.awaited) and thread.awaited_kind in SIGNALS


def _function_of(use: Use | None) -> str:
    return next((frame.function for frame in own_frames(use.site.frames)), "") if use else ""


class Signallers:
    """Of the wait that `waiter` is in. If its library waits without the C library's help, its object is not known."""

    def __init__(self, threads: Sequence[ThreadRecord], waiter: ThreadRecord | None, wait: Wait) -> None:
        self._threads, self._waiter = threads, waiter
        self._is_in_python = wait.kind not in (WaitKind.NATIVE, WaitKind.MUTEX)
        self._awaited = waiter.awaited if waiter and _is_idle(waiter) else 0
        self._wait = latest(waiter, Action.WAITED, self._awaited) if waiter else None
        self._primitive, self._signals = wait.primitive, dict(self._signals_of(self._awaited))
        # A future is completed only once, so any signal was for an earlier one at the same address. And a thread waits
        # for all its channels at one address.
        is_reused = wait.primitive in (Primitive.FUTURE, Primitive.CHANNEL) or _may_be_of_a_channel(self._wait)
        self._answers = {} if is_reused else self._signals

    def last(self) -> tuple[ThreadRecord, Use] | None:
        """Who has last signalled the awaited object."""
        return max(self._answers.items(), key=lambda signal: signal[1].time, default=None)

    def _signals_of(self, address: int) -> list[tuple[ThreadRecord, Use]]:
        return [(one, use) for one in self._threads if (use := latest(one, Action.SIGNALLED, address))]

    def _answer_of(self, thread: ThreadRecord) -> Use | None:
        return self._answers.get(thread)

    def _is_awaited_by_some(self, address: int) -> bool:
        return any(address in thread.waited_for for thread in self._threads if thread is not self._waiter)

    def _serves(self, thread: ThreadRecord, asker: ThreadRecord, request: Use) -> bool:
        """A worker that has always found work has never waited. It is known by the mutex of its queue."""
        if wait := latest(thread, Action.WAITED, request.address):
            return not _is_used_as_a_lock(wait, thread, asker) and not _brings_no_work(request)
        if request.kind is not Kind.CONDITION or request.last_lock not in thread.recent_locks:
            return False
        is_no_client = request.last_lock == thread.recent_locks[0] and (asker is thread or _is_idle(thread))
        if latest(thread, Action.SIGNALLED, request.address) and not is_no_client:
            return False
        waiters = (one for one in self._threads if request.address in one.waited_for)
        return all(one is self._waiter or one.is_a_colleague_of(thread) for one in waiters)

    @cached_property
    def _requests(self) -> list[Use]:
        """What the waiter has signalled since it last waited for anything else."""
        waiter = self._waiter
        if waiter is None or not (self._awaited or self._is_in_python):
            return []
        since = max((use.time for use in _uses(waiter, Action.WAITED) if use.address != self._awaited), default=0)
        return [use for use in _uses(waiter, Action.SIGNALLED) if use.time > since]

    def _is_at_a_barrier(self) -> bool:
        return self._waiter is not None and self._waiter.awaited_kind is Kind.BARRIER

    def _open_request(self, worker: ThreadRecord) -> Use | None:
        """One that it has not answered. If it has ended this wait before, any thread's request counts."""
        if self._is_at_a_barrier():
            return latest(worker, Action.WAITED, self._awaited)
        answer = self._answer_of(worker)
        asked = [(self._waiter, use) for use in self._requests if self._waiter]
        if answer:
            others = (one for one in self._threads if not one.is_a_colleague_of(worker))
            asked = [(one, use) for one in others for use in _uses(one, Action.SIGNALLED) if use.time > answer.time]
        asked = [(asker, use) for asker, use in asked if self._serves(worker, asker, use)]
        if not answer:
            earlier = self._signals.get(worker)
            asked = [(asker, use) for asker, use in asked if not earlier or use.time > earlier.time]
            asked = [(asker, use) for asker, use in asked if not _is_the_call_to_stop(use, asker, worker)]
            asked = [(asker, use) for asker, use in asked if not self._has_been_drained(use, worker)]
        return asked[0][1] if asked else self._unheard_request(worker)

    def _has_been_drained(self, request: Use, worker: ThreadRecord) -> bool:
        """The whole pool came to rest on the object, and one of it after the request. So the queue was empty."""
        if worker.state is State.ALIVE:  # It may have taken the job before another one found the queue empty.
            return False
        if request.kind is Kind.SEMAPHORE or any(use.address != request.address for use in worker.uses[:1]):
            return False
        pool = [one for one in self._threads if one.state is worker.state and one.is_a_colleague_of(worker)]
        last = [one.uses[0] for one in pool if one.uses]
        is_at_rest = all(use.action is Action.WAITED and use.address == request.address for use in last)
        return is_at_rest and any(use.time > request.time for use in last)

    def _unheard_request(self, worker: ThreadRecord) -> Use | None:
        """Rust's mutexes are not seen. But a worker that used to answer, and was joined, is missed all the same."""
        if not (worker.joined and self._answer_of(worker)):
            return None
        late = (use for use in self._requests if use.time > worker.ended_at and use.address != self._awaited)
        return next((use for use in late if not self._is_awaited_by_some(use.address)), None)

    def _workers(self, state: State) -> list[ThreadRecord]:
        """A worker does not wait for the answers of its own pool, but it meets that at a barrier, and may lose it."""
        waiter = self._waiter
        others = [one for one in self._threads if one.state is state and one is not waiter]
        if waiter and waiter.is_of_a_library and not self._is_at_a_barrier() and state is not State.LOST:
            others = [one for one in others if not one.is_a_colleague_of(waiter)]
        return [one for one in others if one.is_of_a_library or self._is_a_python_worker(one)]

    def _is_a_python_worker(self, thread: ThreadRecord) -> bool:
        """Python has started it, but it has ended this wait before, and took its work from elsewhere."""
        if thread.state is State.ALIVE:  # It is far more often a client.
            return False
        return bool(self._answer_of(thread) and thread.waited_for and self._awaited not in thread.waited_for)

    def ended(self) -> list[ThreadRecord]:
        """The workers that have left a request unanswered, which no live thread serves."""
        alive = self._workers(State.ALIVE)
        found = [(one, request) for one in self._workers(State.ENDED) if (request := self._open_request(one))]
        found = [(one, use) for one, use in found if not self._is_a_finished_producer(one, use)]
        found = [(one, use) for one, use in found if not _may_be_of_a_channel(use)]
        missed = [one for one, use in found if not any(self._stands_in(other, one, use) for other in alive)]
        # Earlier generations of the pool may have had the same addresses.
        last_start = max((one.started_at for one in missed), default=0)
        last_pool = [one for one in missed if one.ended_at >= last_start]
        first_start = min((one.started_at for one in last_pool), default=0)
        return [one for one in missed if one.ended_at >= first_start]

    def _is_a_finished_producer(self, thread: ThreadRecord, request: Use) -> bool:
        """It began before anybody asked, and has not looked for more. So the "request" only made room in its queue."""
        answer = self._answer_of(thread)
        if answer is None or any(use.time > answer.time for use in _uses(thread, Action.WAITED)):
            return False
        later = (use for one in self._threads for use in _uses(one, Action.SIGNALLED) if use.time > answer.time)
        if thread.joined and len({_function_of(use) for use in later if use.address == request.address}) > 1:
            return False  # One of them was the call to stop.
        first_request = min((_first_signal(one, request.address) for one in self._threads if one is not thread))
        return _first_signal(thread, self._awaited) < first_request

    def _stands_in(self, other: ThreadRecord, ended: ThreadRecord, request: Use) -> bool:
        """A barrier needs every one of its threads, so only a successor does."""
        if self._is_at_a_barrier() and other.started_at < ended.ended_at:
            return False
        return self._waiter is not None and self._serves(other, self._waiter, request)

    def stopper_of(self, worker: ThreadRecord) -> tuple[int, Stack]:
        """The thread that has joined it, and where. A worker that is never joined has only the last signal to it."""
        if worker.joined:
            return worker.joiner, worker.joined.frames
        wait = next(iter(worker.uses), None)
        if wait is None or wait.action is not Action.WAITED:
            return 0, ()
        signals = [(one, use) for one in self._threads for use in _uses(one, Action.SIGNALLED)]
        in_time = [(one, use) for one, use in signals if use.address == wait.address and use.time < worker.ended_at]
        stopper, last = max(in_time, key=lambda signal: signal[1].time, default=(worker, wait))
        if last.time <= wait.time or last is self._open_request(worker) or stopper.origin == worker.origin:
            return 0, ()
        return stopper.tid, last.site.frames

    def busy(self) -> list[ThreadRecord]:
        """The live workers that owe an answer, and do not wait for work."""
        found = []
        for worker in self._workers(State.ALIVE):
            request = self._open_request(worker)
            if request and not _waits_for_work(worker, request):
                found.append(worker)
        return found

    def fresh_helpers(self) -> list[ThreadRecord]:
        """If the waiter has asked nobody, the threads that it has started and that have come to nothing yet."""
        if self._waiter is None or not self._awaited or self._requests:
            return []
        return [one for one in self._workers(State.ALIVE) if one.starter == self._waiter.tid and not one.uses]

    def lost(self, in_the_library: Sequence[ThreadRecord]) -> list[ThreadRecord]:
        """Of the lost threads that run the code of the waiter's library, those that may matter."""
        pools: dict[object, list[ThreadRecord]] = {}
        for thread in self._workers(State.LOST):
            if thread in in_the_library or self._open_request(thread):
                pools.setdefault(thread.origin, []).append(thread)
        needed = [pool for pool in pools.values() if any(map(self._is_needed, pool))]
        possible = [pool for pool in pools.values() if self._may_be_needed(pool)]
        return [thread for pool in needed or possible for thread in pool]

    def _is_needed(self, lost: ThreadRecord) -> bool:
        return bool(self._awaited and (self._answer_of(lost) or self._open_request(lost)))

    def _may_be_needed(self, pool: Sequence[ThreadRecord]) -> bool:
        """A pool that slept at the fork and has not been called since is not, nor one that the child has replaced."""
        if not self._awaited:
            return True
        if all(map(_is_idle, pool)):
            asleep_since = max(use.time for one in pool for use in _uses(one, Action.WAITED)[:1])
            return any(use.time > asleep_since for one in pool for _, use in self._signals_of(one.awaited))
        return not any(one.origin == pool[0].origin for one in self._workers(State.ALIVE))

    @cached_property
    def _pool(self) -> list[ThreadRecord]:
        """The waiter's own, if no thread outside it has ever signalled what the waiter waits for."""
        waiter = self._waiter
        if waiter is None or not waiter.is_of_a_library or not self._awaited:
            return []
        pool = [one for one in self._threads if one.state is State.ALIVE and one.is_a_colleague_of(waiter)]
        return pool if all(one in pool for one in self._answers) else []

    def _jobs(self) -> list[Use]:
        """The signals by which other threads have given work to the waiter's pool."""
        outsiders = (one for one in self._threads if one not in self._pool)
        signals = ((one, use) for one in outsiders for use in _uses(one, Action.SIGNALLED))
        return [use for one, use in signals if any(self._serves(worker, one, use) for worker in self._pool)]

    def exhausted_pool(self) -> list[ThreadRecord]:
        """The waiter's pool, if each of its workers has given it a job and waits for that."""
        queues = {job.address for job in self._jobs()} if self._pool else set()
        return self._pool if all(_has_just_asked(worker, queues) for worker in self._pool) else []

    def own_signal(self) -> Stack:
        """Where the waiter would signal what it waits for, if it is a worker that waits for its own pool's work."""
        waiter, wait, jobs = self._waiter, self._wait, self._jobs() if self._pool else []
        queues = {job.address for job in jobs}
        if not waiter or not wait or not jobs or any(o.awaited not in queues for o in self._pool if o is not waiter):
            return ()
        if self._is_stripped():
            return ()
        has_taken_jobs = any(latest(worker, Action.WAITED, queue) for worker in self._pool for queue in queues)
        if (last := self.last()) and has_taken_jobs and _function_of(last[1]) != _function_of(wait):
            return () if self._was_signalled_by_a_job() else own_frames(last[1].site.frames)
        # Before its first job has ended, it shows only by waiting as its clients do, under the mutex of its queue.
        clients = [one for one in self._threads if one not in self._pool and one.awaited == self._awaited]
        functions = {_function_of(latest(client, Action.WAITED, self._awaited)) for client in clients} - {""}
        if _function_of(wait) in functions and any(job.last_lock == wait.last_lock != 0 for job in jobs):
            return own_frames(wait.site.frames)[-1:]
        return ()

    def _is_stripped(self) -> bool:
        """Only the names of functions tell a worker's own loop from its jobs."""
        return self._wait is not None and not all(map(has_symbol, own_frames(self._wait.site.frames)))

    def may_await_another_thing(self, memory: Memory) -> bool:
        """The waiter has handed out work, but neither that work nor a worker leads to what it waits for."""
        is_new = self._primitive is Primitive.FUTURE or not self._signals
        if not (self._wait and self._requests and is_new) or self._is_at_a_barrier():
            return False
        starts = [address for use in self._requests for address in (use.address, use.last_lock)]
        workers = filter(self._open_request, [*self._workers(State.ALIVE), *self._workers(State.LOST)])
        sites = [one.uses[0].site if one.uses else one.first_lock_site for one in workers]
        frames = [site.addresses for site in sites if site]
        return not pointers.lead_to(memory, self._awaited, starts, frames, self._wait.site.addresses.start)

    def _was_signalled_by_a_job(self) -> bool:
        """Then the signal is no part of the worker's loop, and the job that waits need not have one ahead of it."""
        last = self.last()
        return bool(last and self._wait and last[1].site.is_in_another_job_than(self._wait.site))

    def has_a_job_outstanding(self) -> bool:
        """Whether the waiter has handed work to a worker that is held up or gone."""
        gone = [*self._workers(State.ENDED), *self._workers(State.LOST)] if self._requests else []
        return any(map(self._open_request, gone)) or bool(self._requests and self.busy())

    def is_in_doubt(self, *, has_forgotten: bool) -> bool:
        """Whether somebody may owe the signal although the records do not show it."""
        if self._pool and (self._is_stripped() or self._was_signalled_by_a_job()):
            return True
        if self._primitive is Primitive.CHANNEL:  # A job that waits for one looks like a worker that waits for work.
            return any(map(self._open_request, self._workers(State.ALIVE)))
        return has_forgotten and bool(self._requests)


def _first_signal(thread: ThreadRecord, address: int) -> float:
    signals = _uses(thread, Action.SIGNALLED)
    return min((use.first_time for use in signals if use.address == address), default=math.inf)


def _may_be_of_a_channel(use: Use | None) -> bool:
    """In a stripped library, a bare futex may stand for anything."""
    if use is None or use.kind is not Kind.FUTEX:
        return False
    return not any(map(has_symbol, [frame for frame in use.site.frames if not only_relays(library_of(frame))][:1]))


def _brings_no_work(signal: Use) -> bool:
    frames = takewhile(is_folded, signal.site.frames) if signal.kind is Kind.FUTEX else ()
    return any(_OTHER_THAN_SENDING.search(frame.function) for frame in frames)


def _is_used_as_a_lock(wait: Use, thread: ThreadRecord, asker: ThreadRecord) -> bool:
    if wait.kind is Kind.FUTEX:
        return any(_LOCK_FUNCTION.search(frame.function) for frame in wait.site.frames)
    takes_turns = latest(thread, Action.SIGNALLED, wait.address) and latest(asker, Action.WAITED, wait.address)
    return wait.kind is Kind.SEMAPHORE and bool(takes_turns)


def _is_the_call_to_stop(signal: Use, asker: ThreadRecord, worker: ThreadRecord) -> bool:
    """The last signal to an object before a worker ended and was joined."""
    in_time = (use for use in _uses(asker, Action.SIGNALLED) if use.time < worker.ended_at)
    return bool(worker.joined) and signal is next((use for use in in_time if use.address == signal.address), None)


def _waits_for_work(worker: ThreadRecord, request: Use) -> bool:
    """One that has never waited for the request's object may have another condition under the same mutex."""
    wait = latest(worker, Action.WAITED, worker.awaited) if _is_idle(worker) else None
    if wait is None:
        return False
    is_a_guess = not latest(worker, Action.WAITED, request.address)
    return wait.address == request.address or (is_a_guess and wait.last_lock == request.last_lock)


def _has_just_asked(worker: ThreadRecord, queues: set[int]) -> bool:
    if not _is_idle(worker) or worker.awaited in queues or len(worker.uses) < 2:
        return False
    before_the_wait = worker.uses[1]
    return before_the_wait.action is Action.SIGNALLED and before_the_wait.address in queues
