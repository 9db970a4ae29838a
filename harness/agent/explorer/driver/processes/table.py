"""Which process has the turn, worked out from the events so far.

Each process keeps a table of its own, and feeds it the same events in the same order. So nothing in here may depend on
real time, or on the process that it is in. The roster, the timers, the chooser and the strategies are those of threads.
"""

from __future__ import annotations

from ....wire.record import Record
from ...core.actors import MAIN, ThreadActor
from ...core.choosing import Chooser
from ...core.clock import Clock
from ...core.fairness import END_A_LONG_RUN, LET_ONE_GO_FIRST, Pace
from ...core.interfaces import Outside, Strategy
from ...core.operations import FOR_LAP, SYNC, Site, conflict
from ...core.roster import Control, Roster
from ...core.schedule import AWAY, ENDED, LOOPED, PAUSED, PROCESS, SPINNING, WAITS
from ...core.timers import Timers
from ...strategies.follow import Follow
from .events import Begins, Changes, Ends, GivesWay, LetsGo, Stalls, Steps, Waits

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ...core.operations import Touch
    from .events import Event

ROOT = PROCESS + MAIN
_MOST_STEPS, _MOST_IDLE_TICKS = 50_000, 20_000
_COST_OF_A_STEP = 50  # in visits to a site, by which a loop takes virtual time


class ProcessActor(ThreadActor):
    def __init__(self, name: str, pid: int, stretch: int) -> None:
        super().__init__(name, Pace(stretch))
        self.pid = pid
        self.announced: tuple[Touch, ...] = ()  # by its last step
        self.waits: Waits | None = None  # its last wait
        self.looked_at = 0  # the table's `changes` when that began
        self.anchor = "", 0  # the verb of its last step, and its visits to that


class Change(Record):
    """Of the process that has the turn. Either may be None."""

    before: ProcessActor | None
    ending: str
    after: ProcessActor | None


class _SharedClock(Clock):
    """Only events and skips move it."""

    skipped = 0

    def catch_up(self) -> None:
        pass

    def skip_to(self, moment: int) -> None:
        self.skipped += max(moment - self.now, 0)
        self.now = max(moment, self.now)


