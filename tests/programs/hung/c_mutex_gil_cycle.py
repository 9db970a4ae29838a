"""One thread has the GIL and wants a C mutex, the other the reverse; the GIL wait wakes every 5 ms."""

# expect: hung lock_cycle
# waits: mutex gil
# at: libc.pthread_mutex_lock(mutex)
import ctypes
import threading
import time

libc = ctypes.PyDLL(None)  # keeps the GIL during calls
mutex = ctypes.create_string_buffer(64)
held = threading.Event()


def hold():
    libc.pthread_mutex_lock(mutex)
    held.set()
    while True:
        time.sleep(0.01)


threading.Thread(target=hold).start()
held.wait()
libc.pthread_mutex_lock(mutex)
