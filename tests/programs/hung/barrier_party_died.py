# expect: hung worker_exited
# waits: barrier
# at: print(1 / number)
import threading

barrier = threading.Barrier(3)


def work(number):
    print(1 / number)
    barrier.wait()


for number in range(2):
    threading.Thread(target=work, args=(number,)).start()
barrier.wait()
