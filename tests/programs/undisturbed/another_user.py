"""A server gives up root, closes its descriptors, and goes on with threads and children."""

import os
import sys
import threading

if os.getuid() == 0:
    os.setuid(65534)
for close in (False, True):
    if close:
        os.closerange(3, 4096)
    worker = threading.Thread(target=print, args=("thread",))
    worker.start()
    worker.join()
    sys.stdout.flush()
    if os.fork() == 0:
        os._exit(3)
    print(os.wait()[1])
