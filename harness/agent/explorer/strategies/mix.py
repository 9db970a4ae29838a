"""Which strategy makes which schedule of a search."""

from __future__ import annotations

from _random import Random as Generator
from itertools import cycle

from ...wire.record import Record
from ..core.interfaces import Strategy
from ..core.operations import ATOMIC, MEMORY, SYNC
from ..core.schedule import Loops
from . import bounded, dpor, held_at_fork, late, pause
from .follow import Follow
from .narrowing import FIRST_LOOPS, Narrowing, is_a_workers_own
from .pct import Pct
from .pos import Pos
from .profile import Profile, Visits
from .random_walk import RandomWalk
from .surw import Surw

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Sequence


FOLLOW, BOUNDED, DPOR = "follow", "bounded", "dpor"
STRATEGIES: dict[str, Any] = {
    "random": RandomWalk,
    "pct": Pct,
    "pos": Pos,
    "surw": Surw,
    "pause": pause.Pause,
    "pause-at-lock": pause.Pause,
    "held-at-fork": held_at_fork.HeldAtFork,
    "late": late.Late,
    BOUNDED: bounded.Bounded,
    DPOR: dpor.Dpor,
}
# By `python -m ci.benchmarks strategies`.
_ROTATION = ("pause", "pos", "surw", BOUNDED, "pause-at-lock", "pct", "random", "pause", "surw", "pos")
_STRETCHES = (1, 1, 1, 1, 1, 8, 8, 64)  # how much longer than usual a loop may run before others go first
_PAUSES_FIRST, _PAUSES_FIRST_IF_LONG = 5, 16  # schedules; what they find needs next to no shrinking
_AIM = 4  # how much likelier a pause is at a racy site
_UNRACED, _RACED, _UPDATED = 0.3, 6.0, 60.0  # the shares of a thread's pauses at an instruction of native code
_MANY_INSTRUCTIONS = 100
_TINY, _SAMPLES_FIRST = 60, 40  # steps and schedules; after those, most turns go to exhausting a small program


class Plan(Record):
    """How one schedule is to be made."""

    strategy: str
    seed: int
    orders: Any  # from the strategy's planner, if it has one
    loops: Loops
    profiled: bool = False
    surveys: bool = False  # it notes which functions share objects
    survey_steps: int = 0  # the instructions of native code that it may look at
    ends_at: str = ""  # the exception of a child, if that is to count as the verdict

    @property
    def is_systematic(self) -> bool:
        """Whether a claim about the schedules that did not run will rest on this one."""
        return self.strategy in (BOUNDED, DPOR)

    def begin(self, profile: Profile) -> Strategy:
        if self.strategy == FOLLOW:
            return Follow(self.orders)
        strategy: Strategy = STRATEGIES[self.strategy](Generator(self.seed).random, profile, self.orders)
        return strategy

    def begin_for_processes(self, profile: Profile) -> Strategy:
        """A systematic search is one of threads, so the processes keep their plain order in it."""
        return Follow([]) if self.is_systematic else self.begin(profile)


