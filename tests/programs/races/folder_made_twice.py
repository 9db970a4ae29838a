"""Two threads check for a folder and then make it."""

# expect: failed
import os
import tempfile
import threading

with tempfile.TemporaryDirectory() as d:
    p = os.path.join(d, "x")

    def work():
        if not os.path.exists(p):
            os.mkdir(p)

    threads = [threading.Thread(target=work) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
