"""All that a step touches: what its instruction does, and what the native calls beneath it go on to do."""

from __future__ import annotations

import sys
import threading

from ...cpython.sites.actions import RETURNING, Action
from ...frames import naming, stacks
from ..core.actors import ThreadActor
from ..core.operations import DOES_ANYTHING, READS_ANYTHING, STOPS_WAITING, WHOLE, Site
from . import finalizers
from .identities import Identities
from .scope import Scope
from .touches import ANY_CALLEE, Finder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Sequence

    from ..core.operations import Touch


def _program_frame() -> FrameType:
    frame = sys._getframe(2)
    while stacks.is_ours(frame.f_code) and frame.f_back:
        frame = frame.f_back
    return frame


_MOST_KEPT = 200  # touches of one instruction


class Footprints:
    """Of one schedule."""

    def __init__(self, scope: Scope) -> None:
        self.identities = Identities()
        self.finder = Finder(scope, self.identities)
        self.has_finalizers = False  # one has run beside other threads, or may do so unseen
        # By the id of a frame: where it stands, and what the instruction there touches, without a lock and with one.
        self._open: dict[int, tuple[int, int, list[Touch], list[Touch]]] = {}
        self._callees: dict[int, object] = {}  # of those instructions
        self._targets: dict[ThreadActor, tuple[list[Touch], list[Touch]]] = {}

    def of_site(self, site: Site, *, with_guarded: bool = False) -> list[Touch]:
        """The thread is at that site now."""
        frame, finder = _program_frame(), self.finder
        finder.begin()
        if site.action is not None and site.action.kind == RETURNING:
            self._hand_over(frame, site.action)
        elif site.action is not None:
            finder.at(frame, site.action)
        self._callees[id(frame)] = finder.callee
        self._open[id(frame)] = id(frame.f_code), frame.f_lineno, finder.found, finder.guarded
        return finder.found + finder.guarded if with_guarded else finder.found[:]

    def _hand_over(self, frame: FrameType, action: Action) -> None:
        """Native code may look into a result at once, or at any time until its call ends, as `max` does with a key."""
        caller = frame.f_back
        entry = self._open.get(id(caller))
        if caller is None or entry is None or entry[:2] != (id(caller.f_code), caller.f_lineno):
            return self.finder.at(frame, action)
        callee = self._callees[id(caller)]
        if callee is not frame.f_code and callee is not ANY_CALLEE:
            self.finder.at(frame, action)
            touches = self.finder.found if len(entry[2]) < _MOST_KEPT else [READS_ANYTHING]
            entry[2].extend([touch for touch in touches if touch not in entry[2]])

    def of_step(self, me: ThreadActor, site: Site | None, subject: int) -> list[Touch]:
        """Every step reads its thread's state, which a check on that thread counts as changing."""
        touches: list[Touch] = [(id(me), WHOLE, False)]
        is_an_instruction = site is not None and site.action is not None
        verb = "" if site is None else site.verb
        if site is not None and is_an_instruction:
            self._look_at(site)
        elif subject and (verb or not self._is_a_thread(subject)):  # A join changes nothing.
            touches.append((subject, WHOLE, True))
        if verb in ("forks", "polls"):
            touches.append(DOES_ANYTHING)
        may_hold_a_lock = is_an_instruction or verb in ("", "acquires", STOPS_WAITING)
        for depth, (found, guarded) in enumerate(self._under_way(me)):
            touches += found
            if may_hold_a_lock and not (is_an_instruction and depth == 1):  # This instruction has not begun yet.
                touches += guarded
        return touches

    def _look_at(self, site: Site) -> None:
        self.of_site(site)
        self.has_finalizers |= self.finder.makes_a_finalizer or finalizers.runs_in(_program_frame())

    def _is_a_thread(self, subject: int) -> bool:
        return any(id(actor) == subject for actor in self._targets)

    def _under_way(self, me: ThreadActor) -> list[tuple[list[Touch], list[Touch]]]:
        """What the thread's target touches, and then what each instruction on its stack does, innermost first."""
        found = [self._targets.get(me, ([], []))]
        for frame in stacks.walk(sys._getframe(2)):
            entry = self._open.get(id(frame))
            if entry is not None and entry[:2] == (id(frame.f_code), frame.f_lineno):
                found.append(entry[2:])
        return found

    def of_start(self, actor: ThreadActor) -> list[Touch]:
        """No site comes before the call of a thread's target."""
        finder, thread = self.finder, actor.thread and actor.thread()
        finder.begin()
        if actor.other_touches is not None:
            self.has_finalizers |= finalizers.any_without_steps()
        if thread is None:
            finder.anything()
        else:
            state: Any = naming.attributes(thread)
            is_timer = issubclass(type(thread), threading.Timer)
            target, arguments, named = map(
                state.get, ("function", "args", "kwargs") if is_timer else ("_target", "_args", "_kwargs")
            )
            is_plain = type(arguments) in (tuple, list) and type(named) is dict
            if target is not None and is_plain:
                finder.glance([arguments, named])
                finder.calling(target, [*arguments, *named.values()])
            elif target is not None:
                finder.anything()
        self._targets[actor] = finder.found, finder.guarded
        return [(id(actor), WHOLE, False), *finder.found]

    def of_reading(self, value: object) -> Sequence[Touch]:
        self.finder.begin()
        self.finder.touch(value)
        return self.finder.found
