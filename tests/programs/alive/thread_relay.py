"""Each short-lived thread starts the next and exits; a scan can list one that is gone and miss its heir."""

import _thread
import time

done = _thread.allocate_lock()
done.acquire()
deadline = time.monotonic() + 0.3


def relay():
    if time.monotonic() < deadline:
        _thread.start_new_thread(relay, ())
    else:
        done.release()


_thread.start_new_thread(relay, ())
done.acquire()
