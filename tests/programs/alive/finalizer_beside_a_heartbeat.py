"""The proof asks about the heartbeat meanwhile, and looks through all objects. That must not keep the box alive."""

import gc
import subprocess
import threading

gc.disable()
child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
end = child.stdin.close


class Box:
    def __del__(self):
        end()


def beat():
    for _ in range(50):
        threading.Event().wait(0.02)
    boxes.clear()


boxes = [Box()]
threading.Thread(target=beat).start()
child.wait()
