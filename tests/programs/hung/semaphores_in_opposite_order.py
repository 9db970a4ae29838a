# expect: hung lock_cycle
# waits: semaphore semaphore
# at: with second:
import threading


def work(first, second):
    with first:
        both.wait()
        with second:
            pass


both, a, b = threading.Barrier(2), threading.Semaphore(), threading.Semaphore()
threading.Thread(target=work, args=(a, b)).start()
work(b, a)
