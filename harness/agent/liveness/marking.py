"""Mark all that running code can get at.

Every module can be reached from everywhere, so a global or an attribute is followed only once running code mentions its
name. All else is followed as the garbage collector would. A mark too many costs a proof; one too few is a false `hung`.
"""

from __future__ import annotations

import builtins
import gc
import sys
from _operator import attrgetter, methodcaller
from _weakref import CallableProxyType, ProxyType, ReferenceType, getweakrefs
from collections import deque
from types import (
    AsyncGeneratorType,
    BuiltinMethodType,
    CodeType,
    CoroutineType,
    FrameType,
    FunctionType,
    GeneratorType,
    MethodType,
    ModuleType,
)

from .. import native
from ..frames import naming, stacks, with_blocks
from ..hooks import locks, patching
from . import bytecode
from .bytecode import EVERY_NAME
from .dangers import STANDARD, STANDARD_MODULES, USER, Dangers, origin_of_code, origin_of_file, origin_of_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Collection, Iterable, Mapping

_INERT = {id(kind) for kind in (str, bytes, float, bool, type(None), FrameType, CodeType, object)}
_INERT |= {id(type(one)) for one in (int.real, slice.start, int.__add__, str.join)}  # they refer only to their class
_FRAME_OF = {id(GeneratorType): "gi_frame", id(CoroutineType): "cr_frame", id(AsyncGeneratorType): "ag_frame"}
_NATIVE_CODE = ("method_descriptor", "wrapper_descriptor", "instancemethod", "cython_function_or_method")
_CONSTRUCTORS = ("__new__", "__init__", "__post_init__", "__attrs_post_init__", "__init_subclass__")
_DESCRIPTIONS = ("__repr__", "__str__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")
# The interpreter's own code calls these by name, as it does special methods.
_PROTOCOLS = ("write", "flush", "read", "readinto", "readline", "fileno", "seek", "keys", "find_spec")
_STREAM_PROTOCOLS = (*_PROTOCOLS, "close", "send", "throw")  # of what `yield from` or an `io` class can wrap
_HEAP_TYPE = 1 << 9
# The standard library and the loops list all their threads, tasks and the like, but only for their own bookkeeping.
_BOOKKEEPING = {"_active", "_limbo", "_dangling", "_shutdown_locks", "_threads_queues", "_bootstrap", "_handlerList"}
_BOOKKEEPING |= {"_all_tasks", "_scheduled_tasks", "_eager_tasks", "_current_tasks", "_task_states", "modules"}
_BOOKKEEPING |= {"_finalizer_registry", "_afterfork_registry", "_at_fork_reinit_lock_weakset"}
_BOOKKEEPING |= {"_make_invoke_excepthook", "_gcd_import", "meta_path"}
_COUNT_CLIENTS = ("_attach", "_detach", "close")  # an asyncio server's methods that touch none of its clients
_ONLY_TYPES = ("typing", "typing_extensions")
_JOB = ("_target", "_args", "_kwargs")


def _is_worker(kind: type) -> bool:
    """A Thread or a Process."""
    return any("_bootstrap" in vars(base) for base in kind.__mro__)


def _closes(kind: type) -> bool:
    return (kind.__module__, kind.__name__) in (("_socket", "socket"), ("_io", "_IOBase"))


def _bound(method: Any, kind: type) -> object:
    """A class method has its class. Unlike a tuple, a bound method keeps the origin of whoever refers to it."""
    return MethodType(method.__func__, kind) if callable(method.__func__) else (method, kind)


def _called_by_name(kind: type) -> set[str]:
    """The methods that native code, or a standard module that is not loaded yet, may call."""
    is_stream = any(name in vars(base) for base in kind.__mro__ for name in ("__next__", "readable", "writable"))
    standard = [base for base in kind.__mro__ if origin_of_module(base.__module__) == STANDARD]
    overridden = () if _is_worker(kind) else (name for base in standard for name in vars(base))
    return {*(_STREAM_PROTOCOLS if is_stream else _PROTOCOLS), *overridden}.difference(_CONSTRUCTORS)


