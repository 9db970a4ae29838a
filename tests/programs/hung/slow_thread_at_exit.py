# expect: timed_out unknown
# waits: sleep
import threading
import time

threading.Thread(target=time.sleep, args=(600,)).start()
