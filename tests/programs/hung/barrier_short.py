"""Two threads wait at a barrier for three; each sleeps on a different hidden lock."""

# expect: hung never_signalled
# waits: barrier
# at: barrier.wait()
import threading

barrier = threading.Barrier(3)
threading.Thread(target=barrier.wait).start()
barrier.wait()
