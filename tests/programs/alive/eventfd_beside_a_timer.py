"""Unlike other reads, this one fails if a signal interrupts it."""

import os
import threading

counter = os.eventfd(0)
threading.Timer(1, os.eventfd_write, [counter, 1]).start()
assert os.eventfd_read(counter) == 1
