"""The threads of a process pool wait for its children."""

import concurrent.futures as cf


def sq(x):
    return x * x


if __name__ == "__main__":
    with cf.ProcessPoolExecutor(2) as p:
        assert list(p.map(sq, range(3), timeout=20)) == [0, 1, 4]
