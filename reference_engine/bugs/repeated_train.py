"""The trainer without PaddlePaddle/Paddle#2595, and with the leak that its review asked about."""

from __future__ import annotations

from ..trainer import Trainer


class FinishStopsWorkers(Trainer):
    """finish() stops the workers, and the next run still sends them work."""

    def finish(self) -> list[float]:
        self._team().stop()
        return super().finish()


class WorkersOutliveTrainer(Trainer):
    """Nothing stops the workers when their trainer is dropped."""

    def __del__(self) -> None:
        pass
