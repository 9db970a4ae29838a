# expect: hung exit_blocked
# waits: event
# at: concurrent.futures.ThreadPoolExecutor().submit(threading.Event().wait)
import concurrent.futures
import threading

concurrent.futures.ThreadPoolExecutor().submit(threading.Event().wait)
