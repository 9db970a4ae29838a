"""Read from a frame's memory which `with` blocks it is in, so that entering one needs no hook.

Inside a block, the manager's `__exit__` lies on the frame's value stack. Only addresses are read from there. They are
never followed, but looked up among the objects that are known to be alive.
"""

from __future__ import annotations

import gc
import sys
from itertools import chain, compress, starmap
from types import BuiltinMethodType, FrameType, MethodType

from .. import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable, Collection, Iterator, Mapping, Sequence

_SEPARATE = sys.version_info >= (3, 11)  # a frame object only points to the interpreter's frame
_WORD = 8
_BLOCK_STACK = 31  # before 3.11, the words in front of the variables: the count, and 20 blocks of three ints
_OPTIMIZED = 1  # the flag of a function's code
_TAGS = 3  # the low bits of a reference, since 3.14


def _words(frame: FrameType, start: int, count: int) -> list[int]:
    """In one call each, so that the frame's thread cannot move it in between."""
    word = native.ctypes.c_size_t
    if _SEPARATE:
        pointer = native.ctypes.POINTER(word).from_address(id(frame) + object.__basicsize__ + _WORD)
        return pointer[start : start + count]  # type: ignore[no-any-return]
    return native.ctypes.cast(id(frame), native.ctypes.POINTER(word))[start : start + count]  # type: ignore[no-any-return]


