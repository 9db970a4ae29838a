# expect: hung pool_exhausted
import threading
from concurrent.futures import ThreadPoolExecutor


def meet(b):
    b.wait()


def main():
    b = threading.Barrier(3)
    with ThreadPoolExecutor(2) as pool:
        for _ in range(3):
            pool.submit(meet, b)


main()
