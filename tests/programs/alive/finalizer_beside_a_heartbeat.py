"""The proof asks about the heartbeat meanwhile. That must not keep the box alive."""

import gc
import threading
import time

gc.disable()
done = threading.Event()


class Box:
    def __del__(self):
        done.set()


def beat():
    for _ in range(50):
        time.sleep(0.02)
    boxes.clear()


boxes = [Box()]
threading.Thread(target=beat).start()
done.wait()
