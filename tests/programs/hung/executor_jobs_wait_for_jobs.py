# expect: hung pool_exhausted
import threading
from concurrent.futures import ThreadPoolExecutor

pool, both = ThreadPoolExecutor(2), threading.Barrier(2)


def outer(n):
    both.wait()
    return pool.submit(abs, n).result()


def main():
    list(pool.map(outer, [1, 2]))


main()
