"""Virtual time, behind the clocks of `time` and `datetime`."""

from __future__ import annotations

import sys
import time
from _thread import get_ident

from ...frames import stacks
from ...hooks import patching
from .actors import controlled

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

__tracebackhide__ = True

real, real_sleep, _processor_time = time.monotonic, time.sleep, time.process_time
_TICK = 10  # microseconds for each reading, so that a loop on the clock ends
_NATIVE_WAIT = 0.0009


class Clock:
    """It runs with real time, except while a scheduler holds it."""

    def __init__(self) -> None:
        self.now = 0  # microseconds
        self.on_skip: Callable[[int], None] = lambda microseconds: None
        self._held = False
        self._real = real()  # when `now` was last right
        self._lone_reading: tuple[object, float, float] | None = None

    def catch_up(self) -> None:
        """Add the real time since the last `mark`."""
        moment = real()
        self.now, self._real = self.now + int((moment - self._real) * 1e6), moment

    def skip_to(self, moment: int) -> None:
        if moment > self.now:
            self.on_skip(moment - self.now)
            self.now, self._lone_reading = moment, None

    def mark(self) -> None:
        self._real = real()

    def hold(self) -> None:
        if not self._held:
            self.catch_up()
        self._held, self._lone_reading = True, None

    def let_run(self) -> None:
        if self._held:
            self.mark()
        self._held = False

    def read(self) -> int:
        if not self._held:
            return self.now + int((real() - self._real) * 1e6)
        me = controlled.get(get_ident())
        if me is not None and me.scheduler.observer is None:
            self._add_unseen_wait((me, me.scheduler.switches))
        self.now += _TICK
        return self.now

    def _add_unseen_wait(self, turn: object) -> None:
        """With no parked thread to notice it, a wait in native code shows only as time that used no processor."""
        last, self._lone_reading = self._lone_reading, (turn, real(), _processor_time())
        if last is not None and last[0] == turn:
            waited = (self._lone_reading[1] - last[1]) - (self._lone_reading[2] - last[2])
            self.now += int(waited * 1e6) if waited > _NATIVE_WAIT else 0


clock = Clock()


class Replacement:
    """Stands in for a built-in function. A Python function would bind as a class attribute, and pickle differently."""

    def __init__(self, original: Any, function: Callable[..., Any]) -> None:
        self.__wrapped__, self._function = original, function
        self.__name__ = self.__qualname__ = original.__name__
        self.__module__, self.__doc__ = original.__module__, original.__doc__

    def __call__(self, *args: Any) -> Any:
        return self._function(*args)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce__(self) -> str:
        return str(self.__name__)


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
    origin = getattr(time, f"{name}_ns")() - clock.read() * 1000
    return {name: lambda: (origin + clock.read() * 1000) / 1e9, f"{name}_ns": lambda: origin + clock.read() * 1000}


def _system_clocks() -> dict[str, Callable[[int], Any]]:
    real_reader = time.clock_gettime_ns
    names = ("CLOCK_REALTIME", "CLOCK_MONOTONIC", "CLOCK_MONOTONIC_RAW", "CLOCK_BOOTTIME")
    numbers = [getattr(time, name) for name in names if hasattr(time, name)]
    origins = {number: real_reader(number) - clock.read() * 1000 for number in numbers}

    def read(number: int) -> int:
        return origins[number] + clock.read() * 1000 if number in origins else real_reader(number)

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


def install() -> None:
    functions: dict[str, Any] = {"sleep": _sleep}
    for name in ("time", "monotonic", "perf_counter"):
        functions.update(_readers(name))
    functions.update(_system_clocks(), **_calendar(functions["time"]))
    replacements = {id(getattr(time, name)): Replacement(getattr(time, name), new) for name, new in functions.items()}
    for name, module in list(sys.modules.items()):
        if not name.startswith("_harness_"):
            space = getattr(module, "__dict__", {})
            for key in [key for key, value in space.items() if id(value) in replacements]:
                space[key] = replacements[id(space[key])]
    _replace_datetime(functions["time"])
