"""Keep the garbage collector from running on the agent's account, and tell whether it can run at all.

It runs only when the count of new objects, less those freed, passes its first threshold.
"""

from __future__ import annotations

import gc

_HEADROOM = 300  # objects. A heartbeat frees what it makes, and never has this many at once.


class Paused:
    """To collect an old generation takes time in proportion to the program's heap, so none may fall due here."""

    def __enter__(self) -> Paused:
        self._was_enabled, self.may_collect = gc.isenabled(), False
        gc.disable()
        return self

    def __exit__(self, *_: object) -> None:
        if self._was_enabled:
            threshold = gc.get_threshold()[0]
            self.may_collect = threshold > 0 and gc.get_count()[0] + _HEADROOM > threshold
            if self.may_collect:  # it is about due anyway, and takes only the youngest objects
                gc.collect(0)
            gc.enable()
