"""C code locks a mutex twice with the GIL held, so no Python code or signal handler can run again."""

# expect: hung self_wait
# waits: mutex
# at: libc.pthread_mutex_lock(mutex)
import ctypes

libc = ctypes.PyDLL(None)  # keeps the GIL during calls
mutex = ctypes.create_string_buffer(64)
libc.pthread_mutex_lock(mutex)
libc.pthread_mutex_lock(mutex)
