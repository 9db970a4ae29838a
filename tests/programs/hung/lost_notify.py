"""The notify comes before the wait and there is no predicate; an exited thread is a false lead."""

# expect: hung never_signalled
# waits: condition
# at: condition.wait()
import threading

condition = threading.Condition()


def announce():
    with condition:
        condition.notify()


thread = threading.Thread(target=announce)
thread.start()
thread.join()
with condition:
    condition.wait()
