"""What all these hooks do: find the thread, take its step among the processes, and wait in the scheduler."""

from __future__ import annotations

from _thread import get_ident
from sys import _getframe

from ....cpython import origins, versions
from ....frames import stacks
from ....hooks import patching
from ...core.actors import Inputs
from ...core.clock import clock
from ...core.interfaces import Company, Meeting
from ...core.scheduler import ScheduledThread, controlled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

    from ...core.operations import Touch

    Hook = Callable[..., Any]  # It gets a `Visit`, the real function, and the arguments.

__tracebackhide__ = True

_ON_ITS_BEHALF = ("printing.py", "programs.py", "patching.py")  # the files of the agent that call for the program
LOOKS_FOR = "looks for"
_RETRY = 5000  # microseconds of virtual time


def _is_the_programs_call(me: ScheduledThread, caller: FrameType | None) -> bool:
    """The fork server imports standard modules ahead of the schedules, so what their bodies do must not count."""
    if caller is None:
        return True
    file = caller.f_code.co_filename
    if file.startswith("<frozen importlib") or (stacks.is_ours(caller.f_code) and not file.endswith(_ON_ITS_BEHALF)):
        return False
    if not me.quiet:
        return True
    bodies = (frame.f_code for frame in stacks.walk(caller) if frame.f_code.co_name == "<module>")
    return not any(origins.is_standard(code.co_filename) for code, _ in zip(bodies, range(1)))


class Change(Inputs):
    """For what cannot be looked at without taking it: any step, or the passing of some time, is worth another try."""

    def __init__(self, company: Company, touches: tuple[Touch, ...]) -> None:
        self._company, self.touches = company, touches
        self._changes, self._until = company.changes, clock.now + _RETRY

    def are_ready(self) -> bool:
        return self._company.changes != self._changes or clock.now > self._until


class Condition(Inputs):
    def __init__(self, holds: Callable[[], object], touches: tuple[Touch, ...] = (), numbers: Any = ()) -> None:
        self._holds, self.touches, self._numbers = holds, touches, numbers

    def are_ready(self) -> bool:
        try:
            return bool(self._holds())
        except (OSError, ValueError):  # The real call will say what is wrong.
            return True

    def descriptors(self) -> list[int]:
        return list(self._numbers)


class Visit:
    """One call of a hooked function, by a thread that is under control."""

    def __init__(self, me: ScheduledThread, company: Company) -> None:
        self.me, self.company = me, company
        self.seconds_left: float | None = None  # of the last wait

    def unseen(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call the explorer's own code, which has no steps. A signal handler's exception is raised afterwards."""
        me = self.me
        me.busy, me.quiet = True, me.quiet + 1
        try:
            if me.may_be_away and not me.scheduler.handover.rejoin(me):
                return None
            return function(*args, **kwargs)
        except Exception as error:
            me.scheduler.host.on_fault(error)
        finally:
            me.busy, me.quiet = False, max(me.quiet - 1, 0)

    def step(self, meeting: Meeting | None) -> None:
        if meeting is not None:
            self.unseen(self.company.step, self.me, meeting)
            self.me.raise_interruption()

    def has_done(self, meeting: Meeting | None, verb: str = "") -> None:
        if meeting is not None:
            self.unseen(self.company.has_done, self.me, meeting._replace(verb=verb or meeting.verb))

    def do(self, meeting: Meeting | None, call: Callable[[], Any]) -> Any:
        """Take the step, and make a call that does not block."""
        self.step(meeting)
        return self.finish(meeting, call)

    def finish(self, meeting: Meeting | None, call: Callable[[], Any]) -> Any:
        try:
            result = call()
        except OSError as error:
            self.has_done(meeting, "finds no" if isinstance(error, FileNotFoundError) else "fails on")
            raise
        self.has_done(meeting, "finds" if meeting and meeting.verb == LOOKS_FOR else "")
        return result

    def wait_for(self, inputs: Inputs, seconds: float | None) -> bool:
        """Return False if the real call must do what is left of the waiting, which is `seconds_left`.

        That is so when the time is up, when the scheduler has let go, and when only the outside can help.
        """
        me, scheduler = self.me, self.me.scheduler
        until = clock.now + round((seconds or 0) * 1e6)
        is_in_time = scheduler.block(me, inputs, seconds) if seconds is None or seconds > 0 else False
        if seconds is not None:
            self.seconds_left = max(until - clock.now, 0) / 1e6 if is_in_time else 0
        return is_in_time and not scheduler.control.has_let_go

    def wait_until(self, condition: Condition, seconds: float | None, meeting: Meeting | None) -> bool:
        """Others may run between the end of the wait and the step that follows it, so that step is taken anew."""
        self.seconds_left = seconds
        while not self.unseen(condition.are_ready):
            if not self.wait_for(condition, self.seconds_left):
                return False
            self.step(meeting)
        return True


def visit_of(caller: FrameType | None) -> Visit | None:
    me = controlled.get(get_ident())
    if me is None or me.busy:
        return None
    company = me.scheduler.outside.company
    return Visit(me, company) if company is not None and _is_the_programs_call(me, caller) else None


def hooked(real: Callable[..., Any], hook: Hook, depth: int = 1) -> Callable[..., Any]:
    """`depth` counts the frames from the result to its caller."""

    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            visit = visit_of(_getframe(depth - 1).f_back)
            return real(*args, **kwargs) if visit is None else hook(visit, real, *args, **kwargs)
        except BaseException as error:
            while error.__traceback__ and stacks.is_ours(error.__traceback__.tb_frame.f_code):
                stacks.leave_traceback(error)
            if versions.RERAISES_THE_OLD_TRACEBACK:
                raise error
            raise

    return call


def hook_functions(module: Any, hooks: dict[str, Hook]) -> None:
    found = {name: hook for name, hook in hooks.items() if hasattr(module, name)}
    patching.replace_everywhere(module, {name: hooked(getattr(module, name), hook, 2) for name, hook in found.items()})


def hook_methods(kind: Any, hooks: dict[str, Hook]) -> None:
    for name, hook in hooks.items():
        patching.replace(kind, name, hooked(getattr(kind, name), hook))
