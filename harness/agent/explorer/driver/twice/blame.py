"""Whether a schedule has failed through the library or through the test itself, and where the library's race is.

A *control* is the same schedule with each switch moved out of the library, to just before the test's call or just after
it. The test's patches, settings and files overlap there as they did before, and each call of the library is in one
piece. So a failure is the library's only if every control passes.
"""

from __future__ import annotations

from itertools import product

from ...core.operations import SYNC
from .messages import Suspect
from .stops import BACK_IN_THE_TEST, HERE, Orders, Step, Stop, Switch
from .writes import Surveyed, Write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable, Sequence

    Fails = Callable[[Orders], bool]

_MOST_SWITCHES = 4  # The controls of more would be too many.
_NEAR = 8  # steps


def is_the_librarys(switches: Sequence[Switch], fails: Fails) -> bool:
    if len(switches) > _MOST_SWITCHES or not any(switch.is_in_the_library for switch in switches):
        return False
    if not all(switch.steps[0].is_own for switch in switches):
        return False
    controls = (Orders(list(stops), sleeps_through=True) for stops in product(*map(_outside_the_library, switches)))
    return not any(map(fails, controls))


def _outside_the_library(switch: Switch) -> list[Stop]:
    call = switch.steps[0]
    before = Stop(switch.actor, call.place, call.visit, HERE)
    if switch.is_a_pause and len(switch.steps) == 1:
        return [before]
    return [before, before._replace(when=BACK_IN_THE_TEST)]


def start_of_the_window(switch: Switch, later: Sequence[Stop], fails: Fails) -> int:
    """The earliest of its steps at which a pause does the harm. The control has shown that the first does none."""
    harmless, harmful, stride = 0, len(switch.steps) - 1, 1
    while harmful > harmless + 1:
        at = max(harmful - stride, (harmless + harmful + 1) // 2)
        step = switch.steps[at]
        if fails(Orders([Stop(switch.actor, step.place, step.visit), *later], sleeps_through=True)):
            harmful, stride = at, stride * 4
        else:
            harmless = at
    return harmful


def racy_place(steps: Sequence[Step], start: int, surveyed: Surveyed, aimed: Write, *, hangs: bool) -> Suspect | None:
    """None if the window is about the test's own data or settings, or about something that the survey cannot see."""
    functions = {step.function for step in steps[start - 1 : start + 1]}
    writes = [aimed, *surveyed.writes]
    write = _guilty_write(steps, start, [write for write in writes if write.key != SYNC])
    if not functions.isdisjoint(surveyed.changing_own) and (write is None or write.place != steps[start - 1].place):
        return None
    nearest = next((one for one in writes if one.function in functions), None)
    if hangs:
        return Suspect((nearest or write or aimed).at)
    if steps[start - 1].place in {one.place for one in writes if one.key == SYNC}:
        return None  # The other run has found a lock taken, and the library has chosen not to wait.
    if write is not None:
        return None if write.key in surveyed.own_keys else Suspect(write.at, write.thing)
    if nearest is None or nearest.key == SYNC or surveyed.own:
        return None
    return None if any(step.key == SYNC for step in steps[: start + 1]) else Suspect(nearest.at)


def _guilty_write(steps: Sequence[Step], start: int, writes: Sequence[Write]) -> Write | None:
    """The one that opens the window, or else one to something that the thread has just checked or is about to use."""
    opening = next((write for write in writes if write.place == steps[start - 1].place), None)
    if opening is not None:
        return opening
    for step in [steps[start], *reversed(steps[max(start - _NEAR, 1) : start])]:
        on_the_same = [write for write in writes if step.key and write.key == step.key]
        if on_the_same:
            return min(on_the_same, key=lambda write: write.function != step.function)
    return None
