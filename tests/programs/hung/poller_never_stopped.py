# expect: timed_out exit_blocked
import threading

stop = threading.Event()


def poll():
    while not stop.wait(0.01):
        pass


threading.Thread(target=poll).start()
