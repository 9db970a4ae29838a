"""Everyday concurrent uses of the fixed engine, to be explored."""

import gc

from harness import in_forked_child, in_threads, no_leaks, scenario


def square(weight):
    (weight * weight).backward()


def forking_operator(engine, weight):
    def backward(gradient, x):
        in_forked_child(square, weight)
        return gradient

    return engine.operator(lambda x: x.detach(), backward)


def line_fitter(engine, trainer_count=2):
    slope = engine.tensor(0.0, requires_grad=True)
    samples = [(engine.tensor(1.0), 2.0), (engine.tensor(2.0), 4.0)]
    return engine.trainer(lambda x: x * slope, [slope], trainer_count=trainer_count), samples, slope


@scenario()
def first_passes_add_up_in_one_leaf(engine):
    weight = engine.tensor(3.0, requires_grad=True)
    in_threads(lambda: square(weight), count=3)
    assert weight.grad.item() == 18.0


@scenario()
def two_threads_fork_while_a_third_trains(engine):
    weight = engine.tensor(3.0, requires_grad=True)

    def backward():
        square(weight)
        return weight.grad.item()

    assert set(in_threads(backward, *[lambda: in_forked_child(backward)] * 2)) <= {6.0, 12.0}


@scenario()
def a_worker_forks_while_another_stores_a_gradient(engine):
    weight, other = engine.tensor(3.0, requires_grad=True), engine.tensor(1.0, requires_grad=True)
    forking = forking_operator(engine, weight)
    in_threads(lambda: square(weight), lambda: forking(other).backward())
    assert (weight.grad.item(), other.grad.item()) == (6.0, 1.0)


@scenario()
def a_worker_and_a_caller_fork_at_once(engine):
    weight, other = engine.tensor(3.0, requires_grad=True), engine.tensor(1.0, requires_grad=True)
    forking = forking_operator(engine, weight)
    in_threads(lambda: in_forked_child(square, weight), lambda: forking(other).backward())
    assert (weight.grad, other.grad.item()) == (None, 1.0)


@scenario()
def threads_share_a_trainer(engine):
    alone, samples, expected = line_fitter(engine, trainer_count=1)
    alone.train(samples, passes=2)
    trainer, samples, slope = line_fitter(engine)
    losses = in_threads(lambda: trainer.train(samples), count=2)
    assert (list(map(len, losses)), slope.item()) == ([1, 1], expected.item())


@scenario()
def a_child_trains_while_its_parent_does(engine):
    trainer, samples, _ = line_fitter(engine)

    def train():
        return trainer.train(samples)

    assert list(map(len, in_threads(train, lambda: in_forked_child(train)))) == [1, 1]


@scenario()
def a_dropped_trainer_takes_its_workers_with_it(engine):
    with no_leaks():
        trainer, samples, _ = line_fitter(engine)
        trainer.train(samples)
        del trainer
        gc.collect(0)


@scenario()
def hooks_stay_with_their_threads(engine):
    def train():
        packed, weight = [], engine.tensor(3.0, requires_grad=True)
        with engine.saved_tensor_hooks(lambda tensor: packed.append(tensor) or tensor, lambda tensor: tensor):
            square(weight)
        return len(packed), weight.grad.item()

    assert in_threads(train, count=2) == [(2, 6.0), (2, 6.0)]


@scenario()
def replicas_convolve(engine):
    kernel = engine.tensor([1.0, 1.0], requires_grad=True)
    output = engine.data_parallel(lambda share: engine.convolve(share, kernel), devices=2)(engine.tensor([1, 2, 3, 4]))
    output.sum().backward()
    assert (output.tolist(), kernel.grad.tolist()) == ([3.0, 7.0], [4.0, 6.0])
