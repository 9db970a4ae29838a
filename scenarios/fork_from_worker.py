"""An operator that forks hangs: the before-fork handler waits for the very task that it is running in."""

import os
import subprocess

from harness import Outcome, in_forked_child, scenario


def square_gradient(engine, value, during_backward=lambda: None):
    def backward(gradient, x):
        during_backward()
        return gradient * 2 * x

    x = engine.tensor(value, requires_grad=True)
    engine.operator(lambda x: x * x, backward)(x).backward()
    return x.grad.item()


@scenario(catches="atfork_waits_on_self", symptom=Outcome.HUNG, upstream="apache/mxnet#8804")
def an_operator_can_fork_on_a_worker(engine):
    def initialise_driver():  # as cuInit sometimes does
        assert in_forked_child(os.getppid) == os.getpid()

    assert square_gradient(engine, 3.0, initialise_driver) == 6.0
    assert square_gradient(engine, 4.0) == 8.0


@scenario(catches="atfork_waits_on_self", symptom=Outcome.HUNG, upstream="apache/mxnet#8804")
def the_child_of_a_worker_can_run_backward(engine):
    def backward_in_a_child():
        assert in_forked_child(square_gradient, engine, 4.0) == 8.0

    assert square_gradient(engine, 3.0, backward_in_a_child) == 6.0


@scenario(passes_on="reference+atfork_waits_on_self", upstream="apache/mxnet#8804")
def an_operator_can_run_a_subprocess(engine):
    # subprocess does not run Python's fork handlers, so a test built on it cannot catch this bug.
    assert square_gradient(engine, 3.0, lambda: subprocess.run("exit 0", shell=True, check=True)) == 6.0
