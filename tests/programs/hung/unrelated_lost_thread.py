# expect: hung never_signalled
# waits: event
# at: ready.wait()
import os
import queue
import threading

logs, ready = queue.Queue(), threading.Event()
threading.Thread(target=logs.get, daemon=True).start()
if os.fork() == 0:
    ready.wait()
os.wait()