class Table(Outside):
    def __init__(self, strategy: Strategy, stretch: int, root_pid: int, outside: Outside) -> None:
        self.is_patient, self.most_idle_ticks = outside.is_patient, min(outside.most_idle_ticks, _MOST_IDLE_TICKS)
        self.strategy, self._stretch = strategy, stretch
        strategy.forked(PROCESS)
        self.clock, self.control = _SharedClock(), Control()
        self.control.is_alone = False
        self.timers = Timers(self.clock, {})
        self.roster = Roster(self.timers)
        self._chooser = Chooser(strategy, self, self.control, self.roster, self.timers, self._give_up)
        self._sites: dict[int, Site] = {}
        self.actors: dict[str, ProcessActor] = {}  # all there have been
        self.running: ProcessActor | None = self._add(ROOT, root_pid)
        self.dying: list[int] = []  # pids, which whoever has the turn must outwait
        self.events = self.changes = self.switches = 0
        self.unspent_skip = 0  # the microseconds that were skipped on the way to this turn
        self.verdict = ""  # on a schedule that has no end in sight

    @property
    def live(self) -> list[ProcessActor]:
        return self.roster.live  # type: ignore[return-value]

    def waiting(self) -> list[ProcessActor]:
        return [one for one in self.live if one not in self.roster.ready and one not in self.roster.away]

    def expects_news(self, microseconds: int = 0) -> bool:
        return bool(self.roster.away) or any(one.waits and one.waits.hears_outside for one in self.waiting())

    def is_deadlocked(self) -> bool:
        return self.running is None and bool(self.live) and not self.timers.waiting and not self.expects_news()

    def _give_up(self, verdict: str) -> None:
        self.verdict, self.control.has_let_go = verdict, True

    def _add(self, name: str, pid: int) -> ProcessActor:
        actor = self.actors[name] = ProcessActor(name, pid, self._stretch)
        self.roster.add(actor)
        return actor

    def apply(self, event: Event) -> Change | None:
        self.events += 1
        self.clock.now, skipped = max(self.clock.now, event.now), self.clock.skipped
        if isinstance(event, LetsGo):
            self.control.has_let_go = True
        if self.control.has_let_go:
            return None
        actor = self._add(event.actor, event.pid) if isinstance(event, Begins) else self.actors[event.actor]
        if isinstance(event, Changes):
            self._release(event.touches)
        had_the_turn = actor is self.running and not isinstance(event, Changes)
        ending = "" if isinstance(event, (Begins, Changes)) else self._note(actor, event)
        change = self._after_a_turn(actor, ending) if had_the_turn else self._resume()
        if change is not None:
            self.running, self.unspent_skip = change.after, self.clock.skipped - skipped
            self.switches += 1
        return change

    def _note(self, actor: ProcessActor, event: Event) -> str:
        """Return how its turn ends, if it has the turn and cannot keep it."""
        if isinstance(event, Stalls):
            self.roster.send_away(actor)
            return AWAY
        done, actor.announced = actor.announced, ()
        if done:
            self._release(done)
        if actor is not self.running:
            self._wake([actor])
        if isinstance(event, Ends):
            self.changes += 1
            self._wake(self.waiting())
            self.roster.remove(actor)
            actor.ended = True
            if event.is_dying:
                self.dying.append(actor.pid)
            return ENDED
        if isinstance(event, Waits):
            self._block(actor, event)
            return WAITS
        if isinstance(event, Steps):
            self._count(actor, event)
        return LOOPED if isinstance(event, GivesWay) else ""

    def _release(self, done: tuple[Touch, ...]) -> None:
        self.changes += 1
        woken = [one for one in self.waiting() if one.waits and conflict(done, one.waits.touches)]
        if woken:
            self._wake(woken)

    def _wake(self, actors: list[ProcessActor]) -> None:
        self.roster.news.extend(actors)
        self.roster.catch_up()

    def _block(self, actor: ProcessActor, event: Waits) -> None:
        self.roster.block(actor, None)
        actor.waits, actor.looked_at = event, self.changes
        if event.deadline is not None:
            self.timers.add(actor, event.duration / 1e6, event.is_a_sleep)
            actor.wait.deadline = event.deadline
            self.strategy.renew(actor)

    def _count(self, actor: ProcessActor, event: Steps) -> None:
        if event.site not in self._sites:
            self._sites[event.site] = Site(event.site, SYNC, event.verb, FOR_LAP, event.file, 0)
        actor.site, actor.announced = self._sites[event.site], event.touches
        actor.subject = event.touches[0][0] if event.touches else 0
        actor.steps += 1
        if isinstance(self.strategy, Follow):
            actor.anchor = event.verb, self.strategy.visit(actor, event.verb)

    def _after_a_turn(self, actor: ProcessActor, ending: str) -> Change | None:
        if ending in (AWAY, WAITS, ENDED):
            return Change(actor, ending, self._choose_another() if self.live else None)
        actor.pace.count_skipped(_COST_OF_A_STEP)
        duty = END_A_LONG_RUN if ending == LOOPED else actor.pace.count(actor.site, self.roster.ready)
        if not duty:
            chosen = self._chooser.choose(actor)
            return None if chosen is actor else Change(actor, PAUSED, chosen)  # type: ignore[arg-type]
        self.strategy.demote(actor)
        if duty == LET_ONE_GO_FIRST:
            others = [one for one in self.roster.ready if one is not actor]
            return Change(actor, LOOPED, self._chooser.choose_among(others))  # type: ignore[arg-type]
        actor.pace.begin_a_run()
        actor.pace.note_loop(actor.site, self.clock.now)
        actor.pace.is_held_back = True
        if actor.steps > _MOST_STEPS:
            self._give_up(SPINNING)
        return Change(actor, LOOPED, self._choose_another())

    def _resume(self) -> Change | None:
        chosen = self._choose_another() if self.running is None and self.live else None
        return None if chosen is None else Change(None, "", chosen)

    def _choose_another(self) -> ProcessActor | None:
        """Native code may have ended a wait unseen. So before time passes, the waiting processes look once more."""
        if all(one.pace.is_held_back for one in self.roster.ready):
            self._wake([one for one in self.waiting() if one.waits and one.waits.touches and self._is_behind(one)])
        return self._chooser.choose(None)  # type: ignore[return-value]

    def _is_behind(self, actor: ProcessActor) -> bool:
        return actor.looked_at < self.changes
