"""Whether the interpreter would run code on some thread that the thread's own instructions do not call."""

from __future__ import annotations

import sys

from . import native, versions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Iterator

_TOOLS = 6  # of sys.monitoring


def _function(name: str, *arguments: Any) -> Any:
    """With a prototype of its own, since `pythonapi.NAME` is shared with the program."""
    return native.ctypes.PYFUNCTYPE(native.ctypes.c_size_t, *arguments)((name, native.ctypes.pythonapi))


if native.ctypes:
    _first_interpreter = _function("PyInterpreterState_Head")
    _next_interpreter = _function("PyInterpreterState_Next", native.ctypes.c_size_t)
    _first_thread = _function("PyInterpreterState_ThreadHead", native.ctypes.c_size_t)
    _next_thread = _function("PyThreadState_Next", native.ctypes.c_size_t)


def _thread_states() -> Iterator[int]:
    """Their addresses. The caller must keep the GIL."""
    interpreter = _first_interpreter()
    while interpreter:
        state = _first_thread(interpreter)
        while state:
            yield state
            state = _next_thread(state)
        interpreter = _next_interpreter(interpreter)


def is_monitored(code: CodeType) -> bool:
    """The events that are set for one piece of code outlive the tool that set them."""
    monitoring = getattr(sys, "monitoring", None)
    return monitoring is not None and any(monitoring.get_local_events(tool, code) for tool in range(_TOOLS))


def any_is_set() -> bool:
    """A trace or profile function, a monitoring tool, or an exception that a thread is yet to raise."""
    monitoring = getattr(sys, "monitoring", None)
    if monitoring and any(monitoring.get_tool(tool) or monitoring.get_events(tool) for tool in range(_TOOLS)):
        return True
    word = native.ctypes.c_size_t.from_address
    return any(word(state + offset).value for state in _thread_states() for offset in versions.THREAD_HOOK_OFFSETS)
