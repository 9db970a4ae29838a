"""Look at the steps of a replay: where each turn ends, and what it has touched, for the story."""

from __future__ import annotations

from ...frames import stacks
from ..core.actors import ThreadActor
from ..core.interfaces import Inspector
from ..core.operations import WRITES, Deed, Site
from ..core.schedule import PAUSED
from ..points.footprints import Footprints
from ..points.scope import Scope
from ..points.sharing import is_looked_at
from ..points.touches import is_on_an_object
from ..strategies.follow import Follow

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..core.operations import Touch
    from .log import Touched

_MOST_TOUCHES = 3000  # that are kept at each end of a turn
_LAST_TOUCHES = 30  # of a turn, which are kept even if they repeat earlier ones
_IN_A_TURN, _BEFORE_A_SWITCH = 50, 300  # visits to a site and steps, of which each is looked at


class Accesses(Inspector):
    sees_objects = True

    def __init__(self, scope: Scope, follow: Follow, turns: int) -> None:
        self._footprints, self._follow = Footprints(scope), follow
        self.turns_left = turns  # that are still looked at
        self._visits: dict[Site, int] = {}  # in this turn
        self._touched: dict[ThreadActor, list[tuple[Site, tuple[Touch, ...], Deed | None]]] = {}
        self._last_visit: dict[ThreadActor, tuple[str, int]] = {}
        self._last_major_visit: dict[ThreadActor, tuple[str, int]] = {}

    def anchor(self, me: ThreadActor, ending: str) -> tuple[str, int]:
        """Only a pause is anchored at a minor site, because a later release may have more of those."""
        return (self._last_visit if ending == PAUSED else self._last_major_visit).get(me, ("", 0))

    def look(self, me: ThreadActor, site: Site | None, subject: int) -> None:
        if site is None or self.turns_left <= 0:
            return
        place = site.place
        self._last_visit[me] = visit = place, self._follow.visit(me, place)
        if site.is_minor:
            return
        self._last_major_visit[me] = visit
        if me.deed is not None and self._is_worth_a_look(me, site):
            self._touched.setdefault(me, []).append((site, me.deed.touches, me.deed))
        elif site.action is not None and self._is_worth_a_look(me, site):
            touches = tuple(filter(is_on_an_object, self._footprints.of_site(site, with_guarded=True)))
            if touches:
                self._touched.setdefault(me, []).append((site, touches, None))

    def _is_worth_a_look(self, me: ThreadActor, site: Site) -> bool:
        visits = self._visits[site] = self._visits.get(site, 0) + 1
        return visits <= _IN_A_TURN or is_looked_at(visits) or self._follow.is_near_the_end(me, _BEFORE_A_SWITCH)

    def on_switch(self) -> None:
        self._footprints.identities.forget_the_dead()

    def end_turn(self) -> None:
        self.turns_left, self._visits = self.turns_left - 1, {}

    def take(self, me: ThreadActor, *, is_before_a_step: bool) -> list[Touched]:
        """What `me` has touched since this was last asked: the verb, the key, the place and the objects."""
        trail = self._touched.get(me, [])
        is_ahead = is_before_a_step and bool(trail) and trail[-1][0] is me.site  # The last has not happened yet.
        done, self._touched[me] = (trail[:-1], trail[-1:]) if is_ahead else (trail, [])
        kept = [*dict.fromkeys(done[:-_LAST_TOUCHES]), *done[-_LAST_TOUCHES:]]
        del kept[_MOST_TOUCHES:-_MOST_TOUCHES]
        return [self._in_words(*one) for one in kept]

    def _in_words(self, site: Site, touches: tuple[Touch, ...], deed: Deed | None) -> Touched:
        if deed is not None:
            return site.verb, deed.key, deed.stack, touches, deed.variable
        return _verb(site, touches), self._key(site, touches), (_place(site),), touches, ("", 0)

    def _key(self, site: Site, touches: tuple[Touch, ...]) -> str:
        """The name that the code uses, or else the class of the object."""
        key, part = site.action.name if site.action and site.action.name else site.key, touches[-1][1]
        if key in ("", "self", "__dict__") and part.isidentifier():
            key = part
        if key.replace("[]", "").isidentifier() and key != "self":
            return key
        classes = [self._footprints.identities.kinds[-thing] for thing, _, _ in touches if thing < 0]
        return "<a " + next((name for name in classes if "iterator" not in name), "value")


def _verb(site: Site, touches: tuple[Touch, ...]) -> str:
    kind = site.action.kind if site.action else ""
    if kind == "update" and any(writes for _, _, writes in touches):
        return WRITES
    return "iterates over" if kind == "advance" else site.verb


def _place(site: Site) -> stacks.Site:
    return site.file, site.line, site.function.rpartition(":")[2]
