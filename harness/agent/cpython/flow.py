"""How deep the value stack is at each instruction, and where an exception goes from there."""

from __future__ import annotations

import dis

from . import instructions, versions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

_LAST = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_ABSOLUTE")
_SUSPENDS = 0x2A0  # the flags of generators and coroutines
_OLD_EXCEPTION = 6  # without a table, a handler gets the new exception and the last one, in three places each


class Handler:
    """It cuts the stack to `depth`, and then fills `places` of it, the topmost with the exception."""

    def __init__(self, offset: int, depth: int, places: int) -> None:
        self.offset, self.depth, self.places = offset, depth, places


class Flow:
    """All by offset. It is empty on a version whose depths are not fixed."""

    def __init__(self, code: CodeType) -> None:
        self.depths: dict[int, int] = {}  # before the instruction. In 3.11 a call's arguments are gone at its PRECALL.
        self.handlers: dict[int, Handler] = {}
        if not versions.HAS_FIXED_STACK_DEPTHS:
            return
        self._raw = instructions.decode(code).raw
        self._places = {raw.offset: place for place, raw in enumerate(self._raw)}
        self._walk(0, 1 if code.co_flags & _SUSPENDS and versions.GENERATORS_BEGIN_WITH_A_VALUE else 0)
        for entry in getattr(dis.Bytecode(code), "exception_entries", ()):
            handler = Handler(entry.target, entry.depth, 2 if entry.lasti else 1)
            self.handlers.update(dict.fromkeys(range(entry.start, entry.end, 2), handler))
            self._walk(self._places[handler.offset], handler.depth + handler.places)

    def _walk(self, start: int, depth: int) -> None:
        work: list[tuple[int, int, tuple[Handler, ...]]] = [(start, depth, ())]
        for place, depth, blocks in work:
            if place >= len(self._raw) or self._raw[place].offset in self.depths:
                continue
            raw = self._raw[place]
            self.depths[raw.offset] = depth
            if blocks:
                self.handlers[raw.offset] = blocks[-1]
            if instructions.is_jump(raw):
                there = depth + dis.stack_effect(raw.opcode, raw.arg, jump=True)
                work.append((self._places[raw.argval], there, blocks))
                if raw.opname.startswith("SETUP_"):
                    blocks += (Handler(raw.argval, there - _OLD_EXCEPTION, _OLD_EXCEPTION),)
            elif raw.opname == "POP_BLOCK":
                blocks = blocks[:-1]
            if not raw.opname.startswith(_LAST):
                work.append((place + 1, depth + dis.stack_effect(raw.opcode, raw.arg, jump=False), blocks))


_flows: dict[int, Flow] = {}  # by the id of the code, which the decoder keeps alive


def of(code: CodeType) -> Flow:
    if id(code) not in _flows:
        _flows[id(code)] = Flow(code)
    return _flows[id(code)]
