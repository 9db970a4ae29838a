"""Which native code runs in one piece, as the explorer takes it to. Any other may let threads run in its midst."""

from __future__ import annotations

import _io
import os
import sys

from ...cpython import versions
from ...cpython.sites.steps import words
from . import kinds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The manners of native code.
KEEPS_THE_GIL = 0  # unless it calls back into Python
WORKS_ON_ARGUMENTS = 1  # It may drop the GIL, and then works on nothing else.
CALLS_THE_KERNEL = 2  # The same, and the kernel keeps single system calls in order.
UNKNOWN = 3

_KEEP_THE_GIL = words("""
    builtins sys gc time types itertools functools _functools operator _operator collections _collections weakref
    _weakref _abc _asyncio _contextvars _random _struct struct array _json _pickle _sre re _string _codecs _warnings
    _thread _queue datetime _datetime decimal _decimal typing _typing unicodedata _stat _statistics _csv atexit _ast
    ast _opcode _imp marshal
""")
_WORK_ON_ARGUMENTS = words("zlib binascii _hashlib _md5 _sha1 _sha2 _sha256 _sha512 _blake2")
_CALL_THE_KERNEL = words("posix os io _io _socket select fcntl mmap importlib _frozen_importlib")
_FILES = (_io.TextIOWrapper, _io.BufferedReader, _io.BufferedWriter, _io.BufferedRandom, _io.BufferedRWPair, _io.FileIO)
_ATOMIC_WRITE = 4096  # bytes; others may see a part of a longer one
# A class of an extension that names no module claims to be built in, so the real ones are listed.
_BUILT_IN_CLASSES = words("""
    memoryview managedbuffer cell frame traceback coroutine coroutine_wrapper async_generator async_generator_asend
    async_generator_athrow weakref weakproxy weakcallableproxy getset_descriptor member_descriptor Context ContextVar
    classmethod_descriptor builtin_function_or_method method method-wrapper Struct Token TaskStepMethWrapper
    TaskWakeupMethWrapper
""")
_IN_MEMORY = words("StringIO BytesIO")
# What a free-threaded build does to a built-in container in one piece, even for a reader that takes no lock.
ATOMIC_METHODS = words("append appendleft pop popleft get setdefault add discard keys values items __len__")

_known: dict[int, tuple[type, int]] = {}


def of_module(name: str) -> int:
    package = name.partition(".")[0]
    if package in _KEEP_THE_GIL:
        return WORKS_ON_ARGUMENTS if versions.IS_FREE_THREADED else KEEPS_THE_GIL
    if package in _CALL_THE_KERNEL:
        return CALLS_THE_KERNEL
    return WORKS_ON_ARGUMENTS if package in _WORK_ON_ARGUMENTS else UNKNOWN


def _of_base(base: type) -> int:
    if base.__module__ == "builtins" and base.__name__ not in _BUILT_IN_CLASSES:
        return UNKNOWN
    if base.__module__ == "_io" and base.__name__ in _IN_MEMORY:
        return of_module("builtins")
    return of_module(str(base.__module__))


def of_class(kind: type) -> int:
    """The first native class among its bases decides."""
    if id(kind) not in _known:
        base = next((base for base in kind.__mro__ if kinds.has_native_insides(base)), None)
        _known[id(kind)] = kind, of_module("builtins") if base is None else _of_base(base)
    return _known[id(kind)][1]


def is_a_file(value: object) -> bool:
    """One call on a file object may make several system calls."""
    return issubclass(type(value), _FILES)


def is_written_in_parts(value: Any) -> bool:
    if type(value) is memoryview:
        return value.nbytes > _ATOMIC_WRITE
    return type(value) in (bytes, bytearray) and len(value) > _ATOMIC_WRITE


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


_OUTPUTS = {_identity(status) for status in (os.stat(os.devnull), os.fstat(1), os.fstat(2))}


def is_only_for_the_user(file: Any) -> bool:
    """Whether it is standard output or error, and leads to no pipe or file that the program could read back."""
    if file is None or id(file) not in (id(sys.__stdout__), id(sys.__stderr__)):
        return False
    try:
        return _identity(os.fstat(file.fileno())) in _OUTPUTS
    except (OSError, ValueError):
        return False
