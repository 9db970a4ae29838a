# expect: timed_out unknown
# waits: sleep
# at: time.sleep(600)
import subprocess
import threading
import time

child = subprocess.Popen(["head", "-c", "999999", "/dev/zero"], stdout=subprocess.PIPE)


def drain():
    time.sleep(600)
    child.stdout.read()


threading.Thread(target=drain).start()
child.wait()
