# expect: hung worker_exited
# waits: future
# at: future.set_result({}["key"])
import concurrent.futures
import threading


def fetch(future):
    future.set_result({}["key"])


future = concurrent.futures.Future()
threading.Thread(target=fetch, args=(future,)).start()
future.result()
