"""The functions of the C library that `--native` preloads (`agent/native/c/`), as far as a search needs them."""

from __future__ import annotations

import os
import struct
import sys

from . import native, origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterator

    # The question, the caller, the object, a value, the nanoseconds, whether the thread has the GIL, and its stack.
    Ask = Callable[[int, int, int, int, int, int, Any, int], int]

# As in `control.h`, `traps.h` and `processor.h`.
LOCKS, UNLOCKS, AWAITS, SIGNALS, POSTS, TAKES, MEETS, JOINS, ACCESSES = range(9)
STARTS, HAS_STARTED, HAS_NOT_STARTED, BEGINS, ENDS, WAITS, TAKES_THE_GIL = range(9, 16)
SLEEPS, YIELDS, READS_THE_CLOCK, SPINS, WAKES = range(16, 21)
NOT_CONTROLLED, GO_ON, TIMED_OUT, WAKE_UP = range(4)
SWITCH_POINT, LOOK_FROM_HERE = 1, 2
IS_A_WRITE, IS_ATOMIC, HAS_THE_GIL = 1, 2, 4

_ACCESS = struct.Struct("QQII")  # the instruction, the address, the stretch and the flags
_ENCODING = sys.getfilesystemencoding(), "surrogateescape"
_gil_is_enabled: Callable[[], bool] = getattr(sys, "_is_gil_enabled", lambda: True)
_made: list[Library] = []


def is_there() -> bool:
    return native.IS_AVAILABLE and hasattr(native.ctypes.pythonapi, "harness_native_control")


def interrupts() -> bool:
    """Whether native code has called the scheduler on this thread. A sleep or a semaphore then gives EINTR."""
    return any(library.interrupt() for library in _made[:1])


def puts_off(number: int) -> bool:
    """The same question. The signal then comes again after that call."""
    return any(library.put_off(number) for library in _made[:1])


def word_at(address: int) -> Any:
    """Its `value` is what those four bytes hold at the moment."""
    return native.ctypes.c_uint32.from_address(address)


class Library:
    """No call of it gives the GIL up, or runs Python code that has switch points."""

    def __init__(self, ask: Ask) -> None:
        ctypes = native.ctypes
        self._all, address, number = ctypes.PyDLL(None), ctypes.c_size_t, ctypes.c_int
        parameters = number, address, address, ctypes.c_uint32, ctypes.c_int64, number, ctypes.POINTER(address), number
        self._ask = ctypes.CFUNCTYPE(ctypes.c_long, *parameters)(ask)
        self._bias, self._folder = address(), os.getcwd()
        self._control = self._function("control", None, ctypes.c_void_p, number, number)
        self._library_at = self._function("library_at", ctypes.c_char_p, address, number, ctypes.POINTER(address))
        self._address_of = self._function("address_of", address, ctypes.c_char_p, address)
        self.is_a_librarys = self._function("is_library", number, address)
        self.set_trap = self._function("set_trap", number, address, number)
        self.remove_trap = self._function("remove_trap", None, address, number)
        self.byte_at = self._function("byte_at", number, address)
        self.nudge = self._function("nudge", None, number)
        self.withdraw_the_nudge = self._function("withdraw_the_nudge", None)
        self.interrupt, self.put_off = self._function("interrupt", number), self._function("put_off", number, number)
        self._ensure = self._all.PyGILState_Ensure  # A later lookup could wait for the loader's lock.
        self.runner = number.in_dll(self._all, "harness_native_runner")
        self._log = ctypes.addressof(ctypes.c_char.in_dll(self._all, "harness_native_log"))
        counts = [(name, ctypes.c_uint32) for name in ("logged", "thread", "stretch")]
        layout = type("Survey", (ctypes.Structure,), {"_fields_": [("steps_left", ctypes.c_long), *counts]})
        self.survey = layout.in_dll(self._all, "harness_native_survey")  # type: ignore[attr-defined]
        self._all.harness_native_install_nudges()
        self.can_step = bool(self._all.harness_native_install_traps())
        self._with_stacks = self._with_a_gil = False
        self._in_an_extension: dict[int, bool] = {}
        _made.append(self)

    def _function(self, name: str, result: Any, *parameters: Any) -> Any:
        function = self._all[f"harness_native_{name}"]
        function.restype, function.argtypes = result, parameters
        return function

    def take_control(self, *, with_stacks: bool) -> None:
        self._with_stacks, self._with_a_gil = with_stacks, _gil_is_enabled()
        self._control(self._ask, with_stacks, self._with_a_gil)

    def has_missed_the_gil(self) -> bool:
        """On a free-threaded build, an import may switch it on. The library knows of that from here on."""
        if self._with_a_gil or not _gil_is_enabled():
            return False
        self.take_control(with_stacks=self._with_stacks)
        return True

    def let_go(self) -> None:
        self._control(None, False, self._with_a_gil)
        self.withdraw_the_nudge()

    def keep_the_thread_state(self) -> None:
        """For good. To make one for each question is slow, and to delete it takes a lock that a fork may hold."""
        self._ensure()

    def locate(self, address: int, *, is_code: bool = True) -> tuple[str, int]:
        """The library whose code or static variable is there, and the offset in it."""
        path = self._library_at(address, is_code, self._bias)
        if not path:
            return "", 0
        name = path.decode(*_ENCODING)
        return name if name.startswith("/") else f"{self._folder}/{name}", address - self._bias.value

    def is_in_an_extension(self, address: int) -> bool:
        """Python's own extension modules do not count, nor what `ctypes` calls through."""
        if address not in self._in_an_extension:
            path = self.locate(address)[0] if address and self.is_a_librarys(address) else ""
            self._in_an_extension[address] = bool(path) and not origins.is_standard(path) and "/libffi" not in path
        return self._in_an_extension[address]

    def address_of(self, name: str, offset: int) -> int:
        """It is 0 unless a library of that name is loaded, and has code there."""
        return int(self._address_of(name.encode(*_ENCODING), offset))

    def accesses(self) -> Iterator[tuple[int, int, int, int]]:
        """What the survey has logged."""
        return _ACCESS.iter_unpack(native.read(self._log, self.survey.logged * _ACCESS.size))
