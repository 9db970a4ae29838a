"""Nine threads write the same two fields; the reader must come before any has written both."""

# expect: failed
import sys
import threading

FIXED = "fixed" in sys.argv[1:]


class Shared:
    ready = False
    value = None


shared = Shared()
views = []


def publish():
    if FIXED:
        shared.value = 7
    shared.ready = True
    shared.value = 7


def read():
    if shared.ready:
        views.append(shared.value)


jobs = [publish] * 9 + [read]
threads = [threading.Thread(target=job) for job in jobs]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert None not in views
