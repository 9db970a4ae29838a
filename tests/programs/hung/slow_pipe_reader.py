# expect: timed_out unknown
# waits: sleep
# at: time.sleep(600)
import os
import threading
import time

reader, writer = os.pipe()


def drain():
    time.sleep(600)
    os.read(reader, 1 << 20)


thread = threading.Thread(target=drain)
thread.start()
if os.fork() == 0:
    os.write(writer, bytes(1 << 20))
thread.join()
