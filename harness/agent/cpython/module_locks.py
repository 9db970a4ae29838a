"""Let a signal handler import, although the thread beneath it is waiting for a module's lock."""

from __future__ import annotations

import sys

from ..originals import Real
from . import versions


class KeptNote:
    """Where imports do not nest, ours would delete the note of the one that it interrupted, which then fails."""

    def __enter__(self) -> None:
        self._notes = {} if versions.IMPORTS_NEST else vars(sys.modules["_frozen_importlib"])["_blocking_on"]
        self._awaited = self._notes.get(Real.get_ident())

    def __exit__(self, *_: object) -> None:
        if self._awaited is not None:
            self._notes[Real.get_ident()] = self._awaited
