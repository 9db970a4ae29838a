"""Choose the timing of an event loop's turns: how late each is, and which ready descriptors it does not see yet.

The order of the ready callbacks is asyncio's promise, and is left alone. The chosen values are places in the two menus
below, and not amounts, so that a schedule keeps its meaning when the shrinker takes an earlier delay out of it.
"""

from __future__ import annotations

from ..core import gaps
from ..core.actors import Inputs
from ..core.clock import TICK, clock
from ..core.operations import CHOICE, LATE, NEAR_A_TIMER, OUTRUNS, SEES_INPUT, TURNS, WAKES, WITHHOLDS, Site
from ..core.rules import USUAL_MAX_DELAY, rules
from ..core.scheduler import ScheduledThread
from . import callbacks, clocks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

__tracebackhide__ = True

# Lateness. 1, 3 and 5 reach the next three timers, and 2, 4 and 6 stop just short of them.
_TIMERS, _ON_THE_DOT = 3, 7
# These are microseconds, for code that reads the clock itself. The last is all that a higher limit than usual allows.
_AMOUNTS = {8: 2_000, 9: 20_000, 10: 100_000, 11: 400_000, 12: 10**18}
# A descriptor: for how many turns it is withheld. With the last, the loop is also late for its next timer.
_WITHHELD_FOR = (0, 1, 2, 4, 8, 8)

_RESOLUTION = 1000  # of a wait in epoll; timers that are closer than this mostly fire together
_SHORT_OF = 400  # which leaves time for a few turns
_NEVER = 1e9  # seconds

_sites: dict[object, Site] = {}


def _site(verb: str, place: object) -> Site:
    key = verb, place
    return _sites.get(key) or _sites.setdefault(key, Site(hash(key), CHOICE, verb, 0, "", 0))


def _usual_lateness(timeout: float) -> int:
    """The kernel rounds a wait up."""
    return -round(timeout * 1e6) % _RESOLUTION + TICK


