"""Backward passes in a forked child, on current torch. Its own engine survives a fork, but its OpenMP pool does not."""

import torch

from harness import Outcome, in_forked_child, scenario


def gradient_of_a_product(size):
    x = torch.ones(size, size, requires_grad=True)
    (x * x).sum().backward()
    return x.grad[0, 0].item()


@scenario(passes_on="torch", upstream="pytorch/pytorch#4158")
def backward_works_in_a_forked_child():
    assert gradient_of_a_product(2) == 2.0
    assert in_forked_child(gradient_of_a_product, 2) == 2.0


@scenario(buggy="torch", fixed="torch-one-thread", symptom=Outcome.HUNG, native=True)
def backward_on_large_tensors_works_in_a_forked_child():
    assert gradient_of_a_product(1000) == 2.0  # large enough to start the OpenMP pool
    assert in_forked_child(gradient_of_a_product, 1000) == 2.0
