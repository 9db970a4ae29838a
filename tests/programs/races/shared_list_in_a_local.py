"""A test of a shared list and the change to it go through a local variable, with no attribute or call between them."""

# expect: failed
import threading


def fill(items):
    if not items:
        items += [1]


shared = []
thread = threading.Thread(target=fill, args=[shared])
thread.start()
fill(shared)
thread.join()
assert shared == [1]
