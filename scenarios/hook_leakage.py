"""One thread's saved-tensor hooks see other threads' tensors, or miss those saved on its behalf."""

from contextlib import contextmanager

from harness import Outcome, in_threads, raises, scenario


@contextmanager
def recording_hooks(engine):
    """Register a pair of hooks, and give the list of the values that it packs."""
    packed = []

    def pack(tensor):
        packed.extend(tensor.tolist())
        return tensor.tolist()

    with engine.saved_tensor_hooks(pack, engine.tensor):
        yield packed


def square(engine, value):
    x = engine.tensor(value, requires_grad=True)
    return x * x  # saves x twice


@scenario(catches="global_hooks", symptom=Outcome.FAILED)
def hooks_do_not_see_the_tensors_of_another_thread(engine):
    with recording_hooks(engine) as packed:
        in_threads(lambda: square(engine, 5.0))
        square(engine, 3.0)
    assert packed == [3.0, 3.0]


@scenario(catches="global_hooks", symptom=Outcome.FAILED)
def each_thread_can_register_its_own_hooks(engine):
    def other_thread():
        with recording_hooks(engine) as theirs:
            square(engine, 5.0)
        assert theirs == [5.0, 5.0]

    with recording_hooks(engine) as ours:
        in_threads(other_thread)
        square(engine, 3.0)
    assert ours == [3.0, 3.0]


@scenario(catches="global_hooks", symptom=Outcome.FAILED)
def data_parallel_replicas_pack_nothing(engine):
    with recording_hooks(engine) as packed:
        engine.data_parallel(lambda x: x * x, devices=2)(engine.tensor([5.0, 7.0], requires_grad=True))
        assert packed == []
        square(engine, 3.0)
        assert packed == [3.0, 3.0]


@scenario(passes_on=["reference+global_hooks", "reference+hooks_not_propagated"])
def data_parallel_on_one_device_packs_on_the_callers_thread(engine):
    with recording_hooks(engine) as packed:
        engine.data_parallel(lambda x: x * x, devices=1)(engine.tensor(5.0, requires_grad=True))
    assert packed == [5.0, 5.0]


@scenario(passes_on=["reference+global_hooks", "reference+hooks_not_propagated"])
def a_second_pair_on_one_thread_is_refused(engine):
    with recording_hooks(engine) as packed:
        with raises(RuntimeError, match="already registered"), recording_hooks(engine):
            pass
        square(engine, 3.0)
    assert packed == [3.0, 3.0]


@scenario(catches=["hooks_not_propagated", "global_hooks"], symptom=Outcome.FAILED)
def tensors_saved_during_backward_go_through_the_callers_hooks(engine):
    def recompute(gradient, saved):  # checkpointing: the forward pass is run again, on a worker
        x = saved.detach(requires_grad=True)
        (x * x).backward()
        return gradient * x.grad

    checkpointed_square = engine.operator(lambda x: x * x, recompute)
    our_loss = checkpointed_square(engine.tensor(3.0, requires_grad=True))
    their_loss = checkpointed_square(engine.tensor(5.0, requires_grad=True))

    def other_caller():
        with recording_hooks(engine) as theirs:
            their_loss.backward()
        assert theirs == [5.0, 5.0]

    with recording_hooks(engine) as ours:
        in_threads(other_caller)
        our_loss.backward()
    assert ours == [3.0, 3.0]
