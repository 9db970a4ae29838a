"""Tell the shared libraries that any program has from those that say whose code a thread is in."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .evidence import Frame, Stack

_C_LIBRARY = re.compile(r"(libc|libpthread|ld-musl[^.]*|ld-linux[^.]*)[.-]")
_LANGUAGE_RUNTIMES = ("libstdc++", "libc++", "libgcc")
_INTERPRETER = re.compile(r"(lib)?python[\d.]*[a-z]{0,3}($|[.-])")
_OTHER_RUNTIMES = re.compile(r"lib(m|dl|rt|[amt]san|std)[.-]|\[vdso\]")
_OPENMP = re.compile(r"lib(gomp|omp|iomp5)[.-]")
_WAITING_MODULES = ("select", "_socket", "_ssl", "_queue", "_multiprocessing", "_asyncio", "_posixsubprocess")
_FOREIGN_CALLS = ("libffi", "_ctypes")
_STANDARD_FUNCTION = re.compile(
    r"(std|core|alloc|__gnu_cxx|__cxxabiv1|__rustc)::|__gthread_|__cxa_|__rust_|rust_begin_unwind"
    r"|execute_native_thread_routine"
)
_STANDARD_SOURCE = re.compile(r"/include/(.+/)?c\+\+/|/include/(.+/)?bits/|^/rustc/|/rustlib/src/|^/rust/deps/")
OUR_LIBRARY_CRASHED = "The library that --native preloads has crashed; please report this. Try --runs N without it."


def is_c_library(name: str) -> bool:
    return bool(_C_LIBRARY.match(name))


def is_interpreter(name: str) -> bool:
    return bool(_INTERPRETER.match(name))


def is_shared_by_all(name: str) -> bool:
    return is_interpreter(name) or name.startswith((*_LANGUAGE_RUNTIMES, *_FOREIGN_CALLS))


def is_preloaded(name: str) -> bool:
    """Whether it is the library of `--native`."""
    return "harness-native" in name


def is_our_fault(crashed: Stack) -> bool:
    """The preloaded library has one function in which it crashes on the program's bad pointer, as libc would."""
    return any(is_preloaded(library_of(one)) and not one.function.startswith("read_the_object") for one in crashed[:1])


def only_relays(name: str) -> bool:
    """Whether it is the C library or the harness's own preloaded one, which wait only for their callers."""
    return is_c_library(name) or is_preloaded(name)


def is_runtime(name: str) -> bool:
    """Whether it is libc, a language's runtime, the interpreter or the harness's own preloaded library."""
    return only_relays(name) or is_shared_by_all(name) or bool(_OTHER_RUNTIMES.match(name))


def library_of(frame: Frame) -> str:
    """The name of the file that a native frame's code is in."""
    return (frame.library or frame.file).removesuffix(" (deleted)").rpartition("/")[2]


def has_symbol(frame: Frame) -> bool:
    """Without one, a native frame is called after its library and its offset."""
    return not frame.function.startswith(f"{library_of(frame)}+")


def is_folded(frame: Frame) -> bool:
    """Whether a native frame is of a runtime or of a standard library, and so says nothing about whose code it is."""
    if frame.origin != "native":
        return False
    if is_runtime(library_of(frame)) or "/lib-dynload/" in frame.library:
        return True
    return bool(_STANDARD_FUNCTION.match(frame.function) or _STANDARD_SOURCE.search(frame.file))


def own_frames(stack: Stack) -> Stack:
    return tuple(frame for frame in stack if not is_folded(frame))


def telling_frames(stack: Stack) -> Stack:
    """For a story. OpenMP's runtime only carries out what the program's own lines say."""
    return tuple(
        frame for frame in own_frames(stack) if frame.origin != "native" or not _OPENMP.match(library_of(frame))
    )


def split_at_python(stack: Stack) -> tuple[Stack, Stack]:
    """The native frames that the innermost Python frame has called, and those that have led to it."""
    found = (index for index, frame in enumerate(stack) if "PyEval_EvalFrame" in frame.function)
    first = next(found, len(stack))
    return stack[:first], stack[first:]


def retries_interrupted_calls(names: Sequence[str]) -> bool:
    """Whether a stack's libraries are only the interpreter and its own modules, which handle EINTR. Others may not."""
    return all(is_interpreter(name) or name.partition(".cpython-")[0] in _WAITING_MODULES for name in names[:2])


def waiting_in(names: Sequence[str]) -> str:
    """Which of a stack's libraries, innermost first, is the one that waits. A runtime waits for its caller."""
    caller = next((name for name in names if not name.startswith(_LANGUAGE_RUNTIMES)), "")
    return caller if caller and not is_shared_by_all(caller) else next(iter(names), "")
