# expect: timed_out unknown
import threading
import time

threading.Thread(target=time.sleep, args=(600,)).start()
