"""A shared variable has the name of a built-in function."""

# expect: failed
import threading

max = 1


def lift_the_limit():
    global max
    max = None


thread = threading.Thread(target=lift_the_limit)
thread.start()
if max is not None:
    room = max - 1
thread.join()
