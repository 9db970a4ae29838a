"""Two pool workers see the same last item, and one waits for ever."""

# expect: hung
import queue
import sys
from concurrent.futures import ThreadPoolExecutor

FIXED = "fixed" in sys.argv[1:]
work = queue.Queue()
for item in range(3):
    work.put(item)


def drain():
    done = 0
    while not work.empty():
        try:
            work.get(block=not FIXED)
        except queue.Empty:
            break
        done += 1
    return done


with ThreadPoolExecutor(2) as pool:
    futures = [pool.submit(drain) for _ in range(2)]
assert sum(future.result() for future in futures) == 3
