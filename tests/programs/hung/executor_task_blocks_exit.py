# expect: hung exit_blocked
# waits: event
import concurrent.futures
import threading

concurrent.futures.ThreadPoolExecutor().submit(threading.Event().wait)
