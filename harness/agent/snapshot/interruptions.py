"""Find the code that a waiting thread itself keeps from running: beneath a handler, or in another greenlet."""

from __future__ import annotations

import sys

from ..frames import stacks
from ..hooks import threads
from ..originals import Real
from ..wire.snapshot import InterruptionFacts
from ..wire.wait_kinds import SIGNALS
from . import reach, waits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

    from ..frames.census import Census


def of_wait(wait: waits.BlockingCall, ident: int, handlers: list[CodeType], census: Census) -> InterruptionFacts | None:
    methods = SIGNALS.get(wait.kind, ("release",))
    for index, frame in enumerate(wait.callers[:-1]):
        kind = _handler_kind(frame, handlers)
        beneath = [one for one in wait.callers[index + 1 :] if not stacks.is_ours(one.f_code)] if kind else []
        if beneath:
            signal = reach.ahead_of(waits.below_the_runner(beneath)).sure_call(methods, wait.subject)
            return InterruptionFacts(
                kind=kind, by=frame.f_code.co_name, stack=stacks.sites(beneath), needed=bool(signal)
            )
    for frames in _other_greenlets(census) if ident == Real.get_ident() and wait.kind in SIGNALS else ():
        if reach.Reach.of_job(threads.Job(), waits.below_the_runner(frames)).may_call(methods, wait.subject):
            return InterruptionFacts(kind="greenlet", by="", stack=stacks.sites(frames), needed=True)
    return None


def _handler_kind(frame: FrameType, handlers: list[CodeType]) -> str:
    code = frame.f_code
    if code.co_name == "__del__" or (code.co_name == "__call__" and frame.f_globals.get("__name__") == "weakref"):
        return "finaliser"
    return "signal_handler" if any(one is code for one in handlers) else ""


def _other_greenlets(census: Census) -> list[list[FrameType]]:
    """The stacks of this thread's suspended greenlets. No other thread can resume them."""
    module = sys.modules.get("greenlet")
    if module is None or not hasattr(module, "getcurrent"):
        return []
    kind = module.greenlet

    def lineage(one: object) -> list[object]:
        return [] if one is None else [one, *lineage(kind.parent.__get__(one))]

    own = lineage(module.getcurrent())
    others = [one for one in census.instances(kind) if lineage(one)[-1] is own[-1]]
    tops = [kind.gr_frame.__get__(one) for one in {id(one): one for one in [*reversed(own), *others]}.values()]
    return [stacks.walk(top) for top in tops if top is not None][:8]
