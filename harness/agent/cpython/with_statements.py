"""Read from a copy of a frame which `with` blocks it is in, so that entering one needs no hook.

Inside a block, the manager's `__exit__` lies on the frame's value stack. The copy has only addresses. They are never
followed, but looked up among the objects that are known to be alive.
"""

from __future__ import annotations

from types import BuiltinMethodType, MethodType

from . import flow, versions
from .instructions import decode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Iterator, Mapping, Sequence

    from .frame_memory import Copy

_WORD = 8


class Block:
    def __init__(self, manager: Any, instruction: int, *, entering: bool) -> None:
        self.manager, self.instruction, self.entering = manager, instruction, entering


def blocks(copy: Copy, alive: Mapping[int, Any]) -> list[Block]:
    """Outermost first. `alive` has the objects by address."""
    addresses, found = copy.stack, []
    if not addresses:
        return []
    stack = [alive.get(address) for address in addresses]
    places = _by_table(copy.code, copy.instruction) if versions.HAS_EXCEPTION_TABLE else _by_block_stack(copy, stack)
    for place, instruction, entering in places:
        # 3.12 and 3.13 leave the manager there until they have entered. 3.14 puts it above its unbound method.
        value = stack[place] if addresses[place] else stack[place - 1]
        if value is not None:
            found.append(Block(value.__self__ if _is_bound(value) else value, instruction, entering=entering))
    return found


def being_left(copy: Copy, alive: Mapping[int, Any]) -> list[Any]:
    """The managers whose blocks it has dropped, and whose `__exit__` it has yet to call."""
    if not versions.SWITCHES_AT_ANY_INSTRUCTION:
        return []
    ahead = [raw.opname for raw in decode(copy.code).raw if raw.offset >= copy.instruction][:8]
    if "WITH_CLEANUP_START" not in ahead and "DUP_TOP" not in ahead:
        return []
    methods: list[Any] = [alive.get(address) for address in copy.stack]
    return [method.__self__ for method in methods if _is_bound(method) and method.__name__ == "__exit__"]


def _is_bound(value: object) -> bool:
    return type(value) is BuiltinMethodType or type(value) is MethodType


def _by_block_stack(copy: Copy, stack: Sequence[Any]) -> Iterator[tuple[int, int, bool]]:
    """The block stack is a count, and then for each block its kind, its handler and the depth of the value stack."""
    statements = {raw.argval: raw.offset for raw in decode(copy.code).raw if raw.opname == "SETUP_WITH"}
    numbers = memoryview(b"".join(word.to_bytes(_WORD, "little") for word in copy.block_stack)).cast("i")
    top = 0
    for index in range(numbers[0]):
        handler, top = numbers[3 + 3 * index] * versions.BYTES_PER_JUMP_UNIT, numbers[4 + 3 * index]
        if handler in statements:
            yield top - 1, statements[handler], False
    if copy.instruction in statements.values():  # between the last block and its `__exit__` lie only iterators
        place = next((place for place in range(top, len(stack)) if _is_bound(stack[place])), None)
        if place is not None:
            yield place, copy.instruction, True


_known_places: dict[tuple[int, int], list[tuple[int, int, bool]]] = {}  # by the id of the code, and the instruction


def _by_table(code: CodeType, instruction: int) -> list[tuple[int, int, bool]]:
    """The exception table leads from handler to handler, and gives the depth of the stack at each."""
    if (id(code), instruction) not in _known_places:
        decoded, handlers = decode(code), flow.of(code).handlers
        offset = first = _past_the_entry(code, instruction)
        found, seen = [], set()
        while offset in handlers and offset not in seen:
            seen.add(offset)
            handler = handlers[offset]
            names = [step.name for step in decoded.steps[decoded.index_from(handler.offset) :][:2]]
            if names == ["PUSH_EXC_INFO", "WITH_EXCEPT_START"]:
                found.append((handler.depth - 1, handler.offset, offset == first != instruction))
            offset = handler.offset
        _known_places[id(code), instruction] = found[::-1]
    return _known_places[id(code), instruction]


def _past_the_entry(code: CodeType, instruction: int) -> int:
    """The first instruction of the block, if this one is entering it. Otherwise this one."""
    raw = decode(code).raw
    for before, step, after in zip(raw, raw[1:], raw[2:]):
        if step.offset <= instruction < after.offset:
            calls_enter = before.opname == "LOAD_SPECIAL" and before.argrepr == "__enter__"
            return after.offset if step.opname == "BEFORE_WITH" or calls_enter else instruction
    return instruction
