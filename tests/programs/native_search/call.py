"""call.py LIBRARY FUNCTION [fixed]"""

import ctypes
import sys

function = ctypes.CDLL(sys.argv[1])[sys.argv[2]]
function.restype = ctypes.c_bool
callback = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: len([1]))
assert function(callback if sys.argv[2] == "calls_back" else "fixed" in sys.argv)
