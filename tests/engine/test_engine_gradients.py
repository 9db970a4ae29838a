"""Gradients agree with finite differences, and mistakes reach the caller as errors."""

import random
import threading

import pytest

import reference_engine

engine = reference_engine.create()
cube = engine.operator(lambda x: x * x * x, lambda gradient, x: gradient * 3 * x * x)
product = engine.operator(lambda a, b: a * b, lambda gradient, a, b: (gradient * b, gradient * a))

OPERATIONS = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "numbers": lambda a, b: 1 - 0.5 * a + (2 + b) * 0.25,
    "tanh": lambda a, b: a.tanh() + b,
    "sum": lambda a, b: a.sum() * b,
    "index": lambda a, b: a[-1] * b[::-1],
    "convolve": lambda a, b: engine.convolve(a, b[:2]).sum() + b,
    "operator": lambda a, b: product(cube(a), b),
    "data_parallel": lambda a, b: engine.data_parallel(lambda share: share * b[0], devices=3)(a),
}


def assert_matches_finite_differences(function, points, step=1e-6):
    def nudged(which, position, amount):
        moved = [list(point) for point in points]
        moved[which][position] += amount
        return function(*map(engine.tensor, moved)).item()

    leaves = [engine.tensor(point, requires_grad=True) for point in points]
    function(*leaves).backward()
    for which, leaf in enumerate(leaves):
        slopes = [(nudged(which, at, step) - nudged(which, at, -step)) / (2 * step) for at in range(len(leaf))]
        assert leaf.grad.tolist() == pytest.approx(slopes, rel=1e-5, abs=1e-6)


def random_points(rng):
    size = rng.randint(2, 5)
    return [[rng.uniform(-1, 1) for _ in range(size)] for _ in range(2)]


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation(name):
    points = random_points(random.Random(name))
    assert_matches_finite_differences(lambda a, b: OPERATIONS[name](a, b).tanh().sum(), points)


@pytest.mark.parametrize("seed", range(25))
def test_random_graphs_with_shared_intermediates(seed):
    rng = random.Random(seed)
    steps = [(rng.choice(list(OPERATIONS)), rng.randrange(known), rng.randrange(known)) for known in range(2, 10)]

    def function(*leaves):
        tensors = list(leaves)
        for name, left, right in steps:
            tensors.append(OPERATIONS[name](tensors[left], tensors[right]).tanh())
        return sum(tensors).sum()

    assert_matches_finite_differences(function, random_points(rng))


def test_a_graph_deeper_than_the_recursion_limit():
    x = total = engine.tensor(1.0, requires_grad=True)
    for _ in range(3000):
        total = total + x
    total.backward()
    assert x.grad.item() == 3001


def test_passes_add_up_and_the_hook_sees_each_total():
    x, constant, totals = engine.tensor(3.0, requires_grad=True), engine.tensor(2.0), []
    x.on_gradient(lambda total: totals.append(total.item()))
    loss = x * constant
    loss.backward()
    loss.backward()
    assert totals == [2.0, 4.0]
    assert constant.grad is None


def test_convolution_values_and_progress():
    seen = []
    output = engine.convolve(engine.tensor([1, 2, 3, 4]), engine.tensor([10, 1]), progress=seen.append)
    assert (output.tolist(), seen) == ([12, 23, 34], [1, 2, 3])


def test_a_convolution_inside_another_is_refused_and_the_stream_recovers():
    signal = engine.tensor([1, 2])
    with pytest.raises(RuntimeError):
        engine.convolve(signal, signal, progress=lambda _: engine.convolve(signal, signal))
    assert engine.convolve(signal, signal).item() == 5


@pytest.mark.parametrize("error", [KeyError, SystemExit])
def test_an_operators_error_reaches_the_caller_and_changes_no_leaf(error):
    threads = []

    def backward(gradient, x):
        threads.append(threading.current_thread())
        raise error

    x, y = engine.tensor(1.0, requires_grad=True), engine.tensor(1.0, requires_grad=True)
    for _ in range(3):  # more failures than there are workers
        with pytest.raises(error):
            (engine.operator(lambda x: x, backward)(x) + y).backward()
    assert (x.grad, y.grad) == (None, None)
    assert threading.current_thread() not in threads


def test_backward_from_a_gradient_hook_is_refused():
    x, y = engine.tensor(1.0, requires_grad=True), engine.tensor(1.0, requires_grad=True)
    x.on_gradient(lambda _: y.backward())
    with pytest.raises(RuntimeError):
        x.backward()


@pytest.mark.parametrize(
    ("error", "mistake"),
    [
        (ValueError, lambda x: engine.tensor([])),
        (TypeError, lambda x: engine.tensor("12")),
        (TypeError, lambda x: x + "1"),
        (ValueError, lambda x: x + engine.tensor([1, 2, 3])),
        (ValueError, lambda x: x + reference_engine.create().tensor(1)),
        (IndexError, lambda x: x[2]),
        (IndexError, lambda x: x[1:1]),
        (ValueError, lambda x: x.item()),
        (ValueError, lambda x: x.backward()),
        (ValueError, lambda x: x.detach().sum().backward()),
        (ValueError, lambda x: (x * x).on_gradient(print)),
        (ValueError, lambda x: engine.convolve(x[0], x)),
        (ValueError, lambda x: engine.data_parallel(cube, devices=0)),
        (ZeroDivisionError, lambda x: engine.data_parallel(lambda share: 1 / 0, devices=2)(x)),
        (TypeError, lambda x: engine.operator(lambda x: 1.0, None)(x)),
        (ValueError, lambda x: engine.operator(lambda x: x, lambda gradient, x: None)(x).sum().backward()),
        (ValueError, lambda x: engine.operator(lambda x: x, lambda gradient, x: x.sum())(x).sum().backward()),
    ],
)
def test_mistakes(error, mistake):
    with pytest.raises(error):
        mistake(engine.tensor([1, 2], requires_grad=True))