def _find_variables(marker: object = _words) -> int:
    """The place of a frame's first variable, in words; 0 where that is not known."""
    known = sys.version_info < (3, 15) and sys.maxsize > 1 << 32 and sys.byteorder == "little"
    if not known or not native.ctypes:
        return 0
    words = _words(sys._getframe(), 0, 16 if _SEPARATE else FrameType.__basicsize__ // _WORD)
    addresses = [word & ~_TAGS for word in words]
    return addresses.index(id(marker)) if id(marker) in addresses else 0


FIRST_VARIABLE = _find_variables()
# Without the GIL, another thread moves on while its frame is being read, and between the reading and a fork.
READABLE = bool(FIRST_VARIABLE) and "t" not in sys.abiflags


def variables(frame: FrameType) -> Mapping[str, Any]:
    """Before 3.13, `f_locals` leaves a copy in the frame, which keeps the values alive after the program drops them."""
    code, found = frame.f_code, {}
    if sys.version_info >= (3, 13) or not READABLE or not code.co_flags & _OPTIMIZED:
        return frame.f_locals
    reference = native.ctypes.POINTER(native.ctypes.py_object)
    slots = reference.from_address(id(frame) + object.__basicsize__ + _WORD) if _SEPARATE else None
    slots = native.ctypes.cast(id(frame), reference) if slots is None else slots
    cells = [name for name in code.co_cellvars if not (_SEPARATE and name in code.co_varnames)]
    for place, name in enumerate([*code.co_varnames, *cells, *code.co_freevars], FIRST_VARIABLE):
        try:
            value = slots[place]
            found[name] = value.cell_contents if type(value).__name__ == "cell" else value
        except ValueError:  # it has no value
            pass
    return found


def _alive(key: Callable[[Any], Any], wanted: Collection[Any]) -> list[Any]:
    """In one call: a thread that ran while all objects are held could not finish building a tuple."""
    every: list[Any] = []  # it will contain itself, so unless it is emptied it keeps everything alive
    fill: Iterator[Any] = filter(None, map(every.extend, starmap(gc.get_objects, [()])))
    empty: Iterator[Any] = filter(None, map(list.clear, [every]))
    return list(chain(fill, compress(every, map(wanted.__contains__, map(key, every))), empty))


def alive_at(addresses: Collection[int]) -> dict[int, Any]:
    return {id(one): one for one in _alive(id, set(addresses))}


def alive_of(kinds: Collection[type]) -> list[Any]:
    return _alive(type, kinds)


class Block:
    def __init__(self, manager: Any, instruction: int, *, entering: bool) -> None:
        self.manager, self.instruction, self.entering = manager, instruction, entering


class Copy:
    """One frame at one moment. It keeps nothing alive but the code."""

    def __init__(self, frame: FrameType) -> None:
        code = self.code = frame.f_code
        self.instruction = frame.f_lasti
        own = len({*code.co_varnames, *code.co_cellvars}) if _SEPARATE else code.co_nlocals + len(code.co_cellvars)
        self._bottom = own + len(code.co_freevars)
        before = 0 if _SEPARATE else _BLOCK_STACK
        words = _words(frame, FIRST_VARIABLE - before, before + self._bottom + code.co_stacksize) if READABLE else []
        self._header = words[:before]
        # Those above the top of the value stack are left over from earlier.
        self.addresses = [word & ~_TAGS for word in words[before:]]

    @property
    def stack(self) -> list[int]:
        return self.addresses[self._bottom :]

    def blocks(self, alive: Mapping[int, Any]) -> list[Block]:
        """Outermost first. `alive` has the objects by address."""
        stack, found = [alive.get(address) for address in self.stack], []
        places = (_by_table(self.code, self.instruction) if _SEPARATE else self._by_block_stack(stack)) if stack else ()
        for place, instruction, entering in places:
            # 3.12 and 3.13 leave the manager there until they have entered. 3.14 puts it above its unbound method.
            value = stack[place] if self.addresses[self._bottom + place] else stack[place - 1]
            if value is not None:
                found.append(Block(value.__self__ if is_bound(value) else value, instruction, entering=entering))
        return found

    def leaving(self, alive: Mapping[int, Any]) -> list[Any]:
        """Before 3.10 a thread can lose the GIL after it has dropped a block, and before it calls `__exit__`."""
        ahead = self.code.co_code[max(self.instruction, 0) :: 2][:8] if sys.version_info < (3, 10) else b""
        import dis

        if not any(dis.opname[step] in ("WITH_CLEANUP_START", "DUP_TOP") for step in ahead):
            return []
        methods: list[Any] = [alive.get(address) for address in self.stack]
        return [method.__self__ for method in methods if is_bound(method) and method.__name__ == "__exit__"]

    def _by_block_stack(self, stack: Sequence[Any]) -> Iterator[tuple[int, int, bool]]:
        statements, top = _statements(self.code), 0
        numbers = memoryview(b"".join(word.to_bytes(_WORD, "little") for word in self._header)).cast("i")
        for index in range(numbers[0]):
            handler, top = numbers[3 + 3 * index] * (2 if sys.version_info >= (3, 10) else 1), numbers[4 + 3 * index]
            if handler in statements:
                yield top - 1, statements[handler], False
        if self.instruction in statements.values():  # between the last block and its `__exit__` lie only iterators
            place = next((place for place in range(top, len(stack)) if is_bound(stack[place])), None)
            if place is not None:
                yield place, self.instruction, True


def is_bound(value: object) -> bool:
    return type(value) in (BuiltinMethodType, MethodType)


_known_statements: dict[CodeType, dict[int, int]] = {}
_known_places: dict[tuple[CodeType, int], list[tuple[int, int, bool]]] = {}


def _statements(code: CodeType) -> dict[int, int]:
    """Before 3.11: the instruction of each `with`, by that of its handler."""
    import dis

    if code not in _known_statements:
        steps = [step for step in dis.get_instructions(code) if step.opname == "SETUP_WITH"]
        _known_statements[code] = {step.argval: step.offset for step in steps}
    return _known_statements[code]


def _by_table(code: CodeType, instruction: int) -> list[tuple[int, int, bool]]:
    """Since 3.11 the exception table leads from handler to handler, and gives the depth of the stack at each."""
    import dis

    if (code, instruction) in _known_places:
        return _known_places[code, instruction]
    entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
    steps = list(dis.get_instructions(code)) if entries else []
    names = {step.offset: step.opname for step in steps}
    first = instruction
    for before, step, after in zip(steps, steps[1:], steps[2:]):
        enters = step.opname == "BEFORE_WITH" or (before.opname == "LOAD_SPECIAL" and before.argrepr == "__enter__")
        if enters and step.offset <= instruction < after.offset:
            first = after.offset
    found, offset, seen = [], first, set()
    while offset not in seen:
        seen.add(offset)
        for entry in [entry for entry in entries if entry.start <= offset < entry.end]:
            if names.get(entry.target + 2) == "WITH_EXCEPT_START":
                found.append((entry.depth - 1, entry.target, offset == first != instruction))
            offset = entry.target
    return _known_places.setdefault((code, instruction), found[::-1])
