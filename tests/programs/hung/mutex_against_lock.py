# expect: hung lock_cycle
# waits: mutex lock
# at: libc.pthread_mutex_lock(mutex)
import ctypes
import threading

libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(64)
lock, both = threading.Lock(), threading.Barrier(2)


def native_first():
    libc.pthread_mutex_lock(mutex)
    both.wait()
    with lock:
        pass


threading.Thread(target=native_first).start()
with lock:
    both.wait()
    libc.pthread_mutex_lock(mutex)
