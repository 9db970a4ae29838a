"""The system's own functions, whatever the tested code fakes.

pyfakefs and freezegun search the globals of every module for what they replace, so `from os import write` does not
protect a function. They do not look inside a class.
"""

from __future__ import annotations

import _thread
import fcntl
import gc
import io
import marshal
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Real:
    open = os.open
    close = os.close
    dup2 = os.dup2
    read = os.read
    write = os.write
    fstat = os.fstat
    lstat = os.lstat
    getcwd = os.getcwd
    access = os.access
    sysconf = os.sysconf
    listdir = os.listdir
    readlink = os.readlink
    getpid = os.getpid
    dumps = marshal.dumps
    loads = marshal.loads
    flock = fcntl.flock
    fcntl = fcntl.fcntl
    acquire = _thread.LockType.acquire
    release = _thread.LockType.release
    get_ident = _thread.get_ident
    get_native_id = getattr(_thread, "get_native_id", None)
    FileIO = io.FileIO
    monotonic = time.monotonic
    sleep = time.sleep
    perf_counter = time.perf_counter
    monotonic_ns = time.monotonic_ns
    time_ns = time.time_ns
    time = time.time
    get_threshold: Any = getattr(gc, "get_threshold", None)  # PyPy has none
    collect = gc.collect
    collects = gc.isenabled
    get_switch_interval = sys.getswitchinterval
    set_switch_interval = sys.setswitchinterval
