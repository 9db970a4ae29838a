"""Two processes cross two locks; the futexes are in shared memory, which an outsider might also map."""

# expect: hung lock_cycle
# waits: shared_lock shared_lock
# at: with second:
import multiprocessing

context = multiprocessing.get_context("fork")
a, b = context.Lock(), context.Lock()
both_hold_one = context.Barrier(2)


def take(first, second):
    with first:
        both_hold_one.wait()
        with second:
            pass


context.Process(target=take, args=(a, b)).start()
take(b, a)
