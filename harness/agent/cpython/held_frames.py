"""Read a frame that cannot move: a suspended one, or one of a thread that needs the GIL which the reader keeps."""

from __future__ import annotations

from types import BuiltinMethodType, FunctionType, MethodDescriptorType, MethodType

from . import flow, frame_memory, instructions, native, versions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

Empty = frame_memory.Missing
Cell: Any = type((lambda value: lambda: value)(0).__closure__[0])  # type: ignore[index]


class HeldFrame:
    """Of a function, and not of a module or a class."""

    def __init__(self, frame: FrameType) -> None:
        self._frame, code = frame, frame.f_code
        self.code, self.globals = code, frame.f_globals
        self.builtins = frame.f_builtins
        self.index = instructions.decode(code).index_at(frame.f_lasti)
        names = frame_memory.variable_names(code)
        self._bottom = len(names)
        self.locals: dict[str, Any] = {}
        self.cells: dict[str, Any] = {}
        for place, name in enumerate(names):
            value = frame_memory.variable(frame, place)
            if type(value) is Cell and name in (*code.co_cellvars, *code.co_freevars):
                self.cells[name] = value
            elif value is not Empty:
                self.locals[name] = value

    def settled_depth(self) -> int:
        """How many places of the stack lie below the call or the `await` that it is in. 0 where that is not known."""
        decoded, depths = instructions.decode(self.code), flow.of(self.code).depths
        for index in range(self.index, max(self.index - 5, -1), -1):
            step = decoded.steps[index]
            if step.name == "CALL" and index == self.index:
                return max(depths.get(decoded.steps[index + 1].offset, 0) - 1, 0)
            if step.name == "GET_AWAITABLE" and self.index < decoded.end_of_await(index):
                return max(depths.get(step.offset, 0) - 1, 0)
        return 0

    def settled_stack(self) -> list[Any]:
        """Only these places are sure to hold live objects. A `with` block has a bound `__exit__` on every version."""
        values = [frame_memory.variable(self._frame, self._bottom + place) for place in range(self.settled_depth())]
        for place, (method, owner) in enumerate(zip(values, values[1:])):
            if _is_exit(method) and owner is not Empty:
                values[place : place + 2] = MethodType(method, owner), Empty
        return values

    def last_argument_is_a_number(self, depth: int) -> bool:
        """Of the native call that it is in, whose operands begin at this depth of the stack."""
        operands = instructions.decode(self.code).steps[self.index].operands
        last = frame_memory.Copy(self._frame).stack[depth + operands - 1]
        _, kind = (native.ctypes.c_size_t * 2).from_address(last)
        return kind in (id(int), id(float))

    def is_calling(self, function: object, owner: object, depth: int) -> bool:
        """Whether the call whose operands begin at this depth of the stack is a direct one of that function."""
        address = next(filter(None, frame_memory.Copy(self._frame).stack[depth : depth + 2]), 0)
        if address == id(function):
            return True
        if versions.UNPACKS_BOUND_METHODS or owner is None or not address:
            return False
        if address == id(owner):  # 3.7 puts it in the bound method's place
            return True
        # The object may be on its way to being freed, so it is read without taking a reference.
        _, kind, bound_function = (native.ctypes.c_size_t * 3).from_address(address)
        return bool(kind == id(MethodType) and bound_function == id(function))


def manager_of(value: object) -> Any:
    """The object whose `with` block this value on the stack would leave, or None."""
    if type(value) is BuiltinMethodType and value.__name__ == "__exit__":
        return value.__self__
    return value.__self__ if type(value) is MethodType and _is_exit(value.__func__) else None


def _is_exit(function: Any) -> bool:
    return (
        type(function) is FunctionType or type(function) is MethodDescriptorType
    ) and function.__name__ == "__exit__"
