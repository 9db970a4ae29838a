# expect: timed_out exit_blocked
# waits: sleep
# at: time.sleep(5)
import threading
import time


def beat():
    while True:
        time.sleep(5)


threading.Thread(target=beat).start()
