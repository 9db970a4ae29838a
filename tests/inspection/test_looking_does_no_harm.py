"""The harness asks the agent of a program that may be healthy. The program must not be able to tell."""

BESIDE_A_HEARTBEAT = """
import gc, os, sys, threading, time
done, lock = threading.Event(), threading.Lock()
def beat():
    time.sleep(SECONDS)
    done.set()
def wait(seconds=1):
    global SECONDS
    SECONDS = seconds
    threading.Thread(target=beat).start()
    done.wait()
"""
CASES = {
    "garbage stays until the program has it collected": """
class Cycle:
    def __del__(self):
        with lock:
            pass
gc.collect()
with lock:
    cycle = Cycle()
    cycle.me = cycle
    del cycle
    wait()
""",
    "its import hook is not run": """
class Hook:
    def find_spec(self, *_):
        with lock:
            pass
sys.meta_path.insert(0, Hook())
with lock:
    wait()
""",
    "its handler for every signal is not run": """
import signal
for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
    signal.signal(number, lambda *_: os._exit(1))
wait()
""",
    "a read that waits for more is not cut short": """
import socket
near, far = socket.socketpair()
near.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, 2)
far.send(b"a")
threading.Timer(1, far.send, [b"b"]).start()
assert near.recv(2) == b"ab"
""",
    "its own module is not imported": """
with open("dis.py", "w") as file:
    file.write("import os; os._exit(1)")
wait(4)
assert "dis" not in sys.modules
""",
    "an exception from its signal handler is not lost": """
import signal
def time_out(number, frame):
    raise TimeoutError
def interrupt_the_look():
    while not any(name.endswith("agent.snapshot") for name in list(sys.modules)):
        time.sleep(0.002)
    signal.setitimer(signal.ITIMER_REAL, 0.001)
signal.signal(signal.SIGALRM, time_out)
threading.Thread(target=interrupt_the_look).start()
try:
    done.wait()
except TimeoutError:
    assert signal.getsignal(signal.SIGALRM) is time_out
""",
}


def test_a_healthy_program_passes(side_by_side):
    def check(project, case):
        done = project.run_source(BESIDE_A_HEARTBEAT + CASES[case], "--timeout", "30")
        assert (done.outcome, done.err) == ("passed", "")

    side_by_side(check, CASES)
