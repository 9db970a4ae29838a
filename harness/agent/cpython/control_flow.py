"""Which instructions of a function can follow which. Instructions go by their index in `decode(code).steps`."""

from __future__ import annotations

import dis

from .instructions import decode, is_jump

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Callable, Iterable, Iterator

_AROUND_AN_AWAIT = ("GET_AWAITABLE", "GET_YIELD_FROM_ITER", "END_SEND", "CLEANUP_THROW")
_NEXT_ITEM = ("FOR_ITER", "GET_ANEXT")
_PASSING_ON = ("RERAISE", "END_FINALLY", "WITH_EXCEPT_START")  # a `with` block is taken not to swallow the exception


class ControlFlow:
    def __init__(self, code: CodeType) -> None:
        self._decoded = decode(code)
        self.steps = self._decoded.steps
        self.in_await = set(self._in_await())  # an `await` is a small loop, which here counts as doing nothing
        self._handlers = self._find_handlers()  # of each instruction that has one
        self._following: dict[tuple[int, bool], set[int]] = {}
        self._in_while: dict[int, bool] = {}

    def _in_await(self) -> Iterator[int]:
        for index, step in enumerate(self.steps):
            if step.name == "YIELD_FROM":
                yield from (index - 1, index)
            elif step.name == "SEND":
                has_an_index = self.steps[index - 2].name == "PUSH_NULL"  # as every iterator has since 3.15
                yield from range(index - 2 if has_an_index else index - 1, index + 3)
            elif step.name in _AROUND_AN_AWAIT:
                yield index

    def _find_handlers(self) -> dict[int, int]:
        """Inner blocks come after the outer ones, and take their place."""
        table = getattr(dis.Bytecode(self._decoded.code), "exception_entries", ())
        blocks = [(entry.start, entry.end, entry.target) for entry in table]
        for raw in self._decoded.raw:
            if raw.opname.startswith("SETUP_") and raw.opname != "SETUP_LOOP" and is_jump(raw):
                blocks.append((raw.offset + 2, raw.argval, raw.argval))
        index = self._decoded.index_from
        return {at: index(handler) for start, end, handler in blocks for at in range(index(start), index(end))}

    def position(self, offset: int) -> int:
        """Of a frame with this `f_lasti`. One that is suspended in an `await` is at the end of what it awaits."""
        index = self._decoded.index_at(offset)
        while index in self.in_await:
            index -= 1
        return index

    def at_offset(self, offset: int) -> int:
        return self._decoded.index_from(offset)

    def handler(self, index: int) -> int | None:
        """Where an exception goes from this instruction, unless it leaves the function."""
        return self._handlers.get(index)

    def is_handler(self, index: int) -> bool:
        return index in self._handlers.values()

    def successors(self, index: int) -> list[int]:
        """If nothing raises. The next instruction comes first."""
        step = self.steps[index]
        if index in self.in_await:
            return [index + 1]
        # Before 3.8 a `return` goes on to the `finally` block.
        goes_on = step.goes_on or (step.name == "RETURN_VALUE" and self._is_followed_by("POP_BLOCK", index))
        found = [index + 1] if goes_on and index + 1 < len(self.steps) else []
        return found if step.target is None or step.name == "END_ASYNC_FOR" else [*found, step.target]

    def _is_followed_by(self, name: str, index: int) -> bool:
        return any(step.name == name and not step.is_target for step in self.steps[index + 1 : index + 2])

    def _with_handler(self, index: int) -> list[int]:
        found = self.successors(index)
        return [*found, self._handlers[index]] if index in self._handlers else found

    def following(self, index: int, *, raising: bool = False) -> set[int]:
        """All that can come after this one. With `raising`, exceptions count as a way."""
        if (index, raising) not in self._following:
            edges = self._with_handler if raising else self.successors
            self._following[index, raising] = _closure(edges(index), edges)
        return self._following[index, raising]

    def cleanup(self, index: int) -> set[int]:
        """What runs if this instruction raises and no `except` clause matches: the `finally` blocks around it."""

        def unmatched(at: int) -> list[int]:
            step, before = self.steps[at], self.steps[at - 1]
            if step.name in _PASSING_ON:
                return [self._handlers[at]] if at in self._handlers else []
            tests = step.name == "JUMP_IF_NOT_EXC_MATCH" or before.name == "CHECK_EXC_MATCH"
            if tests or (before.name == "COMPARE_OP" and before.value == "exception match"):
                return self.successors(at)[1:]
            return self.successors(at)

        return _closure([self._handlers[index]] if index in self._handlers else [], unmatched)

    def is_in_while(self, index: int) -> bool:
        """Whether a loop is around it that no `for` statement drives."""
        if index not in self._in_while:
            # Some versions compile a loop's condition twice, once in front of the loop.
            line = self.steps[index].line
            twins = [at for at, step in enumerate(self.steps) if step.line == line and step.name == "CALL"]
            places = [index, *twins[-1:], *self._for_loops_around(index)]
            self._in_while[index] = any(at in _closure(self._past_items(at), self._past_items) for at in places)
        return self._in_while[index]

    def _past_items(self, index: int) -> list[int]:
        """The ways on, if no `for` loop has another item."""
        found = self._with_handler(index)
        return found[1:] if self.steps[index].name in _NEXT_ITEM else found

    def _for_loops_around(self, index: int) -> Iterator[int]:
        for head in self.following(index, raising=True):
            if self.steps[head].name in _NEXT_ITEM and head < index:
                body = _closure([head + 1], self._with_handler, without=head)
                if index in body:
                    yield head

    def drops_result(self, index: int) -> bool:
        """Whether the expression that ends here is a statement of its own."""
        index += 1
        while index in self.in_await:
            index += 1
        return self.steps[index].name == "POP_TOP"

    def always_comes_to(self, start: int, places: set[int]) -> bool:
        """Whether every way round the loop that `start` is in passes one of these, if nothing raises."""
        return start not in _closure(self.successors(start), lambda at: [] if at in places else self.successors(at))


def _closure(starts: Iterable[int], edges: Callable[[int], list[int]], without: int = -1) -> set[int]:
    found, work = set(), list(starts)
    while work:
        index = work.pop()
        if index not in found and index != without:
            found.add(index)
            work += edges(index)
    return found
