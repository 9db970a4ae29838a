"""The rules for saved-tensor hooks, on current torch. No release has the bug, so these can only pass."""

import torch

from harness import in_threads, scenario


def recording_hooks(packed):
    def pack(tensor):
        packed.append(tensor.tolist())
        return tensor

    return torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor)


def square(value):
    x = torch.tensor([value], requires_grad=True)
    return x * x


@scenario(passes_on="torch")
def hooks_do_not_see_the_tensors_of_another_thread():
    packed = []
    with recording_hooks(packed):
        in_threads(lambda: square(1.0))
        assert packed == []
        square(2.0)
    assert packed == [[2.0], [2.0]]


@scenario(passes_on="torch")
def each_thread_can_register_its_own_hooks():
    mine, theirs = [], []

    def other_thread():
        with recording_hooks(theirs):
            square(1.0)

    with recording_hooks(mine):
        in_threads(other_thread)
        square(2.0)
    assert (mine, theirs) == ([[2.0], [2.0]], [[1.0], [1.0]])


@scenario(passes_on="torch")
def tensors_saved_during_backward_go_through_the_callers_hooks():
    packed, x = [], torch.tensor([3.0], requires_grad=True)
    y = x * x
    with recording_hooks(packed):
        torch.autograd.grad(y, x, torch.tensor([5.0]), create_graph=True)
    assert packed == [[5.0], [5.0]]  # the incoming gradient, once for each factor
