"""Two threads wake each other in turn; each is seen in the same untimed wait, at the same address."""

import threading
import time

ping, pong = threading.Lock(), threading.Lock()
ping.acquire()
pong.acquire()
running = True


def answer():
    while ping.acquire() and running:
        pong.release()


thread = threading.Thread(target=answer)
thread.start()
deadline = time.monotonic() + 0.3
while time.monotonic() < deadline:
    ping.release()
    pong.acquire()
running = False
ping.release()
thread.join()
