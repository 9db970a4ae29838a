"""An executor's own threads lose an update."""

# expect: failed
import concurrent.futures as cf


class C:
    n = 0


def work():
    C.n += 1


with cf.ThreadPoolExecutor(2) as ex:
    [ex.submit(work) for _ in range(2)]
assert C.n == 2
