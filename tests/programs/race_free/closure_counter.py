"""Threads share a closure variable, under a lock."""

import threading


def main():
    n = 0
    lock = threading.Lock()

    def work():
        nonlocal n
        for _ in range(3):
            with lock:
                n += 1

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert n == 9, n


main()
