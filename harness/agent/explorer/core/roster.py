"""Which threads can run, and what the others wait for."""

from __future__ import annotations

from collections import deque

from .actors import Inputs, ThreadActor
from .timers import Timers

__tracebackhide__ = True

THREAD_ENDS = 0  # To wait for this is to wait for any thread's end.
GIL = 1


class Control:
    """How far the scheduler is in charge. All its parts read this."""

    def __init__(self) -> None:
        self.is_alone = True  # There is one thread, which needs no switch points.
        self.is_unexplored = False  # For now, nothing is counted, chosen or recorded.
        self.has_let_go = False  # The program goes on by itself.


class Roster:
    """Only the thread that has the turn may change it. Any other can only add to `news`."""

    def __init__(self, timers: Timers) -> None:
        self.timers = timers
        self.clear()

    def clear(self) -> None:
        self.live: list[ThreadActor] = []
        self.ready: list[ThreadActor] = []
        self.blocked: dict[int, list[ThreadActor]] = {}  # by the id of what they wait for
        self.polling: list[ThreadActor] = []  # those that wait on descriptors
        self.away: list[ThreadActor] = []  # in native code, without the turn
        self.news: deque[ThreadActor | int] = deque()  # threads that are back, and the ids of what has been released
        self.gil_holder: ThreadActor | None = None  # It has called the scheduler from native code that keeps the GIL.
        self.timers.waiting.clear()

    def add(self, actor: ThreadActor) -> None:
        self.live.append(actor)
        self._add_to_the_ready(actor)

    def lacks_the_gil(self, actor: ThreadActor) -> bool:
        return self.gil_holder is not None and self.gil_holder is not actor and not actor.is_in_a_library

    def _add_to_the_ready(self, actor: ThreadActor) -> None:
        if self.lacks_the_gil(actor):
            actor.wait.subject = GIL
            self.blocked.setdefault(GIL, []).append(actor)
        else:
            self.ready.append(actor)

    def set_gil_holder(self, holder: ThreadActor | None) -> None:
        """The real GIL is free while its holder is parked, but no other thread may run Python code with it."""
        self.gil_holder = holder
        if holder is None:
            self.release(GIL)
            return
        ready = self.ready[:]
        self.ready.clear()
        for actor in ready:
            self._add_to_the_ready(actor)

    def remove(self, actor: ThreadActor) -> None:
        self.ready.remove(actor)
        self.live.remove(actor)
        self.release(id(actor))
        self.release(THREAD_ENDS)

    def block(self, actor: ThreadActor, subject: int | Inputs | None) -> None:
        self.ready.remove(actor)
        actor.timed_out = actor.pace.is_held_back = False
        if isinstance(subject, Inputs):
            actor.wait.inputs = subject
            self.polling.append(actor)
        elif subject is not None:
            actor.wait.subject = subject
            self.blocked.setdefault(subject, []).append(actor)
            actor.pace.note_wait(subject)

    def send_away(self, actor: ThreadActor) -> None:
        self.ready.remove(actor)
        self.away.append(actor)

    def release(self, subject: int) -> list[ThreadActor]:
        """Return the threads that have waited for it."""
        waiters = self.blocked.get(subject, [])[:]
        for actor in waiters:
            self._make_ready(actor)
        return waiters

    def time_out(self, actor: ThreadActor) -> None:
        actor.timed_out = True
        self._make_ready(actor)

    def _make_ready(self, actor: ThreadActor) -> None:
        subject, actor.wait.subject = actor.wait.subject, None
        if subject is not None:
            waiters = self.blocked[subject]
            waiters.remove(actor)
            if not waiters:
                del self.blocked[subject]
        elif actor in self.polling:
            self.polling.remove(actor)
        if actor.in_timed_wait:
            self.timers.remove(actor)
        self._add_to_the_ready(actor)

    def catch_up(self) -> None:
        """End the waits that the news, a descriptor or the time has ended."""
        while self.news:
            news = self.news.popleft()
            if isinstance(news, int):
                self.release(news)
            elif news in self.away:
                self.away.remove(news)
                self._add_to_the_ready(news)
            elif news not in self.ready and not news.ended:  # A signal handler has ended its wait.
                self._make_ready(news)
        for actor in self.polling[:]:
            if actor.wait.inputs and actor.wait.inputs.are_ready():
                self._make_ready(actor)
        if self.timers.waiting:
            for actor in self.timers.due():
                self.time_out(actor)
