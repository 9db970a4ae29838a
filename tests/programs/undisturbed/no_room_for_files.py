"""No file may grow, as on a full disk."""

import resource
import threading

resource.setrlimit(resource.RLIMIT_FSIZE, (700, resource.RLIM_INFINITY))
for number in range(9):
    worker = threading.Thread(target=print, args=(number,))
    worker.start()
    worker.join()
