# expect: hung lock_held_at_fork
# waits: rlock
# at: file.read(1)
import os
import threading
import time

reader, writer = os.pipe()
with open(reader, "rb") as file:
    threading.Thread(target=file.read, daemon=True).start()
    time.sleep(0.2)
    if os.fork() == 0:
        file.read(1)
    os.wait()