class Marker:
    def __init__(self, visit_specially: Callable[[Any], bool]) -> None:
        self.objects: dict[int, Any] = {}
        self.numbers: set[int] = set()
        self.released: set[int] = set()  # locks, by id, that it could release without naming the method
        self.by_users: set[str] = set()  # the attributes that code other than the standard library's mentions
        self.stacked: set[int] = set()  # addresses on value stacks, which are yet to be looked up
        self.dangers = Dangers()
        self._visit_specially = visit_specially
        self._work: deque[Any] = deque()
        # An attribute of `self` is mentioned only within a scope: the objects with a class from that code's module.
        self._mentioned: set[tuple[int, str]] = set()
        self._closed: dict[str, list[tuple[Collection[int], Any, int]]] = {}
        self._scopes: dict[int, Collection[int]] = {}
        self._contained: set[int] = set()  # in a container that can change
        self._scanned: set[tuple[int, int]] = set()

    def has(self, value: object) -> bool:
        return id(value) in self.objects

    def add(self, value: Any, origin: int = USER, beside: Collection[str] = ()) -> None:
        """`origin` and `beside` are as in `Dangers.see_value`."""
        kind = type(value)
        if kind is int:
            self.numbers.add(value)
        elif kind is patching.BuiltinWrapper:
            self.add(value.__wrapped__, origin, beside)
        elif kind is ModuleType:
            if (id(value), origin) not in self._scanned:
                self._scanned.add((id(value), origin))
                self._work.append((value, origin))
        elif id(kind) not in _INERT:
            self.dangers.see_value(value, origin, beside)
            if id(value) not in self.objects and value is not sys.modules and value is not vars(builtins):
                self.objects[id(value)] = value
                self._work.append((value, origin))

    def add_all(self, values: Iterable[Any], origin: int = USER) -> None:
        for value in values:
            self.add(value, origin)

    def work(self, most: int) -> bool:
        """Visit some of what has been added. False if nothing was left."""
        had_work = bool(self._work)
        while self._work and most:
            self._visit(*self._work.popleft())
            most -= 1
        return had_work

    def add_thread(self, frames: list[FrameType]) -> None:
        """`frames` are innermost first."""
        for frame in frames:
            code, variables = frame.f_code, with_blocks.variables(frame)
            if stacks.is_ours(code):
                self.add_all(variables.get(name) for name in ("self", "args"))
                continue
            if origin_of_file(code.co_filename) == STANDARD:
                if code.co_name in ("_bootstrap", "_bootstrap_inner"):  # a thread's or a worker process's first frame
                    break
                if code.co_name == "run":  # the target may have no frame
                    self.add_all(map(naming.attributes(variables.get("self")).get, _JOB))
            self._scan(code, frame.f_globals)
            self.add_all(variables.values() if variables is not frame.f_globals else ())
            self.stacked.update(with_blocks.Copy(frame).stack[: bytecode.stack_depth(code, frame.f_lasti)])

    def add_stacked(self) -> None:
        """A slot may be stale. Code that really holds a namespace got it by reflection, which its names show."""
        for value in with_blocks.alive_at(self.stacked).values():
            if not (type(value) is dict and (value is sys.modules or "__builtins__" in value or "__spec__" in value)):
                self.add(value, STANDARD if type(value) is ModuleType else USER)
        self.stacked.clear()

    def mention(self, name: str, scope: int = 0) -> None:
        if (scope, name) not in self._mentioned:
            self._mentioned.add((scope, name))
            for one in list(self._closed) if name == EVERY_NAME else [name] * (name in self._closed):
                for scopes, value, origin in self._closed[one]:
                    if not scope or scope in scopes:
                        self.add(value, origin)

    def add_space(self, space: Mapping[str, Any], scopes: Collection[int] = (), origin: int = USER) -> None:
        mentioned = self._mentioned
        is_open = any((scope, EVERY_NAME) in mentioned for scope in scopes)
        for name, value in space.items():
            if id(type(value)) in _INERT or (origin == STANDARD and (type(value) is int or name in _BOOKKEEPING)):
                continue
            if is_open or (0, name) in mentioned or any((scope, name) in mentioned for scope in scopes):
                self.add(value, origin)
            else:
                self._closed.setdefault(name, []).append((scopes, value, origin))

    def _scan(self, code: CodeType, space: dict[str, Any]) -> None:
        if (id(code), id(space)) in self._scanned:
            return
        self._scanned.add((id(code), id(space)))
        found, origin = bytecode.mentions(code), origin_of_code(code, space)
        self.dangers.see_code(found, origin)
        names = set(found.names)
        if found.computes_names and origin == STANDARD:  # as urllib looks for the methods of its handlers
            self.mention(EVERY_NAME, id(space))
        for first, *rest in found.chains:
            value, is_trusted = space.get(first, vars(builtins).get(first)), origin == STANDARD
            while type(value) is ModuleType and rest and not (is_trusted and rest[0] in _BOOKKEEPING):
                first = rest.pop(0)
                value = vars(value).get(first, vars(value).get("__getattr__"))
            if not (is_trusted and (type(value) is int or {first, *rest[:1]} & _BOOKKEEPING)):
                self._add_named(value, code, origin)
            names.update(rest)
        own = found.own - {"_clients"} if origin == STANDARD and code.co_name in _COUNT_CLIENTS else found.own
        for name in own:  # the user's function may be no method, although it has a `self`
            self.mention(name, id(space) if origin != USER or name == EVERY_NAME else 0)
        names.update(["__class__"] if origin == USER and ("type",) in found.chains else [])
        names.difference_update(() if origin == USER else _CONSTRUCTORS, ["modules"] if origin == STANDARD else ())
        for name in names:
            self.mention(name)
        self.by_users.update(names if origin != STANDARD else ())
        for level, name in found.imports:
            self._import(level, name, code, space, origin)
        for inner in found.inner:
            self._scan(inner, space)

    def _add_named(self, value: Any, code: CodeType, origin: int) -> None:
        """The standard library hands no module on: it only uses the attributes that it names on the spot."""
        if type(value) is ModuleType and origin == STANDARD:
            names = {*code.co_names, *(one for one in code.co_consts if type(one) is str)} - _BOOKKEEPING
            modules = [value]
            for module in modules:
                named = [one for one in map(vars(module).get, names) if type(one) is not int]
                modules += [one for one in named if type(one) is ModuleType and one not in modules]
                self.add_all((one for one in named if type(one) is not ModuleType), origin)
        else:
            self.add(value, origin, code.co_names)

    def _import(self, level: int, name: str, code: CodeType, space: dict[str, Any], origin: int) -> None:
        parts = [*str(space.get("__package__")).rsplit(".", level - 1)[:1], name] if level else [name]
        parts = ".".join(filter(None, parts)).split(".")
        for part in parts if origin != STANDARD else ():
            self.mention(part)
        for module in (parts[0], ".".join(parts)):
            self._add_named(sys.modules.get(module), code, origin)
        # A module that is not loaded yet is code that nobody has seen.
        is_new = ".".join(parts) not in sys.modules and parts[0] not in STANDARD_MODULES
        self.dangers.unknown |= is_new and origin == USER

    def _visit(self, value: Any, origin: int) -> None:
        kind = type(value)
        if kind is FunctionType:
            self._visit_function(value, origin)
        elif kind is ModuleType:
            self.add_space(vars(value), origin=origin)
        elif kind is BuiltinMethodType or kind is MethodType:
            self._visit_method(value, origin)
        elif id(kind) in _FRAME_OF:
            self._visit_suspended(value)
        elif kind is property or kind is staticmethod or kind is classmethod:
            self.add_all(gc.get_referents(value), origin)
        elif issubclass(kind, type):
            self._visit_class(value)
        elif not self._visit_specially(value):
            self._visit_instance(value)

    def _visit_function(self, function: FunctionType, origin: int) -> None:
        if stacks.is_ours(function.__code__):  # a wrapper
            captured = gc.get_referents(*(function.__closure__ or ()))
            return self.add_all([one for one in captured if type(one) is FunctionType], STANDARD)
        if function.__globals__.get("__name__") in _ONLY_TYPES:  # their caches refer to most classes
            self.mention("__origin__")
        else:
            self._scan(function.__code__, function.__globals__)
        own = origin_of_code(function.__code__, function.__globals__)
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
            self.add_all(gc.get_referents(cell), own if name == "__class__" else max(own, origin))
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self.add_all(defaults, own)
        return self.add_space(vars(function), origin=max(own, origin))

    def _visit_method(self, method: Any, origin: int) -> None:
        if type(method) is MethodType:
            self.add(method.__func__, origin)
            self.dangers.fails |= getattr(method.__func__, "__name__", "") == "cancel"
        if type(method.__self__) is not ModuleType:
            self.add(method.__self__, origin)
            if type(method) is BuiltinMethodType and method.__name__ in ("release", "release_lock", "__exit__"):
                self.released.add(id(method.__self__))
            self.by_users.add(getattr(getattr(method, "__func__", method), "__name__", ""))
        elif method is print or method is input:
            self.add(sys.stdout)

    def _visit_suspended(self, suspended: Any) -> None:
        frame = getattr(suspended, _FRAME_OF[id(type(suspended))])
        if frame is not None:
            self._scan(frame.f_code, frame.f_globals)
            parts = gc.get_referents(suspended if sys.version_info >= (3, 11) else frame)
            self.released.update(id(part) for part in parts if type(part) is locks.Lock)  # it may leave a `with`
            self.add_all(part for part in parts if part is not frame.f_globals and part is not frame.f_builtins)

    def _visit_class(self, kind: type) -> None:
        """Running code has the class itself, so it may make another."""
        self._open_class(kind)
        names = (*_CONSTRUCTORS, "run") if _is_worker(kind) else _CONSTRUCTORS
        for base in kind.__mro__[:-1]:
            self.add_all(map(vars(base).get, names), origin_of_module(base.__module__))
        if origin_of_module(type(kind).__module__) != STANDARD:
            self._open_class(type(kind))

    def _open_class(self, kind: type) -> Collection[int]:
        """Its scopes."""
        if id(kind) not in self._scopes:
            bases = [(base, origin_of_module(base.__module__)) for base in kind.__mro__[:-1]]
            scopes = self._scopes[id(kind)] = set()
            for base, _ in bases:
                scopes.add(id(getattr(sys.modules.get(base.__module__), "__dict__", base)))
                scopes.update(id(one.__globals__) for one in vars(base).values() if type(one) is FunctionType)
            called = _called_by_name(kind) if any(origin == USER for _, origin in bases) else ()
            for base, origin in bases:
                self._open_base(base, origin, kind, called if origin == USER else ())
        return self._scopes[id(kind)]

    def _open_base(self, base: type, origin: int, kind: type, called: Collection[str]) -> None:
        self.dangers.unknown |= base.__module__ == "_ctypes" and base.__name__.endswith("CFuncPtr")
        if base.__flags__ & _HEAP_TYPE or origin != STANDARD:
            space = {name: _bound(one, kind) if type(one) is classmethod else one for name, one in vars(base).items()}
            self.add_space({**space, "__class__": kind} if origin == USER else space, self._scopes[id(kind)], origin)
            for name, one in vars(base).items():
                is_native = type(one).__name__ in _NATIVE_CODE and getattr(one, "__objclass__", base) is base
                self.dangers.reaches_all |= is_native and origin != STANDARD
                is_special = type(name) is str and name[:2] == name[-2:] == "__" and name not in _CONSTRUCTORS
                is_special |= name in called
                if is_special and callable(one) and not (origin == STANDARD and name in _DESCRIPTIONS):
                    self.add(one, origin)

    def _visit_instance(self, value: Any) -> None:
        kind = type(value)
        if kind is ProxyType or kind is CallableProxyType or issubclass(kind, ReferenceType):
            return self.add(native.ctypes.py_object.from_address(id(value) + object.__basicsize__).value)
        if kind is attrgetter or kind is methodcaller:
            self._mention_held_names(*value.__reduce__())
        scopes, parts = self._open_class(kind), gc.get_referents(value)
        if kind.__dictoffset__ or kind.__flags__ & _HEAP_TYPE:
            stored = naming.attributes(value)
            if not issubclass(kind, (list, tuple, dict, set, deque)):
                named = {*map(id, stored.values()), id(naming.own_dictionary(value))}
                parts = [part for part in parts if id(part) not in named]
            if "_target" in stored and _is_worker(kind):
                has_begun = stored.get("_ident") or stored.get("_popen")
                stored = {name: one for name, one in stored.items() if not (has_begun and name in _JOB)}
                self.add_all([] if has_begun else [kind])
            self.add_space(stored, scopes)
            if id(value) in self._contained:  # to drop it would close them
                self.add_all(one for one in stored.values() if any(map(_closes, type(one).__mro__)))
        if issubclass(kind, (list, dict, set, deque)):
            self._contained.update(map(id, parts))
        self.add_all(part for part in parts if part is not kind)
        for reference in getweakrefs(value) if kind.__weakrefoffset__ else ():
            self._add_callback(gc.get_referents(reference))
        return None

    def _mention_held_names(self, maker: Any, arguments: tuple[Any, ...]) -> None:
        """With keywords, a `methodcaller` is made by a `partial` that has its name."""
        for path in (*getattr(maker, "args", ()), *arguments):
            for name in str.split(path, ".") if issubclass(type(path), str) else ():
                self.mention(name)
                self.by_users.add(name)

    def _add_callback(self, parts: list[Any]) -> None:
        """What runs if the last reference to an object is dropped."""
        for callback in parts:
            kind = type(callback)
            if kind.__name__ == "finalize" and kind.__module__ == "weakref":
                info = naming.attributes(kind._registry.get(callback))
                self.add_all(map(info.get, ("func", "args", "kwargs")))
            elif kind is FunctionType and callback.__name__ in ("remove", "_remove"):  # a weak container's
                pass
            elif callable(callback) and not (kind is MethodType and type(callback.__func__) is BuiltinMethodType):
                self.add_all([] if issubclass(kind, type) else [callback])  # the method is the agent's note of a taker
