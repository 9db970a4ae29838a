"""Record operations, and run backward passes on the worker threads."""

from __future__ import annotations

import threading
import weakref

from .graph import leaf_gradients
from .tensor import Node, Tensor, add
from .workers import WorkerPool, on_worker

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from .saved_tensors import SavedTensorHooks
    from .tensor import Derivative, Values


class Autograd:
    def __init__(self, hooks: SavedTensorHooks) -> None:
        self.hooks = hooks
        self.workers = WorkerPool("autograd", size=2)
        self._thread = threading.local()
        self.renew_gradient_locks()

    def renew_gradient_locks(self) -> None:
        self._gradient_locks: weakref.WeakKeyDictionary[Tensor, threading.Lock] = weakref.WeakKeyDictionary()

    def record(
        self, values: Iterable[float], inputs: Sequence[Tensor], derivative: Derivative, save: Sequence[Tensor] = ()
    ) -> Tensor:
        """Return an operation's result, linked into the graph if any input requires a gradient."""
        result = tuple(values)
        if any(source.autograd is not self for source in inputs):
            raise ValueError("cannot combine tensors of different engines")
        if not any(source.requires_grad for source in inputs):
            return Tensor(self, result)
        node = Node(inputs, derivative, [self.hooks.save(tensor) for tensor in save])
        return Tensor(self, result, requires_grad=True, node=node)

    def backward(self, root: Tensor) -> None:
        if not root.requires_grad:
            raise ValueError("backward() needs a result computed from a tensor with requires_grad=True")
        if len(root) != 1:
            raise ValueError(f"backward() needs a tensor of one value, not {len(root)}; use sum() first")
        if getattr(self._thread, "accumulating", False):
            raise RuntimeError("backward() cannot be called from a gradient hook, which holds a gradient lock")
        if on_worker():
            # Queueing a nested pass would deadlock once every worker was waiting for one.
            self._run_pass(root)
        else:
            self.workers.run(self.hooks.carried_into(lambda: self._run_pass(root)))

    def _run_pass(self, root: Tensor) -> None:
        # Every gradient is computed before any is stored, so an operator that raises changes no leaf.
        for leaf, gradient in leaf_gradients(root).items():
            self._accumulate(leaf, gradient)

    def _accumulate(self, leaf: Tensor, gradient: Values) -> None:
        gradient_lock = self._gradient_locks.setdefault(leaf, threading.Lock())
        with gradient_lock:
            earlier = leaf.grad
            total = leaf.grad = leaf.constant(gradient if earlier is None else add(earlier.values, gradient))
            self._thread.accumulating = True
            try:
                for hook in leaf.gradient_hooks:
                    hook(total)
            finally:
                self._thread.accumulating = False
