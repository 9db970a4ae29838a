"""The callback that would set the Event runs on a native thread, which has the ident of a thread that has ended."""

# expect: hung lock_cycle
import ctypes
import os
import threading

done, lock = threading.Event(), threading.Lock()


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)
def finish(_):
    with lock:
        done.set()


threading.Thread(target=int).start()
while len(os.listdir("/proc/self/task")) > 1:
    os.sched_yield()
with lock:
    ctypes.CDLL(None).pthread_create(ctypes.byref(ctypes.c_ulong()), None, finish, None)
    done.wait()
