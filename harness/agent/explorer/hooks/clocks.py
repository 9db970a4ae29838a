"""Put virtual time behind `time.sleep` and the clocks of `time` and `datetime`."""

from __future__ import annotations

import time
from _thread import get_ident
from sys import _getframe

from ...frames import stacks
from ...hooks import patching
from ..core import gaps
from ..core.clock import clock, real_sleep
from ..core.scheduler import controlled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

__tracebackhide__ = True

# These only work out how long to wait, which the scheduler then sees. The last two time a test.
_FOR_TIMEOUTS = (
    "threading", "queue", "concurrent.futures._base", "asyncio.base_events", "asyncio.timeouts", "_pytest.timing",
    "_pytest.runner",
)  # fmt: skip

_origins: dict[str, int] = {}
_system_origins: dict[int, int] = {}
_read_really = time.clock_gettime_ns


def _nanoseconds() -> int:
    me = controlled.get(get_ident())
    if me is not None and not me.quiet and gaps.CLOCK not in me.scheduler.gaps and _reader() not in _FOR_TIMEOUTS:
        clock.is_read_by_the_program = True
        if not me.scheduler.control.is_alone:
            me.scheduler.gaps.add(gaps.CLOCK)
    return clock.read(me and me.scheduler.handover.observer is None and (me, me.scheduler.handover.switches))


def _reader() -> object:
    """The name of the module that asks for the time."""
    frame = _getframe(2)
    while stacks.is_ours(frame.f_code) and frame.f_back:
        frame = frame.f_back
    if frame.f_globals.get("__name__") == "asyncio.base_events" and frame.f_back:  # it asks on behalf of its caller
        frame = frame.f_back
    return frame.f_globals.get("__name__")


def peek() -> float:
    """What `time.monotonic` stands at, without the tick of a reading."""
    return (_origins["monotonic"] + clock.now * 1000) / 1e9


def _sleep(seconds: Any) -> None:
    me = controlled.get(get_ident())
    if me is not None and not me.busy and isinstance(seconds, (int, float)) and 0 <= seconds < 1e9:
        seconds = me.scheduler.sleep(me, seconds)
        if not seconds:
            return
    try:
        real_sleep(seconds)
    except BaseException as error:
        stacks.leave_traceback(error)
        raise


def _readers(name: str) -> dict[str, Callable[[], Any]]:
    origin = _origins.setdefault(name, getattr(time, f"{name}_ns")() - _nanoseconds())
    return {name: lambda: (origin + _nanoseconds()) / 1e9, f"{name}_ns": lambda: origin + _nanoseconds()}


def read(number: int) -> int:
    """One of the system's clocks, in nanoseconds."""
    return _system_origins[number] + _nanoseconds() if number in _system_origins else _read_really(number)


def _system_clocks() -> dict[str, Callable[[int], Any]]:
    names = ("CLOCK_REALTIME", "CLOCK_MONOTONIC", "CLOCK_MONOTONIC_RAW", "CLOCK_BOOTTIME")
    numbers = [getattr(time, name) for name in names if hasattr(time, name)]
    for number in numbers:
        _system_origins.setdefault(number, _read_really(number) - _nanoseconds())
    return {"clock_gettime_ns": read, "clock_gettime": lambda number: read(number) / 1e9}


def _calendar(seconds: Callable[[], float]) -> dict[str, Callable[..., Any]]:
    """The functions that take the present if they are given no time."""
    localtime, strftime, asctime = time.localtime, time.strftime, time.asctime

    def of_seconds(convert: Callable[[float], Any]) -> Callable[..., Any]:
        return lambda when=None: convert(seconds() if when is None else when)

    return {
        **{name: of_seconds(getattr(time, name)) for name in ("localtime", "gmtime", "ctime")},
        "strftime": lambda form, *when: strftime(form, *(when or [localtime(seconds())])),
        "asctime": lambda *when: asctime(*(when or [localtime(seconds())])),
    }


def _replace_datetime(seconds: Callable[[], float]) -> None:
    import _datetime  # type: ignore[import-not-found,unused-ignore]

    def now(cls: Any, tz: Any = None) -> Any:
        return cls.fromtimestamp(seconds(), tz)

    def utcnow(cls: Any) -> Any:
        return cls.fromtimestamp(seconds(), _datetime.timezone.utc).replace(tzinfo=None)

    patching.replace(_datetime.datetime, "now", classmethod(now))
    patching.replace(_datetime.datetime, "utcnow", classmethod(utcnow))


def state() -> object:
    """What another program needs to read the same time."""
    return _origins, _system_origins, clock.now, clock.began


def carry_on(inherited: Any) -> None:
    """Before `install`."""
    clock.hold()
    origins, system_origins, clock.now, clock.began = inherited
    _origins.update(origins)
    _system_origins.update(system_origins)


def install() -> None:
    functions: dict[str, Any] = {"sleep": _sleep}
    for name in ("time", "monotonic", "perf_counter"):
        functions.update(_readers(name))
    functions.update(_system_clocks(), **_calendar(functions["time"]))
    patching.replace_everywhere(time, functions)
    _replace_datetime(functions["time"])
