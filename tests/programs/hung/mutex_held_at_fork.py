# expect: hung lock_held_at_fork
# waits: mutex
# at: libc.pthread_mutex_lock(mutex)
import ctypes
import os
import threading

libc, mutex, held = ctypes.CDLL(None), ctypes.create_string_buffer(64), threading.Event()


def hold():
    libc.pthread_mutex_lock(mutex)
    held.set()
    threading.Event().wait()


threading.Thread(target=hold, daemon=True).start()
held.wait()
if os.fork() == 0:
    libc.pthread_mutex_lock(mutex)
os.wait()
