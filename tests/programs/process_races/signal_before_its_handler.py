"""A supervisor stops a program that it has started, before that has set its handler."""
# expect: failed AssertionError
# tells: sends signal 15

import signal
import subprocess
import sys
import time

FIXED = "fixed" in sys.argv

if "serve" in sys.argv:
    if not FIXED:
        print("ready", flush=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    if FIXED:
        print("ready", flush=True)
    time.sleep(600)

with subprocess.Popen([sys.executable, *sys.argv, "serve"], stdout=subprocess.PIPE) as server:
    server.stdout.readline()
    time.sleep(0.1)
    server.terminate()
assert server.returncode == 0
