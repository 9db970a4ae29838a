"""A thread blocks in a system call until another one writes."""

import os
import threading

r, w = os.pipe()
got = []
t = threading.Thread(target=lambda: got.append(os.read(r, 1)))
t.start()
os.write(w, b"x")
t.join()
assert got == [b"x"]
