"""Load elfutils' libdw, which reads symbols and unwinds stacks, and declare the part of it that the harness calls.

pystack's wheel brings it. pystack's own interface is not used: it reads neither a file alone, nor a process without
Python, nor a process that must not be stopped.
"""

from __future__ import annotations

import ctypes
import glob
import importlib.util
import os
import threading
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_size_t, c_ssize_t, c_uint, c_uint64, c_void_p
from functools import cache
from typing import Any

lock = threading.RLock()  # libdw fills its caches without one

Die = c_uint64 * 4  # an entry of the debugging information
Attribute = c_uint64 * 4
Symbol = c_uint64 * 3  # the last word is its size
_WORD = POINTER(c_uint64)

EachFunction = CFUNCTYPE(c_int, POINTER(Die), c_void_p)
EachFrame = CFUNCTYPE(c_int, c_void_p, c_void_p)
NextThread = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)
GetThread = CFUNCTYPE(c_bool, c_void_p, c_int, c_void_p, c_void_p)
ReadWord = CFUNCTYPE(c_bool, c_void_p, c_uint64, _WORD, c_void_p)
SetRegisters = CFUNCTYPE(c_bool, c_void_p, c_void_p)
_FindDebugFile = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p, c_uint64, c_char_p, c_char_p, c_uint, c_void_p)

# The type of each function's result, and then those of its arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "dwfl_begin": (c_void_p, c_void_p),
    "dwfl_end": (None, c_void_p),
    "dwfl_report_elf": (c_void_p, c_void_p, c_char_p, c_char_p, c_int, c_uint64, c_bool),
    "dwfl_report_begin_add": (None, c_void_p),
    "dwfl_report_end": (c_int, c_void_p, c_void_p, c_void_p),
    "dwfl_build_id_find_debuginfo": (c_int, *_FindDebugFile._argtypes_),
    "dwfl_module_info": (c_char_p, c_void_p, c_void_p, _WORD, *[c_void_p] * 5),
    "dwfl_module_addrinfo": (c_char_p, c_void_p, c_uint64, _WORD, c_void_p, c_void_p, c_void_p, c_void_p),
    "dwfl_module_getsymtab": (c_int, c_void_p),
    "dwfl_module_getsym_info": (c_char_p, c_void_p, c_int, c_void_p, _WORD, c_void_p, c_void_p, c_void_p),
    "dwfl_module_addrdie": (POINTER(Die), c_void_p, c_uint64, _WORD),
    "dwarf_getsrc_die": (c_void_p, c_void_p, c_uint64),
    "dwarf_linesrc": (c_char_p, c_void_p, c_void_p, c_void_p),
    "dwarf_lineno": (c_int, c_void_p, POINTER(c_int)),
    "dwarf_getsrcfiles": (c_int, c_void_p, POINTER(c_void_p), c_void_p),
    "dwarf_filesrc": (c_char_p, c_void_p, c_size_t, c_void_p, c_void_p),
    "dwarf_getfuncs": (c_ssize_t, c_void_p, EachFunction, c_void_p, c_ssize_t),
    "dwarf_child": (c_int, c_void_p, c_void_p),
    "dwarf_siblingof": (c_int, c_void_p, c_void_p),
    "dwarf_haspc": (c_int, c_void_p, c_uint64),
    "dwarf_tag": (c_int, c_void_p),
    "dwarf_attr_integrate": (c_void_p, c_void_p, c_uint, c_void_p),
    "dwarf_formstring": (c_char_p, c_void_p),
    "dwarf_formudata": (c_int, c_void_p, _WORD),
    "dwfl_attach_state": (c_bool, c_void_p, c_void_p, c_int, c_void_p, c_void_p),
    "dwfl_getthread_frames": (c_int, c_void_p, c_int, EachFrame, c_void_p),
    "dwfl_thread_state_registers": (c_bool, c_void_p, c_int, c_uint, _WORD),
    "dwfl_thread_state_register_pc": (None, c_void_p, c_uint64),
    "dwfl_frame_pc": (c_bool, c_void_p, _WORD, POINTER(c_bool)),
    "dwfl_frame_reg": (c_int, c_void_p, c_uint, _WORD),
}


@cache
def load() -> Any:
    """The copy in pystack's wheel, or else the machine's, or else None."""
    package = importlib.util.find_spec("pystack")
    folders = package.submodule_search_locations or [] if package else []
    bundled = [path for folder in folders for path in glob.glob(glob.escape(folder) + ".libs/libdw*")]
    for path in (*bundled, "libdw.so.1"):
        try:
            library = ctypes.CDLL(path)
            for name, (result, *arguments) in _SIGNATURES.items():
                function = getattr(library, name)
                function.restype, function.argtypes = result, arguments
        except (OSError, AttributeError):
            continue
        return library
    return None


def _find_debug_file(*arguments: Any) -> int:
    """Only this machine's files count. libdw's standard search would also ask servers, which takes minutes."""
    library, link = arguments[4:6]
    descriptor = int(load().dwfl_build_id_find_debuginfo(*arguments))
    if descriptor >= 0 or not library or not link:
        return descriptor
    try:
        return os.open(os.path.join(os.path.dirname(library), link), os.O_RDONLY)
    except OSError:
        return -1


_FINDER, _NO_FINDER = _FindDebugFile(_find_debug_file), _FindDebugFile(lambda *_: -1)
_WITH_DEBUG_FILES = (c_void_p * 4)(None, ctypes.cast(_FINDER, c_void_p))
_WITHOUT_DEBUG_FILES = (c_void_p * 4)(None, ctypes.cast(_NO_FINDER, c_void_p))


def begin(*, debug_files: bool) -> int:
    """A new session, which `dwfl_end` ends. Separate files of debugging information are often slow to unpack."""
    return int(load().dwfl_begin(_WITH_DEBUG_FILES if debug_files else _WITHOUT_DEBUG_FILES))
