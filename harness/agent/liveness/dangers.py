"""What running code could do to a wait without getting at it: end the process, signal it, or find anything at all."""

from __future__ import annotations

import builtins
import os
import sys
from types import BuiltinFunctionType, FunctionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Collection

    from .bytecode import Mentions

# Whose code it is. The standard library, the event loops and the kit are trusted to use their powers only when asked.
STANDARD, LIBRARY, USER = range(3)
_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
STANDARD_MODULES = getattr(sys, "stdlib_module_names", ())
_LOOPS = ("trio", "anyio", "sniffio", "outcome", "uvloop", "attr", "typing_extensions.py")  # and what they use
_KIT = os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(__file__))), "kit")
_DISPATCHERS = ("xmlrpc/server.py", "multiprocessing/managers.py")  # they call methods by names from outside
_HIDES_CALLBACKS = ("_tkinter", "_sqlite3", "sqlite3", "xml.etree.ElementTree", "pyexpat")

_EXITS = {"_exit", "abort", "execv", "execve", "interrupt_main", "raise_signal", "pthread_kill", "alarm", "setitimer"}
_EXITS |= {"dump_traceback_later", "setrlimit"}
_KILLS = {"kill", "killpg", "pidfd_send_signal"}
_STARTS = {"system", "popen", "posix_spawn", "posix_spawnp", "fork_exec", "run_process", "open_process"}
_DEADLY_NAMES = _KILLS | _STARTS | {"_exit", "interrupt_main", "terminate", "send_signal"}
_DEADLY_NAMES |= {"subprocess_exec", "subprocess_shell", "PyThreadState_SetAsyncExc"}
_REFLECTION = {"eval", "exec", "globals", "getattr", "vars", "__import__", "import_module", "run_path", "run_module"}
_REFLECTION |= {"get_objects", "get_referrers", "get_referents", "collect", "getmembers", "attrgetter", "methodcaller"}
_REFLECTIVE_NAMES = {"__dict__", "__globals__", "__closure__", "__getattribute__", "__subclasses__", "f_locals"}
_REFLECTIVE_NAMES |= {"f_globals", "__annotations__", "__getstate__", "__reduce__", "__reduce_ex__"}
# These find code by a name in a string, or among the callbacks that the interpreter keeps.
_REFLECTION |= {"getsignal", "_run_exitfuncs", "fork"}
_REFLECTIVE_MODULES = {"pickle", "_pickle", "pkgutil", "pydoc", "timeit", "code", "doctest", "logging.config"}
_CENSUSES = {"all_tasks", "current_root_task", "active_children"}
_ON_DESCRIPTORS = {"read", "write", "writev", "close", "closerange", "dup", "dup2", "eventfd_write", "sendfile"}
_OPENERS = {"open", "fdopen", "FileIO", "socket", "fromfd"}
_FAILING_NAMES = {"cancel", "set_exception", "timeout", "timeout_at", "wait_for", "fail_after", "fail_at", "result"}
_FAILING_NAMES |= {"next", "pop", "popleft", "remove", "index", "int", "open", "exit", "put_nowait", "get_nowait"}
_FAILING_NAMES |= {"send", "send_nowait", "send_all", "sendall", "write", "drain", "receive", "recv", "read"}

_origins: dict[str, int] = {}


def origin_of_file(path: str) -> int:
    if path not in _origins:
        _, installed, rest = path.rpartition("-packages" + os.sep)
        is_standard = not installed and path.startswith((_STANDARD_FOLDER, "<frozen"))
        trusted = is_standard or path.startswith(_KIT) or rest.partition(os.sep)[0] in _LOOPS
        _origins[path] = LIBRARY if path.endswith(_DISPATCHERS) else STANDARD if trusted else USER - bool(installed)
    return _origins[path]


