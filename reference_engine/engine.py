"""The engine's public interface, assembled from replaceable parts."""

from __future__ import annotations

from .autograd import Autograd
from .convolution import Convolver
from .custom_operator import CustomOperator
from .data_parallel import DataParallel
from .fork import ForkProtocol
from .saved_tensors import SavedTensorHooks
from .tensor import Tensor
from .trainer import Trainer

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from contextlib import AbstractContextManager
    from typing import Any


class Parts:
    """The classes that an engine is built from."""

    fork_protocol = ForkProtocol
    trainer = Trainer
    saved_tensor_hooks = SavedTensorHooks
    convolver = Convolver


class Engine:
    """Everything a user can do. An engine lasts as long as its process: fork handlers cannot be removed."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._autograd = Autograd(parts.saved_tensor_hooks())
        self._convolver = parts.convolver()
        parts.fork_protocol(self._autograd).install()

    def tensor(self, values: float | Iterable[float], *, requires_grad: bool = False) -> Tensor:
        """Make a vector. A number makes one of length 1."""
        if isinstance(values, (str, bytes)):
            raise TypeError(f"a tensor is made of numbers, not of {type(values).__name__}")
        numbers = tuple(map(float, [values] if isinstance(values, (int, float)) else values))
        if not numbers:
            raise ValueError("a tensor needs at least one value")
        return Tensor(self._autograd, numbers, requires_grad=requires_grad)

    def operator(
        self, forward: Callable[..., Tensor], backward: Callable[..., Tensor | Sequence[Tensor]]
    ) -> CustomOperator:
        """Make an operator from `forward(*inputs)` and `backward(gradient, *inputs)`, which runs on a worker."""
        return CustomOperator(forward, backward)

    def saved_tensor_hooks(
        self, pack: Callable[[Tensor], Any], unpack: Callable[[Any], Tensor]
    ) -> AbstractContextManager[None]:
        """Within the block, keep `pack(tensor)` for the backward pass in place of each tensor this thread saves."""
        return self._autograd.hooks.registered((pack, unpack))

    def data_parallel(self, module: Callable[[Tensor], Tensor], *, devices: int) -> DataParallel:
        """Wrap `module` so that each device runs it on a share of the input."""
        return DataParallel(module, devices)

    def trainer(
        self,
        model: Callable[[Tensor], Tensor],
        parameters: Sequence[Tensor],
        *,
        trainer_count: int = 1,
        learning_rate: float = 0.1,
    ) -> Trainer:
        """Make a trainer that fits the `parameters` of `model`, sharing each batch among `trainer_count` workers."""
        return self._parts.trainer(model, parameters, trainer_count, learning_rate)

    def convolve(self, signal: Tensor, kernel: Tensor, *, progress: Callable[[int], object] | None = None) -> Tensor:
        """Slide `kernel` along `signal`, unflipped and unpadded. `progress(n)` is called after the nth output."""
        return self._convolver.convolve(signal, kernel, progress)
