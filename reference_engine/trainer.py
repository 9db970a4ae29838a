"""Fit a model by gradient descent on its squared error, sharing each batch among workers."""

from __future__ import annotations

from .graph import leaf_gradients
from .lineage import generation
from .team import Team

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from .tensor import Tensor, Values

    Sample = tuple[Tensor, Tensor | float]


class Trainer:
    """Threads that share a trainer take turns: one whole call at a time."""

    def __init__(
        self, model: Callable[[Tensor], Tensor], parameters: Sequence[Tensor], trainer_count: int, learning_rate: float
    ) -> None:
        self._teams: dict[int, Team] = {}  # Set first: the finalizer runs even if a check below fails.
        if trainer_count < 1:
            raise ValueError(f"trainer_count must be at least 1, not {trainer_count}")
        self._parameters = list(dict.fromkeys(parameters))
        if not all(parameter.requires_grad and parameter.node is None for parameter in self._parameters):
            raise ValueError("each parameter must be a leaf made with requires_grad=True")
        self.trainer_count = trainer_count
        self._model = model
        self._learning_rate = learning_rate

    def __del__(self) -> None:
        team = self._teams.get(generation())
        if team is not None:
            team.stop()

    def train(self, samples: Iterable[Sample], *, passes: int = 1) -> list[float]:
        """Make one run of `passes` steps over the (input, target) pairs, and return the loss before each."""
        batch = list(samples)
        with self._team().turn:
            try:
                for _ in range(passes):
                    self.step(batch)
            finally:
                losses = self.finish()
        return losses

    def infer(self, inputs: Iterable[Tensor]) -> list[Tensor]:
        """Return the model's output for each input, as one run."""
        team = self._team()
        with team.turn:
            try:
                return [output.detach() for output in team.map(self._model, list(inputs))]
            finally:
                self.finish()

    def step(self, samples: Iterable[Sample]) -> float:
        """Update the parameters once and return the mean loss before the update. The run stays open."""
        batch = list(samples)
        if not batch:
            raise ValueError("a training step needs at least one sample")
        team = self._team()
        with team.turn:
            # Summing by sample, in order, and not by worker makes the rounding independent of trainer_count.
            losses, gradients = zip(*team.map(self._differentiate, batch))
            rate = self._learning_rate / len(batch)
            for parameter in self._parameters:
                columns = zip(*(each.get(parameter, (0.0,) * len(parameter)) for each in gradients))
                parameter.values = tuple(value - rate * sum(column) for value, column in zip(parameter.values, columns))
            team.losses.append(sum(losses) / len(batch))
            return team.losses[-1]

    def finish(self) -> list[float]:
        """End the run and return the loss of each of its steps. The workers stay for the next run."""
        team = self._team()
        with team.turn:
            losses, team.losses = team.losses, []
        return losses

    def _differentiate(self, sample: Sample) -> tuple[float, dict[Tensor, Values]]:
        features, target = sample
        error = self._model(features) - target
        loss = (error * error).sum()
        return loss.item(), leaf_gradients(loss)

    def _team(self) -> Team:
        # A forked child gets its own: the parent's has no threads here, and may be in the middle of a run.
        return self._teams.get(generation()) or self._teams.setdefault(generation(), Team(self.trainer_count))
