"""What makes the choices of a schedule that its program plans for itself."""

from __future__ import annotations

from ..core.actors import Actor, ThreadActor
from ..core.interfaces import Inspector, Strategy
from ..core.operations import Site

_PATIENCE = 1.0  # seconds


class Guide(Strategy):
    """A strategy that also sees each step, even one at which there is nothing to choose."""

    def look(self, me: ThreadActor, site: Site | None, subject: int) -> None:
        """As in an `Inspector`."""

    def on_failure(self) -> None:
        """The program goes on, to clean up."""

    def on_end(self) -> None:
        """All that is left is to clean up."""

    def lets_leave(self, actor: Actor, seconds: float) -> bool:
        """A plan counts on a call being in one piece, and most code has no switch points."""
        return seconds > _PATIENCE

    def inspector(self) -> Inspector:
        inspector = Inspector()
        vars(inspector).update(sees_objects=True, look=self.look)
        return inspector
