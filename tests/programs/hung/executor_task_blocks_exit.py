# expect: hung exit_blocked
import concurrent.futures
import threading

concurrent.futures.ThreadPoolExecutor().submit(threading.Event().wait)
