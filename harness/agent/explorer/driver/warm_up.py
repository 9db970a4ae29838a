"""Warm the fork server up, so that its forks start warm.

A schedule costs little more than the memory pages that its process writes to. A cold interpreter writes to many:
it specialises bytecode, fills its caches, and maps stacks for threads.
"""

from __future__ import annotations

import threading

from ..core.clock import real, real_sleep
from ..strategies.mix import Mix
from ..strategies.profile import Profile
from . import outside
from .worker import Worker

_ROUNDS, _THREADS = 24, 3


def _small_program() -> None:
    lock, condition = threading.Lock(), threading.Condition()
    arrived: list[int] = []

    def meet() -> None:
        with lock:
            arrived.append(1)
        with condition:
            condition.notify_all()
            condition.wait_for(lambda: len(arrived) == _THREADS)

    threads = [threading.Thread(target=meet, name="warm-up") for _ in range(_THREADS)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def run(worker: Worker) -> None:
    before, plans = len(outside.thread_ids()), Mix(0, 1, "")
    for number in range(_ROUNDS):
        worker.warm_up(plans.plan(number), Profile(), _small_program)
    deadline = real() + 1
    while len(outside.thread_ids()) > before and real() < deadline:  # a fork must not catch one half gone
        real_sleep(0.0002)
