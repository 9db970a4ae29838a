"""Tell whether a thread or a task polls: it comes back to where it stands until something that it watches changes."""

from __future__ import annotations

from itertools import dropwhile, takewhile

from ...cpython import expressions, origins
from ...frames import stacks
from ...recording.containment import contained
from .. import waits
from ..scopes import Scope
from .attempts import SLEEPERS
from .calls import ACCIDENT
from .values import NotUnderstood
from .walk import Walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

    from .paths import Path

_DEEPEST = 8  # of the frames, those among which the loop is looked for
# How a loop ends if nothing that it watches changes.
NEVER = "never"
IN_TIME = "in time"  # at a deadline, or after so many rounds
ANY_TIME = "any time"


class Poll:
    def __init__(self, walk: Walk, frames: list[FrameType], ends: str) -> None:
        self.walk, self.rounds, self.ends = walk, walk.rounds, ends
        self.frames = frames  # from the one that pauses, as far as the walk has gone
        self.callers = frames  # from the same one, to the outermost


def _is_a_pause(frame: FrameType) -> bool:
    return (
        origins.is_standard(frame.f_code.co_filename) or origins.installed_module(frame).partition(".")[0] in SLEEPERS
    )


def _above_the_pause(stack: list[FrameType]) -> list[FrameType]:
    return list(takewhile(lambda frame: not _is_a_pause(frame), dropwhile(_is_a_pause, stack)))[:_DEEPEST]


@contained("whether a task may fail")
def only_pauses(stack: list[FrameType], ident: int) -> bool:
    """All that lies ahead of these frames is understood, and none of it raises or depends on other code."""
    walk, left, frames = Walk(ident), None, _above_the_pause(stack)
    if not frames or frames[-1] is not stack[-1]:
        return False
    try:
        for frame in frames:
            left = walk.resume(Scope.of_frame(frame), left)
    except (NotUnderstood, RuntimeError):
        return False
    return not any(path.is_raising for path in left or ()) and not walk.rounds.tested


@contained("what a loop polls for")
def find(stack: list[FrameType], ident: int) -> Poll | None:
    """`ident` is that of the thread that runs these frames. None if they are in no loop, or that is not understood."""
    stack = [frame for frame in waits.below_the_runner(stack) if not stacks.is_ours(frame.f_code)]
    frames = _above_the_pause(stack)
    if not any(waits.is_in_a_loop(frame, raising=True) for frame in frames):
        return None
    try:
        poll = _follow(frames, ident, is_innermost=frames[0] is stack[0])
    except (NotUnderstood, RuntimeError):  # or another thread has changed a container while it was read
        return None
    if poll is None:
        return None
    poll.callers = stack[stack.index(frames[0]) :]
    breaks_the_lock = any(id(watch.subject) in poll.rounds.locks for watch in poll.rounds.tested.values())
    if poll.ends == NEVER and breaks_the_lock:
        poll.ends = IN_TIME
    return poll


def _follow(frames: list[FrameType], ident: int, *, is_innermost: bool) -> Poll | None:
    walk, left = Walk(ident), None
    current = Scope.of_frame(frames[0]).current
    if current.kind == expressions.ITEM or (current.kind != expressions.CALL and not is_innermost):
        return None
    for count, frame in enumerate(frames, 1):
        every = walk.resume(Scope.of_frame(frame), left)
        left = [path for path in every if not _is_an_accident(path)]
        if current in walk.rounds.unfollowed:  # it may be at work in there, or blocked
            return None
        accident = next((path for path in every if path.is_raising and path.error is ACCIDENT), None)
        if accident and _is_users(frame) and _is_expected(accident, frames[count:], ident):
            return None
        if not left:
            return Poll(walk, frames[:count], NEVER if walk.has_come_back(count) and walk.rounds.tested else ANY_TIME)
    is_timed = walk.has_come_back(1) and walk.rounds.tested and all(path.has_timed_out for path in left or ())
    return Poll(walk, frames, IN_TIME if is_timed else ANY_TIME)


def _is_users(frame: FrameType) -> bool:
    return not origins.is_installed(frame.f_code.co_filename)


def _is_expected(accident: Path, callers: list[FrameType], ident: int) -> bool:
    """A caller of the user's catches the error, which is then a way out of the loop like any other."""
    for frame in filter(_is_users, callers):
        left = Walk(ident).resume(Scope.of_frame(frame), [accident])
        if not left or not all(path.is_raising for path in left):
            return True
    return False


def _is_an_accident(path: Path) -> bool:
    """It leaves with an error that any call may raise, or with one of the system's that the code has checked for."""
    if not path.is_raising or path.error is None:
        return False
    is_checked_for = path.error.kind in (PermissionError, IsADirectoryError) and not path.error.errno
    return path.error is ACCIDENT or (is_checked_for and not path.has_timed_out)