class Mix:
    def __init__(self, seed: int, lane: int, only: str, *, sees_all_code: bool = False) -> None:
        """Searches that differ in `lane` make different schedules. Only the first lane is exhaustive."""
        self.profile, self.bounded, self.dpor = Profile(), bounded.Planner(), dpor.Planner()
        self.dpor.given_up = bool(lane) or only not in ("", DPOR) or not sees_all_code
        self._random = random = Generator(seed * 4096 + lane).random

        def pauses(known: Profile, wanted: Callable[[Visits], bool]) -> pause.Planner:
            return pause.Planner(random, known, lambda visits: self._share(visits, known) if wanted(visits) else 0)

        self._pauses = {
            "pause": pauses(self.profile, lambda visits: True),
            "pause-at-lock": pauses(self.profile, lambda visits: visits.key == SYNC),
            "held-at-fork": pauses(
                self.profile, lambda one: held_at_fork.may_be_lost_holding_a_lock(one, self.profile)
            ),
            "late": pause.Planner(random, self.profile, late.share),
        }
        names = [name for name in ([only] if only else _ROTATION) if name not in (BOUNDED, DPOR) or not lane]
        self._rotation, self._is_mix = cycle(names or ["pos"]), not only
        self._may_exhaust = not only and not lane
        self._instructions: dict[tuple[str, int], float] = {}  # the share of pauses, by thread and site

        # While it is on, `profile` describes the narrow schedules.
        self._narrowing = Narrowing()
        self._pauses_in_full = pauses(self._narrowing.in_full, self.profile.lacks)

    def aim_at_an_instruction(self, actor: str, site: int, *, is_updated: bool) -> None:
        """A survey of native code has seen this thread race there."""
        share = _UPDATED if is_updated else _RACED
        self._instructions[actor, site] = max(self._instructions.get((actor, site), 0), share)

    def _share(self, visits: Visits, known: Profile) -> float:
        """Many objects may have one name. The survey knows where threads have met at the very same one."""
        if visits.key in (MEMORY, ATOMIC):
            return self._instructions.get((visits.actor, visits.site), _UNRACED)
        share = pause.share(visits, known)
        if visits.site in self._narrowing.racy_sites:
            share = _AIM * max(share, visits.weight)
        if self._narrowing.thins:  # The threads of a stress loop are alike, so a site counts once, and a pool's less.
            return share / (len(known.actors) if visits.is_standard else known.visitors[visits.site])
        return share

    def plan(self, number: int, budget: int = 0) -> Plan:
        """The first schedule is the plain one: no thread is preempted."""
        narrowing, profiled = self._narrowing, number < 10 or number % 23 == 0
        if not number:
            return Plan(BOUNDED, 0, self.bounded.orders, FIRST_LOOPS, True, True)
        name = self._next_strategy(number, budget)
        if name == DPOR:
            return Plan(DPOR, 0, self.dpor.orders, Loops(), profiled)
        stretch, seed = _STRETCHES[int(self._random() * len(_STRETCHES))], int(self._random() * 2**32)
        if narrowing.thins and number < _SAMPLES_FIRST // 2:  # A stretch makes such a schedule several times as long.
            stretch = 1
        loops, pauses, surveys = narrowing.loops(stretch), self._pauses.get(name), False
        in_full = narrowing.turn_in_full(number, self.profile, stretch) if narrowing.is_on else None
        if in_full is not None and narrowing.is_blind:
            return Plan("pause", seed, self._pause_in_the_first_task(), in_full, True, True)
        if in_full is not None:
            loops = in_full
            name, pauses, surveys = self._strategy_in_full(), self._pauses_in_full, True
        elif narrowing.is_on:
            name = "pct" if name == BOUNDED else name
            profiled, narrowing.has_changed = profiled or narrowing.has_changed, False
        if name == BOUNDED:
            return Plan(BOUNDED, 0, self.bounded.orders, Loops(), profiled, surveys)
        return Plan(name, seed, self._orders(pauses) if name in self._pauses else None, loops, profiled, surveys)

    def _orders(self, pauses: pause.Planner | None) -> pause.PauseAt | None:
        """Which thread of a stress loop gets which task differs from schedule to schedule."""
        orders = pauses.orders() if pauses else None
        if orders and orders.actor and self._narrowing.thins and pauses is self._pauses["pause"]:
            return orders._replace(actor=pause.WHOEVER_COMES)
        return orders

    def _pause_in_the_first_task(self) -> pause.PauseAt:
        """Another worker then takes the next one."""
        first = next(filter(is_a_workers_own, self._narrowing.in_full.all()))
        return pause.PauseAt(pause.WHOEVER_COMES, first.site, first.key, 1)

    def _strategy_in_full(self) -> str:
        """For a long program's schedule that has all switch points."""
        name = "pause" if self._random() < 0.7 else "random"
        lacks_a_bound = self._may_exhaust and self.bounded.bound is None and not self.bounded.given_up
        return BOUNDED if lacks_a_bound and not self._narrowing.thins and self._random() < 0.5 else name

    def _specialist(self, number: int) -> str:
        """A strategy that the mix prefers for this program, or at this point, if there is one."""
        profile = self.profile
        if profile.forkers and number % (2 if number < 100 else 5) == 1:
            return "held-at-fork"
        if len(self._instructions) > _MANY_INSTRUCTIONS and number % 2 == 0:  # Chance would seldom hit the right one.
            return "pause"
        if profile.choices and number % (3 if profile.visits else 2) == 1:
            return "late"
        return "pause" if number <= (_PAUSES_FIRST_IF_LONG if self._narrowing.thins else _PAUSES_FIRST) else ""

    def _next_strategy(self, number: int, budget: int) -> str:
        specialist = self._specialist(number) if self._is_mix else ""
        if specialist:
            return specialist
        if self.exhausted:
            name = next(self._rotation)
            return "random" if name in (BOUNDED, DPOR) else name
        if self._is_turn_of_dpor(number, budget):
            return DPOR
        name = next(self._rotation)
        if self._may_exhaust and number > _SAMPLES_FIRST and number % 3 and self._is_tiny():
            return BOUNDED
        return "pct" if name == DPOR or (name == BOUNDED and self.bounded.given_up) else name

    def _is_tiny(self) -> bool:
        return self._narrowing.in_full.steps <= _TINY and self.dpor.given_up and not self.bounded.given_up

    def _is_turn_of_dpor(self, number: int, budget: int) -> bool:
        """Samples find a bug sooner, so it gets most turns only after them, and only if it may come to an end."""
        if self.dpor.given_up or self._narrowing.is_on or self.profile.choices:
            return False
        if not self._is_mix:
            return True
        if self.dpor.schedules_left() > 2 * (budget - number):
            return number % 30 == 0
        return number % 3 == 0 if number < min(_SAMPLES_FIRST, budget // 2) else number % 4 != 0

    @property
    def exhausted(self) -> bool:
        return self.bounded.exhausted or self.dpor.exhausted

    def learn_the_choices(self, plan: Plan, findings: Any) -> None:
        """With no `findings`, the schedule had parts that were not under control."""
        if plan.strategy == BOUNDED:
            self.bounded.learn(findings)
        elif plan.strategy == DPOR:
            self.dpor.learn(findings)

    def learn(
        self, plan: Plan, sample: Sequence[Visits], sharing: Any = (), *, went_away: bool, thinned: bool = False
    ) -> bool:
        """Return whether the profile has changed."""
        narrowing = self._narrowing
        narrowing.thins |= thinned
        if not narrowing.in_full.actors:
            narrowing.learn_the_first(sample, went_away=went_away)
        elif narrowing.misleads(plan.loops, went_away=went_away):
            narrowing.is_on = False
            return self.profile.learn(narrowing.in_full.all())
        if plan.surveys:
            narrowing.learn_sharing(sharing, sample)
        if narrowing.is_on and plan.surveys:
            if self.profile.actors or narrowing.is_blind:
                return False
            sample = [visits for visits in sample if narrowing.has(visits.function)]  # until a narrow one has run
        return self.profile.learn(sample)
