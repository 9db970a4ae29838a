"""Operators whose forward and backward steps are the user's own functions."""

from __future__ import annotations

from .tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from .tensor import Values


class CustomOperator:
    def __init__(self, forward: Callable[..., Tensor], backward: Callable[..., Tensor | Sequence[Tensor]]) -> None:
        self._forward = forward
        self._backward = backward

    def __call__(self, first: Tensor, *others: Tensor) -> Tensor:
        inputs = (first, *others)
        output = self._forward(*(tensor.detach() for tensor in inputs))
        if not isinstance(output, Tensor):
            raise TypeError(f"an operator's forward must return a tensor, not {output!r}")

        def derivative(gradient: Values, *saved: Values) -> list[Values]:
            returned = self._backward(first.constant(gradient), *map(first.constant, saved))
            gradients = returned if isinstance(returned, (tuple, list)) else [returned]
            sizes = [len(values) for values in saved]
            found = [each.values if isinstance(each, Tensor) else () for each in gradients]
            if [len(values) for values in found] != sizes:
                raise ValueError(f"an operator's backward must return tensors of sizes {sizes}, not {returned!r}")
            return found

        return first.autograd.record(output.values, inputs, derivative, save=inputs)
