"""Have a thread that crashes write its registers, its stack and its process's mappings to a file.

The process is dead before the harness hears of it, so this takes a signal handler. One in Python would need the GIL and
a sound heap, and one in C would need a compiler. This one is a few instructions of x86-64 that only make system calls.
"""

from __future__ import annotations

import os
import sys

from . import native

_PAGE = 4096
_PREVIOUS, _PATH, _MAPS = _PAGE, _PAGE + 8, 2 * _PAGE + 8  # offsets from the code; the buffer is at 0x2100
_SIGNALS = (4, 6, 7, 8, 11)  # SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV
_FLAGS, _SA_SIGINFO = 136, 4  # the first is an offset in `struct sigaction`, which starts with the handler

_CODE = (
    "f30f1efa"  # endbr64
    "57"  # push rdi
    "56"  # push rsi
    "52"  # push rdx
    # Make the file. Of several threads that crash, only the first succeeds.
    "488d3dfa0f0000"  # lea rdi, [PATH]
    "bec1000000"  # mov esi, 0xc1  (O_WRONLY | O_CREAT | O_EXCL)
    "ba80010000"  # mov edx, 0o600
    "b802000000"  # mov eax, 2  (open)
    "0f05"  # syscall
    "85c0"  # test eax, eax
    "0f88a0000000"  # js done
    # Write the thread's id, the handler's three arguments, and the registers from the signal's context.
    "4189c0"  # mov r8d, eax
    "b8ba000000"  # mov eax, 186  (gettid)
    "0f05"  # syscall
    "50"  # push rax
    "4489c7"  # mov edi, r8d
    "4889e6"  # mov rsi, rsp
    "ba20000000"  # mov edx, 32
    "b801000000"  # mov eax, 1  (write)
    "0f05"  # syscall
    "58"  # pop rax
    "488b3424"  # mov rsi, [rsp]
    "4883c628"  # add rsi, 40
    "ba88000000"  # mov edx, 136
    "b801000000"  # mov eax, 1  (write)
    "0f05"  # syscall
    # Write 64 pages of the stack. The kernel skips a page that is not there.
    "488b7678"  # mov rsi, [rsi+120]
    "4881e600f0ffff"  # and rsi, -4096
    "ba00100000"  # mov edx, 4096
    "4189d2"  # mov r10d, edx
    "b812000000"  # page: mov eax, 18  (pwrite)
    "0f05"  # syscall
    "4801d6"  # add rsi, rdx
    "4901d2"  # add r10, rdx
    "4981fa00100400"  # cmp r10, 0x41000
    "72ea"  # jb page
    # Append /proc/self/maps.
    "4c89d6"  # mov rsi, r10
    "31d2"  # xor edx, edx
    "b808000000"  # mov eax, 8  (lseek)
    "0f05"  # syscall
    "488d3d731f0000"  # lea rdi, [MAPS]
    "31f6"  # xor esi, esi
    "b802000000"  # mov eax, 2  (open)
    "0f05"  # syscall
    "4189c1"  # mov r9d, eax
    "488d3558200000"  # lea rsi, [BUFFER]
    "4489cf"  # copy: mov edi, r9d
    "ba000f0000"  # mov edx, 0xf00
    "31c0"  # xor eax, eax  (read)
    "0f05"  # syscall
    "4885c0"  # test rax, rax
    "7e0e"  # jle done
    "4489c7"  # mov edi, r8d
    "89c2"  # mov edx, eax
    "b801000000"  # mov eax, 1  (write)
    "0f05"  # syscall
    "ebe1"  # jmp copy
    # Go on to the handler that was there before.
    "5a"  # done: pop rdx
    "5e"  # pop rsi
    "5f"  # pop rdi
    "ff25300f0000"  # jmp [PREVIOUS]
)

_address = 0


def write_to(path: str) -> None:
    name = os.fsencode(path) + b"\0"
    if _address and len(name) <= _MAPS - _PATH:
        native.write(_address + _PATH, name)


def install() -> None:
    """Put the handler in front of faulthandler's. Where that cannot be done, a crash has only its Python stacks."""
    global _address
    if not _address and _is_possible():
        _address = native.map_code(bytes.fromhex(_CODE), 3 * _PAGE)
    if not _address:
        return
    native.write(_address + _MAPS, b"/proc/self/maps\0")
    actions = [native.signal_action(number) for number in _SIGNALS]
    previous = actions[0].raw[:8]
    # Only faulthandler has one handler for them all. The numbers 0 and 1 stand for no handler.
    if int.from_bytes(previous, "little") in (0, 1, _address) or any(one.raw[:8] != previous for one in actions):
        return
    if native.read(_address + _PREVIOUS, 8) not in (bytes(8), previous):  # the program's own, which may call this one
        return
    native.write(_address + _PREVIOUS, previous)
    for number, action in zip(_SIGNALS, actions):
        action[:8] = _address.to_bytes(8, "little")
        action[_FLAGS] = action.raw[_FLAGS] | _SA_SIGINFO
        native.restore_signal_action(number, action)


def _is_possible() -> bool:
    """A sanitizer reports crashes itself."""
    is_x86_64 = sys.platform == "linux" and os.uname().machine == "x86_64" and sys.maxsize > 2**32
    return is_x86_64 and native.IS_AVAILABLE and not native.sanitizer_variable()
