"""Tell whether a thread is in a loop that may wait for another one. Such a thread must keep its switch points."""

from __future__ import annotations

from ...cpython import frame_memory, origins, sites
from ...frames import stacks
from .scope import Scope, has_a_while_loop

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

    from ..core.actors import ThreadActor


class Polling:
    """Of one schedule. It may be wrong: a thread that keeps the turn for too long loses it all the same."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._has_such_a_loop: dict[CodeType, bool] = {}
        self._numbers: dict[tuple[ThreadActor, CodeType], list[int]] = {}  # in its variables, at the last look

    def is_possible(self, me: ThreadActor, innermost: FrameType, *, trusts_counters: bool) -> bool:
        """If it `trusts_counters`, a loop that counts its rounds is taken to end by itself."""
        frames = [frame for frame in stacks.walk(innermost) if self._may_poll(frame)]
        if not trusts_counters:
            return bool(frames)
        return not all([self._has_counted(me, frame) for frame in frames])  # It must look at each.

    def _may_poll(self, frame: FrameType) -> bool:
        """The standard library's loops, such as that of a pool's worker, wait on locks."""
        code = frame.f_code
        if code not in self._has_such_a_loop:
            table = {} if origins.is_standard(code.co_filename) else self._scope.all_sites(code, frame.f_globals)
            self._has_such_a_loop[code] = bool(table) and (has_a_while_loop(table) or sites.can_leave_a_for_loop(code))
        return self._has_such_a_loop[code]

    def _has_counted(self, me: ThreadActor, frame: FrameType) -> bool:
        numbers = [value for value in frame_memory.variables(frame).values() if type(value) is int]
        before = self._numbers.get((me, frame.f_code), numbers)
        self._numbers[me, frame.f_code] = numbers
        return numbers != before
