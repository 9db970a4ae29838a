# expect: timed_out unknown
# waits: lock
# at: busy.acquire()
import threading
import time

busy = threading.Lock()


def finish():
    time.sleep(600)
    busy.release()


def begin():
    busy.acquire()
    threading.Thread(target=finish).start()


thread = threading.Thread(target=begin)
thread.start()
thread.join()
busy.acquire()