def origin_of_module(name: object) -> int:
    """An extension's types often name a module that does not exist."""
    module = sys.modules.get(name) if type(name) is str else None
    if name in _HIDES_CALLBACKS:
        return LIBRARY
    if module is None:
        return STANDARD if type(name) is str and name in STANDARD_MODULES else LIBRARY
    path = object.__getattribute__(module, "__dict__").get("__file__")
    return origin_of_file(path) if type(path) is str else USER if name == "__main__" else STANDARD


def origin_of_code(code: CodeType, space: dict[str, Any]) -> int:
    """Generated code, such as a dataclass's methods, belongs to the module that it was made for."""
    name = code.co_filename
    is_generated = name[:1] == "<" and not name.startswith("<frozen") and space.get("__name__") != "__main__"
    return origin_of_module(space.get("__name__")) if is_generated else origin_of_file(name)


class Dangers:
    def __init__(self) -> None:
        self.unknown = False  # it could do anything to any process of the tree
        self.exits = False  # end or signal its own process
        self.kills = False  # another process, which is taken to be its child
        self.leaves = False  # raise what an event loop lets through
        self.reaches_all = False  # get at any object
        self.uses_numbers = self.uses_any_descriptor = False  # of descriptors
        self.releases = False  # a lock, by hand
        self.fails = False  # raise an exception, or cancel a task

    def reflects(self, origin: int) -> None:
        self.reaches_all |= origin != STANDARD
        self.unknown |= origin == USER

    def see_code(self, found: Mentions, origin: int) -> None:
        if origin == STANDARD:
            return
        names = {*found.names, *found.own, *(name for chain in found.chains for name in chain)}
        if found.computes_names or not _REFLECTIVE_NAMES.isdisjoint(names):
            self.reflects(origin)
        self.fails |= found.may_fail or not _FAILING_NAMES.isdisjoint(names)
        self.leaves |= not {"SystemExit", "KeyboardInterrupt", "exit", "quit"}.isdisjoint(names)
        if origin == USER:
            self.unknown |= not _DEADLY_NAMES.isdisjoint(names)
            self.releases |= not {"release", "__exit__"}.isdisjoint(names)

    def see_value(self, value: Any, origin: int, beside: Collection[str] = ()) -> None:
        """`origin` is that of whoever refers to it, in code that has the names `beside`."""
        kind = type(value)
        if value is sys.modules or value is vars(builtins):
            return self.reflects(origin)
        if kind is not BuiltinFunctionType and kind is not FunctionType and kind is not type:
            return None
        name, module = value.__name__, value.__module__
        if module is None:  # a bound method
            self.fails |= name in _FAILING_NAMES
        elif origin_of_module(module) == STANDARD:
            self._see_standard(name, module, origin, beside)
        elif kind is BuiltinFunctionType:  # native code keeps references that nobody can see
            self.reaches_all = True

    def _see_standard(self, name: str, module: str, origin: int, beside: Collection[str]) -> None:
        if (module, name) == ("sys", "exit"):
            self.leaves = True
        elif name in _KILLS:
            self.kills = True
            self.unknown |= origin == USER or (origin == LIBRARY and "getppid" in beside)
            self.exits |= origin == LIBRARY and "getpid" in beside
        elif module == "posix" and name in _ON_DESCRIPTORS:
            self.uses_numbers = True
            self.uses_any_descriptor |= origin == USER and bool(beside)  # its code may compute the number
        elif origin == STANDARD:
            pass
        elif name in _EXITS:
            self.exits |= origin == USER or "fork" not in beside
        elif name in _STARTS or module.endswith("subprocess"):
            self.unknown |= origin == USER
        elif name in _REFLECTION or module in _REFLECTIVE_MODULES:
            self.reflects(origin if beside or name in ("eval", "exec") else LIBRARY)
        elif name in _CENSUSES or (name, module) == ("enumerate", "threading"):
            self.reaches_all = True
        elif name in _OPENERS:
            self.uses_numbers = True
