"""Whether a schedule has failed through the library or through the test itself, and where the library's race is.

A *control* is the same schedule with each switch moved out of the library, to just before the test's call or just after
it. The test's patches, settings and files overlap there as they did before, and each call of the library is in one
piece. So a failure is the library's only if every control passes.
"""

from __future__ import annotations

from itertools import product

from .stops import BACK_IN_THE_TEST, HERE, Orders, Step, Stop, Switch
from .writes import Write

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


def guilty_write(steps: Sequence[Step], start: int, writes: Sequence[Write], aimed: Write) -> Write | None:
    """The one that opens the window, or else the one that the thread has just checked on and has yet to make."""
    candidates = [aimed, *writes]
    opening = next((write for write in candidates if write.place == steps[start - 1].place), None)
    if opening is not None:
        return opening
    for step in [steps[start], *reversed(steps[max(start - _NEAR, 1) : start])]:
        on_the_same = [write for write in candidates if step.key and write.key == step.key]
        if on_the_same:
            return min(on_the_same, key=lambda write: write.at[::2] != step.at[::2])
    function = steps[start].place.partition("+")[0]
    return next((write for write in candidates if write.place.partition("+")[0] == function), None)
