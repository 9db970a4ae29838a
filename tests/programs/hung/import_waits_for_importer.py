# expect: hung lock_cycle
# waits: thread import
# at: thread.join()
import os
import sys
import threading

if __name__ == "__main__":
    sys.dont_write_bytecode = True
    __import__(os.path.basename(__file__)[:-3])
else:
    thread = threading.Thread(target=__import__, args=(__name__,))
    thread.start()
    thread.join()
