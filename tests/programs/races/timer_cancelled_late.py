"""A short timer fires although the main thread could have cancelled it first."""

# expect: failed
import threading

conn = {"open": True}


def tick():
    assert conn["open"]


t = threading.Timer(0.05, tick)
t.start()
t.cancel()
conn["open"] = False
