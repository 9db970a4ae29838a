"""It asks the kernel for a signal when an outsider acts, and then waits on a lock that only the handler releases."""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys
import threading


def directory():
    fcntl.fcntl(os.open("watched", os.O_RDONLY), fcntl.F_NOTIFY, fcntl.DN_CREATE)


def lease():
    fcntl.fcntl(os.open("leased", os.O_RDONLY | os.O_CREAT), fcntl.F_SETLEASE, fcntl.F_RDLCK)


def message_queue():
    rt = ctypes.CDLL("librt.so.1")
    queue = rt.mq_open(sys.argv[2].encode(), os.O_RDONLY)
    assert rt.mq_notify(queue, struct.pack("Pii48x", 0, signal.SIGIO, 0)) == 0


def urgent_data():
    signal.signal(signal.SIGURG, lambda *_: woken.release())
    connection = socket.create_connection(("127.0.0.1", int(sys.argv[2])))
    fcntl.fcntl(connection.detach(), fcntl.F_SETOWN, os.getpid())


woken = threading.Lock()
woken.acquire()
signal.signal(signal.SIGIO, lambda *_: woken.release())
globals()[sys.argv[1]]()
open("ready", "w").close()
woken.acquire()
