"""Two threads wake from long sleeps at almost the same moment, and lose an update."""

# expect: failed
import threading
import time

total = 0


def add_later():
    global total
    began = time.monotonic()
    time.sleep(0.5)
    total += 1
    return began


thread = threading.Thread(target=add_later)
thread.start()
add_later()
thread.join()
assert total == 2
