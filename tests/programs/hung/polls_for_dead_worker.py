# expect: timed_out worker_exited
# at: int("x")
import threading

done = threading.Event()


def work():
    int("x")
    done.set()


threading.Thread(target=work).start()
while not done.wait(0.01):
    pass
