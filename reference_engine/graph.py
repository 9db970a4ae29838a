"""The chain rule over the recorded graph. Nothing here changes shared state, so passes may overlap."""

from __future__ import annotations

from .tensor import Tensor, add

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .tensor import Values


def leaf_gradients(root: Tensor) -> dict[Tensor, Values]:
    """Return the gradient of the one-value `root` with respect to each leaf that requires one."""
    waiting_for = _count_uses(root)
    gradients: dict[Tensor, Values] = {root: (1.0,)}
    ready = [root]
    while ready:
        tensor = ready.pop()
        node = tensor.node
        if node is None:
            continue
        shares = node.derivative(gradients.pop(tensor), *(restore() for restore in node.saved))
        for source, share in zip(node.inputs, shares):
            if source.requires_grad:
                gradients[source] = add(gradients[source], share) if source in gradients else share
                waiting_for[source] -= 1
                if not waiting_for[source]:
                    ready.append(source)
    return gradients


def _count_uses(root: Tensor) -> dict[Tensor, int]:
    uses: dict[Tensor, int] = {}
    unvisited = [root]
    while unvisited:
        node = unvisited.pop().node
        for source in node.inputs if node else ():
            if source not in uses:
                unvisited.append(source)
            uses[source] = uses.get(source, 0) + 1
    return uses
