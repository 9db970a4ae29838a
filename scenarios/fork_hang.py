"""backward() hangs in a forked child, which inherits the engine's state but not its threads."""

import os
import threading

from harness import Outcome, in_forked_child, in_threads, scenario


def square_gradient(engine, value):
    x = engine.tensor(value, requires_grad=True)
    (x * x).backward()
    return x.grad.item()


@scenario(catches="fork_loses_workers", symptom=Outcome.HUNG, upstream="pytorch/pytorch#4158")
def backward_works_in_a_forked_child(engine):
    square_gradient(engine, 3.0)  # starts the workers in the parent
    assert in_forked_child(square_gradient, engine, 4.0) == 8.0
    assert square_gradient(engine, 5.0) == 10.0


@scenario(passes_on="reference+fork_loses_workers", upstream="pytorch/pytorch#4158")
def a_fork_before_the_first_backward_is_harmless(engine):
    assert in_forked_child(square_gradient, engine, 4.0) == 8.0
    assert square_gradient(engine, 5.0) == 10.0


@scenario(catches="fork_while_busy", symptom=Outcome.HUNG, upstream="pytorch/pytorch#4158")
def backward_works_in_a_child_forked_during_another_backward(engine):
    # A stall of the whole pause would let one attempt miss the worker. It will not happen to all three.
    for _ in range(3):
        fork_while_a_gradient_is_stored(engine, pause=0.04)


def fork_while_a_gradient_is_stored(engine, pause):
    weight = engine.tensor(3.0, requires_grad=True)
    storing, forking, forked = threading.Event(), threading.Event(), threading.Event()
    os.register_at_fork(before=forking.set, after_in_parent=forked.set)

    def linger(gradient):
        if not storing.is_set():
            storing.set()
            forking.wait()
            forked.wait(pause)  # bounded, because a correct engine delays the fork until this returns

    def backward():
        (weight * weight).backward()
        return weight.grad.item()

    def fork():
        storing.wait()
        assert in_forked_child(backward) == 12.0  # the parent's pass and the child's own

    weight.on_gradient(linger)
    in_threads(backward, fork)


@scenario(catches="fork_while_busy", symptom=Outcome.HUNG, upstream="pytorch/pytorch#4158", explore=40)
def one_thread_can_simply_fork_while_another_trains(engine):
    weight = engine.tensor(3.0, requires_grad=True)

    def backward():
        (weight * weight).backward()
        return weight.grad.item()

    _, in_child = in_threads(backward, lambda: in_forked_child(backward))
    assert in_child in (6.0, 12.0)  # the parent's pass counts wholly or not at all
