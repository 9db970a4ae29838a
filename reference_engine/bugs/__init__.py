"""The switches, and the one place where their pre-fix parts are swapped in."""

from __future__ import annotations

from ..engine import Parts
from . import fork_from_worker, fork_hang, hook_leakage, repeated_train, shared_stream

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping

# Each value subclasses the part that it replaces. The first line of its docstring says what it brings back.
SWITCHES: Mapping[str, type] = {
    "fork_loses_workers": fork_hang.ForkLosesWorkers,
    "fork_while_busy": fork_hang.ForkWhileBusy,
    "atfork_waits_on_self": fork_from_worker.AtforkWaitsOnSelf,
    "finish_stops_workers": repeated_train.FinishStopsWorkers,
    "workers_outlive_trainer": repeated_train.WorkersOutliveTrainer,
    "global_hooks": hook_leakage.GlobalHooks,
    "hooks_not_propagated": hook_leakage.HooksNotPropagated,
    "shared_stream": shared_stream.SharedStream,
    "shared_scratchpad": shared_stream.SharedScratchpad,
}


def parts_with(switches: Iterable[str]) -> Parts:
    """Return the engine's parts with these bugs in them. Bugs in the same part combine by inheritance."""
    names = list(switches)
    for name in names:
        if name not in SWITCHES:
            raise ValueError(f"unknown switch {name!r}; did you mean {_nearest(name)!r}?")
    parts = Parts()
    for role, fixed in vars(Parts).items():
        if isinstance(fixed, type):
            bugs = tuple(bug for name, bug in SWITCHES.items() if name in names and issubclass(bug, fixed))
            if bugs:
                setattr(parts, role, type(fixed.__name__, bugs, {}))
    return parts


def _nearest(name: str) -> str:
    import difflib  # Slow to import, and only a mistake needs it.

    return difflib.get_close_matches(name, list(SWITCHES), n=1, cutoff=0)[0]
