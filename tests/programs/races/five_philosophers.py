"""All five must hold their left fork at the same moment."""

# expect: hung
import functools
import sys
import threading

FIXED = "fixed" in sys.argv[1:]
forks = [threading.Lock() for _ in range(5)]
meals = []


def eat(seat):
    pair = [seat, (seat + 1) % 5]
    first, second = sorted(pair) if FIXED else pair
    with forks[first]:
        with forks[second]:
            meals.append(seat)


jobs = [functools.partial(eat, seat) for seat in range(5)]
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert len(meals) == 5