class Timing(Inputs):
    """Of all the loops that one thread runs in one schedule."""

    is_a_loops = True

    def __init__(self, me: ScheduledThread) -> None:
        self._me, self._scheduler = me, me.scheduler
        self._time, self._input = (me.scheduler.new_chooser(f"{me.name}.{what}") for what in ("time", "input"))
        self._withheld: dict[int, int] = {}  # by descriptor: for how many more turns
        self._loop: Any = None
        self._select: Any = None
        self._time_matters = False
        self.readings = clock.readings  # at the end of the last turn

    def are_ready(self) -> bool:
        return bool(self._poll())

    def descriptors(self) -> list[int]:
        own = self._own_descriptor()
        return [number for number in self._loop._selector._fd_to_key if number != own]

    def _own_descriptor(self) -> int:
        """Threads wake the loop through it. When they do is a matter of their own schedule."""
        return int(self._loop._ssock.fileno())

    def _poll(self) -> Any:
        me = self._me
        me.quiet += 1
        try:
            return self._select(self._loop._selector, 0)
        finally:
            me.quiet = max(me.quiet - 1, 0)

    def turn(self, loop: Any, select: Callable[..., Any], timeout: float | None) -> Any:
        """In place of the selector's `select`."""
        me, scheduler = self._me, self._scheduler
        self._time_matters |= bool(loop._scheduled) or clock.readings > self.readings + 1  # The loop itself takes one.
        self._loop, self._select = loop, select
        try:
            scheduler.sync(me, "polls")
            early_ends = me.wait.early_ends
            has_timed_out, events = (False, None) if timeout == 0 else self._wait(timeout)
            if events is not None:
                return events
            me.timed_out = False
            if me.quiet or scheduler.control.has_let_go:
                return self._poll()
            if me.wait.early_ends > early_ends:
                scheduler.host.on_timing(me, loop, OUTRUNS)
            if self._time_matters:
                self._choose_lateness(_usual_lateness(timeout) if has_timed_out and timeout else 0)
            return self._choose_input(self._poll())
        finally:
            self._loop, self.readings = None, clock.readings

    def _wait(self, timeout: float | None) -> tuple[bool, list[Any] | None]:
        """Return whether the time ran out. If the wait had to end in the real selector, also return its events."""
        is_timed = timeout is not None and (timeout <= 0 or self._has_a_timer())
        until, has_timed_out = clock.now + round((timeout or 0) * 1e6), False
        while not has_timed_out and not self._poll():
            has_timed_out = not self._scheduler.block(self._me, self, (until - clock.now) / 1e6 if is_timed else None)
            if self._scheduler.control.has_let_go or (has_timed_out and not is_timed):
                left = max(until - clock.now, 0) / 1e6 if is_timed else timeout
                return has_timed_out, self._select(self._loop._selector, left)
        return has_timed_out, None

    def _has_a_timer(self) -> bool:
        first = next(callbacks.timers_of(self._loop), None)
        return first is None or first._when < clocks.peek() + _NEVER

    def _menu(self, usual: int) -> tuple[dict[int, int], list[Any]]:
        """The delays by their value, and the timers that are due or within reach."""
        now, allowance = clocks.peek(), self._scheduler.timers.allowance
        menu, timers, last, value = {0: usual}, [], usual, -1
        for timer in callbacks.timers_of(self._loop):
            gap = round(min(timer._when - now, _NEVER) * 1e6) - TICK // 2  # the loop's next reading adds a tick
            if gap - usual > allowance or (gap - last > _RESOLUTION and value + 1 == 2 * _TIMERS):
                break
            if gap > usual and (value < 0 or gap - last > _RESOLUTION):
                value += 2
                if gap - _SHORT_OF > last:
                    menu[value + 1] = gap - _SHORT_OF
            if gap > usual:
                menu[value] = last = gap
            elif gap > 0:
                menu[_ON_THE_DOT] = 0
            timers.append(timer)
        for value, amount in _AMOUNTS.items():
            if usual + min(amount, allowance) not in menu.values():
                menu[value] = usual + min(amount, allowance)
        return menu, timers

    def _choose_lateness(self, usual: int) -> None:
        """Even a punctual loop wakes a `usual` moment after its timer."""
        menu, timers = self._menu(usual)
        if rules.max_delay < USUAL_MAX_DELAY:
            self._scheduler.gaps.add(gaps.DELAY)
        verb = TURNS if 1 not in menu else WAKES if usual else NEAR_A_TIMER
        handles = [*self._loop._ready, *timers[:2]] if len(self._loop._ready) < 3 else [self._loop._ready[0]]
        site = _site(verb, tuple(map(callbacks.place_of, handles)))
        delay = menu[self._scheduler.pick(self._me, self._time, site, sorted(menu))]
        clock.skip_to(clock.now + min(delay, usual))
        if delay != usual:
            self._be_late(delay - usual)

    def _be_late(self, microseconds: int) -> None:
        self._scheduler.run_late(self._me, max(microseconds, 0))
        self._scheduler.host.on_timing(self._me, self._loop, LATE, microseconds)
        self._scheduler.sync(self._me, "is late")  # a thread's sleep may have ended meanwhile

    def _choose_input(self, events: list[Any]) -> list[Any]:
        before, self._withheld, seen = self._withheld, {}, []
        for key, mask in events:
            turns = before[key.fd] if key.fd in before else self._withhold(key, mask)
            if turns:
                self._withheld[key.fd] = turns - 1
            else:
                seen.append((key, mask))
        return seen

    def _withhold(self, key: Any, mask: int) -> int:
        if key.fd == self._own_descriptor():
            return 0
        next_timer, last = self._menu(0)[0].get(1), len(_WITHHELD_FOR) - 1
        handlers = [callbacks.name_of(handle._callback) for handle in key.data if handle is not None]
        site = _site(SEES_INPUT, (mask, *handlers))
        options = [0, last, *range(1, last)] if next_timer else list(range(last))
        value = self._scheduler.pick(self._me, self._input, site, options)
        if value:
            self._scheduler.host.on_timing(self._me, self._loop, WITHHOLDS)
        if value == last and next_timer:
            self._be_late(next_timer)
        return _WITHHELD_FOR[value]
