"""Vectors of floats, and the arithmetic on them that can be differentiated."""

from __future__ import annotations

import math

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Protocol

    Values = tuple[float, ...]
    Derivative = Callable[..., Sequence[Values]]

    class Recorder(Protocol):
        """What a tensor needs of its engine's autograd."""

        def record(
            self, values: Iterable[float], inputs: Sequence[Tensor], derivative: Derivative, save: Sequence[Tensor] = ()
        ) -> Tensor: ...

        def backward(self, root: Tensor) -> None: ...


class Node:
    """One operation. `derivative(gradient, *saved values)` gives a gradient for each input."""

    def __init__(self, inputs: Sequence[Tensor], derivative: Derivative, saved: Sequence[Callable[[], Values]]) -> None:
        self.inputs = inputs
        self.derivative = derivative
        self.saved = saved


class Tensor:
    """A vector. `values` and `grad` are replaced whole, never edited, so any thread can read them without a lock."""

    def __init__(
        self, autograd: Recorder, values: Values, *, requires_grad: bool = False, node: Node | None = None
    ) -> None:
        self.autograd = autograd
        self.values = values
        self.requires_grad = requires_grad
        self.node = node
        self.grad: Tensor | None = None
        self.gradient_hooks: list[Callable[[Tensor], object]] = []

    def __repr__(self) -> str:
        return f"tensor({self.tolist()})"

    def __len__(self) -> int:
        return len(self.values)

    def tolist(self) -> list[float]:
        return list(self.values)

    def item(self) -> float:
        if len(self) != 1:
            raise ValueError(f"item() needs a tensor of one value, not {len(self)}; use tolist()")
        return self.values[0]

    def constant(self, values: Iterable[float]) -> Tensor:
        """Return a tensor of the same engine that is outside any graph."""
        return Tensor(self.autograd, tuple(values))

    def detach(self, *, requires_grad: bool = False) -> Tensor:
        """Return a new leaf with the same values."""
        return Tensor(self.autograd, self.values, requires_grad=requires_grad)

    def backward(self) -> None:
        """Add the gradient of this one-value tensor to the `grad` of every leaf that it was computed from."""
        self.autograd.backward(self)

    def on_gradient(self, hook: Callable[[Tensor], object]) -> None:
        """Call `hook(self.grad)` after each addition to it, before any other pass can add more."""
        if not self.requires_grad or self.node is not None:
            raise ValueError("only a leaf made with requires_grad=True collects gradients")
        self.gradient_hooks.append(hook)

    def __add__(self, other: Tensor | float) -> Tensor:
        left, right = self._aligned(other)
        return self.autograd.record(add(left.values, right.values), (left, right), lambda g: (g, g))

    def __mul__(self, other: Tensor | float) -> Tensor:
        left, right = self._aligned(other)
        return self.autograd.record(
            _product(left.values, right.values),
            (left, right),
            lambda g, a, b: (_product(g, b), _product(g, a)),
            save=(left, right),
        )

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Tensor:
        return self.autograd.record((-v for v in self.values), (self,), lambda g: [tuple(-v for v in g)])

    def __sub__(self, other: Tensor | float) -> Tensor:
        return self + -other

    def __rsub__(self, other: float) -> Tensor:
        return -self + other

    def __getitem__(self, index: int | slice) -> Tensor:
        size = len(self)
        chosen = range(size)[index]
        positions = [chosen] if isinstance(chosen, int) else chosen
        if not positions:
            raise IndexError(f"{index} selects none of the tensor's {size} values")

        def backward(gradient: Values) -> list[Values]:
            by_position = dict(zip(positions, gradient))
            return [tuple(by_position.get(position, 0.0) for position in range(size))]

        return self.autograd.record((self.values[position] for position in positions), (self,), backward)

    def sum(self) -> Tensor:
        size = len(self)
        return self.autograd.record([sum(self.values)], (self,), lambda g: [g * size])

    def tanh(self) -> Tensor:
        def backward(gradient: Values, inputs: Values) -> list[Values]:
            return [tuple(g * (1 - math.tanh(x) ** 2) for g, x in zip(gradient, inputs))]

        return self.autograd.record(map(math.tanh, self.values), (self,), backward, save=(self,))

    def _aligned(self, other: Tensor | float) -> tuple[Tensor, Tensor]:
        if isinstance(other, (int, float)):
            other = self.constant([float(other)])
        elif not isinstance(other, Tensor):
            raise TypeError(f"cannot combine a tensor with a {type(other).__name__}")
        size = max(len(self), len(other))
        return self._stretched(size), other._stretched(size)

    def _stretched(self, size: int) -> Tensor:
        if len(self) == size:
            return self
        if len(self) != 1:
            raise ValueError(f"cannot combine tensors of {len(self)} and {size} values")
        return self.autograd.record(self.values * size, (self,), lambda g: [(sum(g),)])


def concatenate(pieces: Sequence[Tensor]) -> Tensor:
    sizes = [len(piece) for piece in pieces]

    def backward(gradient: Values) -> list[Values]:
        remaining = iter(gradient)
        return [tuple(next(remaining) for _ in range(size)) for size in sizes]

    return pieces[0].autograd.record((value for piece in pieces for value in piece.values), pieces, backward)


def add(left: Values, right: Values) -> Values:
    return tuple(a + b for a, b in zip(left, right))


def _product(left: Values, right: Values) -> Values:
    return tuple(a * b for a, b in zip(left, right))
