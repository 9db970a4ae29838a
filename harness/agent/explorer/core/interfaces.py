"""What a scheduler needs from others: choices, answers about the outside, a look at objects, and a listener."""

from __future__ import annotations

from ...wire.record import Record
from .actors import Actor, NativeCall, ThreadActor
from .operations import Site
from .schedule import Turn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Container

    from .operations import Touch


class Strategy:
    """One object makes the choices of one schedule."""

    focus: Container[str] | None = None  # it is asked only at sites with these keys, and wherever a thread must stop
    sees_objects = False  # it is asked at every step, and learns what that touches

    def choose(self, candidates: list[Actor], current: Actor | None) -> Actor | None:
        """Who runs next? `current` is among the candidates, or None if the last one cannot go on.

        A candidate's `operation` is what it would do. The last one may still be in a short timed wait.
        """
        raise NotImplementedError

    def pick(self, actor: Actor, options: list[int]) -> int:
        """Which value does it get? The first is that of the plain schedule."""
        return options[0]

    def demote(self, actor: Actor) -> None:
        """It has looped for long, and must not win every choice."""

    def renew(self, actor: Actor) -> None:
        """It begins a timed wait."""

    def forked(self, thread: str) -> None:
        """This is now a child process, whose only thread has that name."""

    def lets_leave(self, actor: Actor, seconds: float) -> bool:
        """Whether a thread that has been in native code for so long loses its turn."""
        return True

    def findings(self) -> Any:
        """What its planner should know of this schedule."""


class Meeting(Record):
    """An operation in which a process may meet another."""

    verb: str
    key: str  # the name of what it works on
    touches: tuple[Touch, ...]


class Company:
    """The other Python processes of the tree, with which this one takes turns."""

    changes = 0  # It grows with each operation that may have ended a wait.
    is_parked = False  # Another process has the turn.

    def pids(self) -> set[int]:
        """Of all that have taken turns."""
        return set()

    def may_hear_a_stranger(self) -> bool:
        """Whether a child of this process that takes none may end a wait here."""
        return False

    def step(self, me: ThreadActor, meeting: Meeting) -> None:
        """`me` is about to do that. This returns once it may."""

    def has_done(self, me: ThreadActor, meeting: Meeting) -> None:
        """How the last step has turned out."""

    def has_changed(self, touches: tuple[Touch, ...]) -> None:
        """Without a step, as when it closes a pipe."""

    def looks_at(self, path: str) -> None:
        """The program is about to depend on what is there."""

    def reads_a_file_time(self) -> None:
        pass

    def wait(self) -> bool:
        """No thread here can run. Return True once one may, or False at once if there is no other process."""
        return False

    def give_way(self) -> None:
        """All threads here that could run have looped for long."""

    def fork(self, me: ThreadActor, call: Callable[[], Any]) -> Any:
        """`call` returns a pid, or a tuple that begins with one."""

    def spawn(self, me: ThreadActor, call: Callable[[], int]) -> int:
        raise NotImplementedError

    def in_child(self) -> None:
        """After any fork, as soon as the scheduler is that of the child."""

    def defer(self, handler: Callable[[], None]) -> None:
        """Call a signal's handler once this process has the turn again."""

    def after_a_signal(self) -> None:
        """This process has sent one, which may end another."""

    def leave(self, *, ends: bool) -> None:
        """This process is about to end, or to become another program."""

    def let_go(self) -> None:
        """All processes go on by themselves."""


class Outside:
    """Answers for all that the scheduler does not control. As it stands, nothing there ever acts."""

    is_patient = False  # The schedule must cut no corner.
    company: Company | None = None
    most_idle_ticks = 100_000  # So often may time be skipped before a schedule counts as endless.

    def expects_news(self, microseconds: int = 0) -> bool:
        """Whether something outside may act within so much real time, which virtual time must then not outrun."""
        return False

    def listener(self) -> ThreadActor | None:
        """A thread that waits for inputs in vain here, and should go into its real wait, which the outside may end."""
        return None

    def stalled_in(self, runner: ThreadActor, silence: float) -> NativeCall | None:
        """What keeps a thread that has taken no step for so many seconds, if the others should go on without it."""
        return None

    def settle(self, actor: ThreadActor, returned: Container[object]) -> None:
        """Wait for a thread that is away, if the last step has woken it. Or its return would be left to chance."""


class Inspector:
    """Looks at what the threads of one schedule touch. As it stands, it looks at nothing."""

    sees_objects = False  # It wants to look at every step, whatever the strategy.

    def look(self, me: ThreadActor, site: Site | None, subject: int) -> None:
        """Note what `me` is about to touch: in a step at `site`, or else after its wait for `subject`."""

    def on_reading(self, me: ThreadActor, value: object) -> None:
        """`me` reads this in the middle of a step."""

    def on_start(self, actor: ThreadActor, parent: ThreadActor) -> None:
        """A new thread is ready for its first step."""

    def on_switch(self) -> None:
        """Another thread gets the turn."""

    def on_end(self) -> None:
        """On a thread that has taken its last step, even an unexplored one."""

    def on_going_on_alone(self) -> None:
        """On the only thread that is left, once it has the turn."""


class Host:
    """Hears how a schedule goes. As it stands, it does nothing about that."""

    wants_trails = False
    inspector = Inspector()

    def may_poll(self, me: ThreadActor, *, trusts_counters: bool) -> bool:
        """Whether it may wait for another thread in a loop that only the scheduler can make it leave."""
        return True

    def on_switch(self, me: ThreadActor | None, ending: str, chosen: ThreadActor | None) -> None:
        """`me` has lost the turn, if anybody had it, and `chosen` gets it, if anybody can run."""

    def on_time_out(self, me: ThreadActor) -> None:
        """`me` goes on after a sleep, or after a wait whose time has run out."""

    def on_choice(self, choice: Turn) -> None:
        """An actor has got another value than the plain one."""

    def on_timing(self, me: ThreadActor, loop: Any, departure: str, microseconds: int = 0) -> None:
        """An event loop departs from its plain timing."""

    def on_alone(self) -> None:
        """One thread is left, so it needs no switch points."""

    def on_fork(self, me: ThreadActor) -> None:
        """Just before it."""

    def in_child(self) -> None:
        """Just after a fork."""

    def on_idle(self) -> None:
        """No thread can run until something outside acts."""

    def on_endless(self, verdict: str) -> None:
        """The schedule has no end in sight. If this returns, the scheduler lets go."""

    def on_let_go(self) -> None:
        """The program goes on by itself."""

    def on_fault(self, error: BaseException) -> None:
        raise error
