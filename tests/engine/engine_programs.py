"""Programs that fork, race or install a bug. test_engine_processes.py runs each in a process of its own."""

import gc
import itertools
import os
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import reference_engine
from reference_engine.bugs import SWITCHES

PROGRAMS = {}
engine = reference_engine.create()


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def together(*functions):
    start = threading.Barrier(len(functions))

    def run(function):
        start.wait()
        function()

    with ThreadPoolExecutor(len(functions)) as pool:
        list(pool.map(run, functions))


def in_child(function):
    pid = os.fork()
    if pid == 0:
        try:
            function()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    assert os.waitpid(pid, 0)[1] == 0


def leaf():
    return engine.tensor(1.0, requires_grad=True)


def on_a_worker(function):
    engine.operator(lambda x: x, lambda gradient, x: function() or gradient)(leaf()).backward()


def threads_named(prefix):
    return [thread for thread in threading.enumerate() if thread.name.startswith(prefix)]


def started_trainer(engine=engine):
    weight = engine.tensor(0.0, requires_grad=True)
    trainer = engine.trainer(lambda x: weight * x, [weight], trainer_count=2, learning_rate=0.5)
    samples = [(engine.tensor(1.0), 2.0)] * 2
    assert trainer.step(samples) == 4.0
    return trainer, samples


@program
def first_use_from_many_threads_into_one_leaf():
    x, totals = leaf(), []
    x.on_gradient(lambda total: totals.append(total.item()))
    assert not threads_named("autograd")
    together(*[lambda: [x.backward() for _ in range(50)]] * 4)
    assert totals == list(range(1, 201))
    assert len(threads_named("autograd")) == 2


@program
def nested_backward_on_every_worker_at_once():
    x, both = leaf(), threading.Barrier(2)

    def nested():
        both.wait()
        on_a_worker(x.backward)

    together(*[lambda: on_a_worker(nested)] * 2)
    assert x.grad.item() == 2


@program
def forks_from_two_threads_while_others_keep_the_workers_busy():
    a, b, forks = leaf(), leaf(), []

    def whole_passes_only():
        (a + b).backward()
        assert a.grad.item() == b.grad.item()

    def busy():
        while len(forks) < 2:
            (a + b).backward()

    def fork():
        try:
            for _ in range(5):
                in_child(whole_passes_only)
        finally:
            forks.append("done")

    together(busy, busy, busy, fork, fork)
    whole_passes_only()


@program
def backward_in_a_grandchild():
    x = leaf()
    x.backward()
    in_child(lambda: x.backward() or in_child(x.backward))


@program
def a_worker_forks_while_the_other_holds_a_gradient_lock():
    x, holding, forked, parent = leaf(), threading.Event(), threading.Event(), os.getpid()

    def hold(total):
        if os.getpid() == parent:
            holding.set()
            forked.wait()

    def fork():
        holding.wait()
        try:
            in_child(lambda: x.backward() or together(x.backward))
        finally:
            forked.set()

    x.on_gradient(hold)
    together(x.backward, lambda: on_a_worker(fork))


@program
def a_worker_forks_while_a_caller_is_waiting_to():
    running, forking = threading.Event(), threading.Event()
    os.register_at_fork(before=lambda: forking.is_set() or forking.set())

    def worker():
        running.set()
        forking.wait()
        in_child(lambda: together(leaf().backward))

    together(lambda: on_a_worker(worker), lambda: running.wait() and in_child(leaf().backward))


@program
def a_trainer_is_used_and_dropped_in_a_child():
    trainer, samples = started_trainer()
    holder = [trainer]
    del trainer

    def use_and_drop():
        assert holder[0].step(samples) == 0.0
        holder.clear()
        for worker in threads_named("trainer"):
            worker.join()

    in_child(holder.clear)
    in_child(use_and_drop)
    assert holder[0].step(samples) == 0.0


@program
def a_trainer_is_shared_by_threads():
    trainer, samples = started_trainer()
    trainer.finish()
    runs = []
    together(*[lambda: runs.append(trainer.train(samples, passes=5))] * 3)
    assert runs == [[0.0] * 5] * 3
    assert len(threads_named("trainer")) == 2


@program
def a_trainer_is_collected_on_an_autograd_worker():
    gc.disable()
    trainer, _ = started_trainer()
    trainer.cycle = trainer
    del trainer
    workers = threads_named("trainer")
    on_a_worker(lambda: gc.collect() and None)
    for worker in workers:
        worker.join()


@program
def a_trainer_is_dropped_by_its_own_worker():
    dropped, real_set = threading.Event(), threading.Event.set

    def set_and_linger(event):  # keeps each worker's hold on the trainer until the caller has let go
        real_set(event)
        if threading.current_thread().name.startswith("trainer"):
            dropped.wait()

    trainer, samples = started_trainer()
    threading.Event.set = set_and_linger
    trainer.step(samples)
    del trainer
    dropped.set()
    for worker in threads_named("trainer"):
        worker.join()


@program
def every_pair_of_switches_and_all_of_them_still_compute():
    for switches in [*itertools.combinations(SWITCHES, 2), list(SWITCHES)]:
        buggy = reference_engine.create(switches)
        x = buggy.tensor([1, 2], requires_grad=True)
        with buggy.saved_tensor_hooks(lambda tensor: tensor.tolist(), buggy.tensor):
            buggy.convolve(x, x).backward()
        assert x.grad.tolist() == [2, 4]
        started_trainer(engine=buggy)


@program
def switches_come_from_the_environment_and_affect_one_engine_only():
    os.environ["REFERENCE_ENGINE_BUGS"] = "shared_stream, global_hooks,"

    def packed_from_another_thread(engine):
        packed, x = [], engine.tensor(1.0, requires_grad=True)
        with engine.saved_tensor_hooks(packed.append, None):
            together(lambda: x * x)
        return len(packed)

    assert packed_from_another_thread(reference_engine.from_environment()) == 2
    del os.environ["REFERENCE_ENGINE_BUGS"]
    assert packed_from_another_thread(reference_engine.from_environment()) == 0


@program
def importing_the_engine_stays_cheap():
    command = "import sys, reference_engine; sys.exit(bool({'typing', 'inspect', 'logging'} & set(sys.modules)))"
    assert os.spawnl(os.P_WAIT, sys.executable, sys.executable, "-S", "-c", command) == 0


if __name__ == "__main__":
    sys.setswitchinterval(1e-5)
    PROGRAMS[sys.argv[1]]()
