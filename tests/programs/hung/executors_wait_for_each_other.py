# expect: hung lock_cycle
# waits: future future
# at: return right.submit(ask_left).result()
import concurrent.futures

left, right = concurrent.futures.ThreadPoolExecutor(1), concurrent.futures.ThreadPoolExecutor(1)


def ask_left():
    return left.submit(int).result()


def ask_right():
    return right.submit(ask_left).result()


left.submit(ask_right).result()
