"""What a signal leaves of a run."""

from __future__ import annotations

from ..model.results import Result


class Interrupted(KeyboardInterrupt):
    """A signal ended the work, and `result` says where that was."""

    def __init__(self, interrupt: KeyboardInterrupt, result: Result) -> None:
        super().__init__(*interrupt.args)
        self.result = result
