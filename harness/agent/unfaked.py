"""The system's own functions, whatever the tested code fakes.

pyfakefs and freezegun search the globals of every module for what they replace, so `from os import write` does not
protect a function. They do not look inside a class.
"""

import fcntl
import io
import os
import time


class Real:
    open = os.open
    close = os.close
    dup2 = os.dup2
    write = os.write
    fstat = os.fstat
    listdir = os.listdir
    readlink = os.readlink
    getpid = os.getpid
    fcntl = fcntl.fcntl
    FileIO = io.FileIO
    monotonic = time.monotonic
