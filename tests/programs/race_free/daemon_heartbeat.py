"""A daemon thread ticks until the program ends."""

import threading
import time


def beat():
    while True:
        time.sleep(0.01)


threading.Thread(target=beat, daemon=True).start()
time.sleep(3)
