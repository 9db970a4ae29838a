"""Two threads join each other; the cycle has no lock that the program made."""

# expect: hung lock_cycle
# waits: thread thread
# at: worker.join()
import threading

worker = threading.Thread(target=threading.main_thread().join)
worker.start()
worker.join()
