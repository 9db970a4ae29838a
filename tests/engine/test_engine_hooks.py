"""The rules of saved-tensor hooks."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import reference_engine

engine = reference_engine.create()


def recording(packed):
    return engine.saved_tensor_hooks(lambda tensor: packed.append(tensor.item()) or tensor, lambda tensor: tensor)


def square(value, requires_grad=True):
    x = engine.tensor(value, requires_grad=requires_grad)
    return x * x


def test_only_tensors_saved_in_the_block_are_packed():
    packed = []
    with recording(packed):
        square(3)
        square(4, requires_grad=False)
    square(5)
    assert packed == [3, 3]


def test_backward_uses_what_unpack_returns_even_after_the_block():
    x = engine.tensor(3.4, requires_grad=True)
    with engine.saved_tensor_hooks(lambda tensor: round(tensor.item()), engine.tensor):
        loss = x * x
    loss.backward()
    assert x.grad.item() == 6


def test_a_second_pair_is_refused_and_the_first_stays():
    first, second = [], []
    with recording(first):
        with pytest.raises(RuntimeError), recording(second):
            pass
        square(3)
    assert (first, second) == ([3, 3], [])


def test_an_error_in_the_block_removes_the_pair():
    with pytest.raises(ZeroDivisionError), engine.saved_tensor_hooks(lambda tensor: 1 / 0, None):
        square(3)
    assert square(3).item() == 9


def test_a_pair_does_not_reach_threads_that_the_user_starts():
    packed = []
    with recording(packed), ThreadPoolExecutor() as pool:
        pool.submit(square, 3).result()
    assert packed == []


@pytest.mark.parametrize(("devices", "expected"), [(1, [3, 3]), (2, [])])
def test_data_parallel_packs_only_on_the_callers_thread(devices, expected):
    packed = []
    with recording(packed):
        engine.data_parallel(lambda x: x * x, devices=devices)(engine.tensor(3, requires_grad=True))
    assert packed == expected


def test_a_worker_has_its_callers_pair_for_that_pass_only():
    loss = engine.operator(lambda x: x, lambda gradient, x: square(7))(engine.tensor(1, requires_grad=True))
    packed = []
    with recording(packed):
        loss.backward()
    for _ in range(4):
        loss.backward()
    assert packed == [7, 7]


@pytest.mark.parametrize("unpacked", [None, engine.tensor([1, 2])])
def test_unpack_must_return_a_tensor_of_the_same_size(unpacked):
    with engine.saved_tensor_hooks(id, lambda packed: unpacked), pytest.raises(ValueError):
        square(3).backward()
