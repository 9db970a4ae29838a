"""What is known of classes and of native functions, so that `touches.py` need not assume the worst of them."""

from __future__ import annotations

from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, WrapperDescriptorType

from ...cpython.sites.steps import words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The kinds of class, from the best understood to the least. A class is of the last kind that any of its bases has.
CONSTANT = 0  # An instance cannot change.
PLAIN = 1  # It has attributes and no more.
CONTAINER = 2
ITERATOR = 3  # It changes by being read.
SCHEDULED = 4  # The scheduler knows it, as it knows a lock.
NATIVE = 5  # Its insides may be anything.
OPAQUE = 6  # Even its attributes may be anything, as with `__setattr__ = dict.__setitem__`.


_OWN_MODULES = words("""
    builtins collections _collections types datetime _datetime decimal re _thread _queue typing _random
""")
_BY_NAME = {
    name: kind
    for kind, names in [
        (CONSTANT, "int bool float complex str bytes NoneType ellipsis NotImplementedType range slice code super"),
        (CONSTANT, "date time datetime timedelta tzinfo timezone Decimal Pattern Match"),
        (PLAIN, "object Generic type module function property classmethod staticmethod _local"),
        (CONTAINER, "list tuple dict set frozenset bytearray deque OrderedDict defaultdict SimpleNamespace Random"),
        (CONTAINER, "mappingproxy dict_keys dict_values dict_items odict_keys odict_values odict_items"),
        (ITERATOR, "generator enumerate zip map filter reversed"),
        (SCHEDULED, "lock RLock SimpleQueue"),
    ]
    for name in names.split()
}
_NATIVE_MEMBERS = (BuiltinFunctionType, MethodDescriptorType, WrapperDescriptorType)

# Built-in functions and classes, by what they do to their arguments.
IGNORE = words("isinstance issubclass type id callable super object range slice allocate_lock get_ident lock RLock")
GLANCE = words("len bool iter next enumerate zip reversed list tuple deque vars")
READ = words("""
    abs all any ascii bin chr divmod format hash hex max min oct ord pow repr round sorted sum map filter
    int float complex str bytes bytearray dict set frozenset OrderedDict defaultdict SimpleNamespace SimpleQueue
""")
IGNORING_FUNCTIONS = words("_abc._abc_instancecheck _abc._abc_subclasscheck sys._getframe sys.exc_info posix.getpid")
READING_MODULES = words("math cmath")
CHANGING_MODULES = words("_heapq _bisect _operator")
READING_METHODS = words("""
    get keys values items copy index count union intersection difference issubset issuperset isdisjoint
    __contains__ __len__ __iter__ __eq__ __repr__
""")
STORING_METHODS = words("append appendleft insert")  # they do not look into what they are given
SEARCHING_METHODS = words("index count remove sort __contains__ __eq__ __repr__")  # they look into the items
HARMLESS = words("current_thread main_thread RLock")  # functions of `threading`
CLOCKS = words("time monotonic perf_counter time_ns monotonic_ns perf_counter_ns")

_TRUSTED = words("Condition Event Semaphore Barrier Queue")

_known: dict[int, tuple[type, int]] = {}


def _is_native(kind: type) -> bool:
    members = [member for member in vars(kind).values() if type(member) in _NATIVE_MEMBERS]
    return any(
        getattr(member, "__objclass__", None) is kind or getattr(member, "__self__", None) is kind for member in members
    )


def _of_native(kind: type) -> int:
    name, module = kind.__name__, kind.__module__
    if issubclass(kind, BaseException) and module == "builtins":
        return PLAIN
    if module == "itertools" or (module in _OWN_MODULES and name.endswith("iterator")):
        return ITERATOR
    return _BY_NAME.get(name, NATIVE) if module in _OWN_MODULES else NATIVE


def has_native_insides(kind: type) -> bool:
    """Of this very class, apart from its bases."""
    return kind is not object and _is_native(kind) and _of_native(kind) == NATIVE


def is_trusted(kind: type) -> bool:
    """Its methods have no switch points, and work under a lock of its own."""
    return any(base.__name__ in _TRUSTED and base.__module__ in ("threading", "queue") for base in kind.__mro__)


def _is_borrowed(name: str, member: Any) -> bool:
    """Whether it is a special method that runs native code which is meant for something else."""
    if not (name.startswith("__") and name.endswith("__")) or name in ("__str__", "__repr__"):
        return False
    if type(member) in (staticmethod, classmethod):
        member = member.__func__
    if type(member) is FunctionType or issubclass(type(member), type) or not callable(member):
        return False
    return type(member) not in _NATIVE_MEMBERS or member.__name__ != name


def _of_base(base: type) -> int:
    if _is_native(base):
        return _of_native(base)
    is_opaque = any(_is_borrowed(str(name), member) for name, member in vars(base).items())
    return OPAQUE if is_opaque else PLAIN


def of_class(kind: type) -> int:
    if id(kind) not in _known:
        found = [_of_base(base) for base in kind.__mro__[:-1]]
        _known[id(kind)] = kind, max(found, default=CONSTANT)
    return _known[id(kind)][1]
