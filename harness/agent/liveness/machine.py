"""Follow every path through a function from one instruction on, with what is known of its values.

An instruction is understood only if it is one of the operations here, and that accepts its operands. None of those can
raise, except a wait that is known to, so the paths that are followed are all that there are.
"""

from __future__ import annotations

from types import BuiltinMethodType, FunctionType, MethodType, ModuleType

from ..cpython import flow, instructions, operations, thread_hooks
from ..wire.liveness import NotUnderstood
from . import callees, heap, values
from .values import COUNTER, EMPTY, NUMBER, OPAQUE, Exit, Method, Raised, has_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Collection, Mapping, Sequence

    from ..cpython.instructions import Instruction

_MOST_STEPS, _LONGEST_CODE = 4000, 4000  # these bound the time for which the program is held up
DEEPEST_CALL = 6
_PLAIN_FUNCTION, _OTHER_KINDS, _COROUTINE = 0x3, 0x32C, 0x80  # flags. The others are generators and `*arguments`.


class State:
    """Of one frame, before the instruction at `index`."""

    def __init__(self, index: int, stack: Sequence[Any], variables: Mapping[str, Any]) -> None:
        self.index, self.stack, self.variables = index, list(stack), dict(variables)

    def at(self, index: int, *pushed: Any) -> State:
        return State(index, [*self.stack, *pushed], self.variables)

    def pop(self, count: int = 1) -> list[Any]:
        first = len(self.stack) - count
        if first < 0 or any(value is OPAQUE for value in self.stack[first:]):
            raise NotUnderstood("it leaves a block that began before the loop")
        popped = self.stack[first:]
        del self.stack[first:]
        return popped

    def key(self) -> Any:
        variables = frozenset((name, values.key(value)) for name, value in self.variables.items())
        return self.index, tuple(map(values.key, self.stack)), variables


class Call:
    """One that a frame may be in. `scope` and `state` are that frame's, with the stack that lies below the call."""

    def __init__(self, scope: Any, state: State, function: Any, owner: Any) -> None:
        self.scope, self.state, self.function, self.owner = scope, state, function, owner


class Machine:
    """What the activations of one thread or task share."""

    def __init__(self, known: callees.Callees, shared_heap: heap.Heap, sleeps: Collection[int]) -> None:
        self.callees, self.heap = known, shared_heap
        self.sleeps = sleeps  # the ids of the coroutine functions that only sleep
        self.waits: list[tuple[Call, ...]] = []  # each way to be in a wait, outermost call first
        self.steps = 0


class Activation:
    """One call of a function. `scope` has its `code`, `globals`, `builtins` and `cells`."""

    def __init__(self, machine: Machine, scope: Any, callers: tuple[Call, ...] = ()) -> None:
        require_readable(scope.code)
        self.scope, self._machine, self._callers = scope, machine, callers
        self._heap, self._decoded = machine.heap, instructions.decode(scope.code)
        self._results: dict[int, Any] = {}  # of each operator, so that a count becomes any number
        self._ends: list[Any] = []

    def run(self, start: State) -> list[Any]:
        """What it may return or raise."""
        work, seen = [start], set()
        while work:
            state = work.pop()
            step = self._decoded.steps[state.index]
            if step.is_target:
                if state.key() in seen:
                    continue
                seen.add(state.key())
            self._machine.steps += 1
            if self._machine.steps > _MOST_STEPS:
                raise NotUnderstood("too many paths")
            operation = operations.of(step)
            if operation is None:
                raise NotUnderstood(f"the instruction {step.name}")
            branches = getattr(self, operation[0])(state, step, operation[1])
            work += [state.at(state.index + 1)] if branches is None else branches
        return self._ends

    # The operations. Each changes the state, and returns the next states unless only the next instruction follows.

    def push(self, state: State, step: Instruction, value: Any) -> None:
        state.stack += [EMPTY, value] if step.adds_place_for_self else [value]

    def push_empty(self, state: State, step: Instruction, _: None) -> None:
        state.stack.append(EMPTY)

    def drop(self, state: State, step: Instruction, count: int) -> None:
        state.pop(count)

    def rearrange(self, state: State, step: Instruction, order: Sequence[int]) -> None:
        top = state.pop(max(order) + 1)
        state.stack += [top[place] for place in order]

    def load_local(self, state: State, step: Instruction, name: str) -> None:
        if name not in state.variables:
            raise NotUnderstood(f"{name} has no value")
        state.stack.append(state.variables[name])

    def store_local(self, state: State, step: Instruction, name: str) -> None:
        (value,), before = state.pop(), state.variables.get(name)
        if not values.kind_of(before) and values.key(before) != values.key(value):
            raise NotUnderstood(f"{name} would let go of an object")
        if has_type(value, Exit, Raised):
            raise NotUnderstood("an exception is kept")
        state.variables[name] = value

    def load_global(self, state: State, step: Instruction, name: str) -> None:
        is_builtin = has_type(self.scope.globals, dict) and name not in self.scope.globals
        space = self.scope.builtins if is_builtin else self.scope.globals
        self.push(state, step, self._heap.read(heap.in_dictionary(space, name)))

    def store_global(self, state: State, step: Instruction, name: str) -> None:
        self._heap.write(heap.in_dictionary(self.scope.globals, name), *state.pop())

    def load_cell(self, state: State, step: Instruction, name: str) -> None:
        state.stack.append(self._heap.read(heap.in_cell(self.scope.cells.get(name))))

    def store_cell(self, state: State, step: Instruction, name: str) -> None:
        self._heap.write(heap.in_cell(self.scope.cells.get(name)), *state.pop())

    def load_attribute(self, state: State, step: Instruction, name: str) -> None:
        self.push(state, step, self._heap.attribute(state.pop()[0], name))

    def store_attribute(self, state: State, step: Instruction, name: str) -> None:
        value, owner = state.pop(2)
        self._heap.set_attribute(owner, name, value)

    def store_item(self, state: State, step: Instruction, _: None) -> None:
        value, container, index = state.pop(3)
        self._heap.write(self._heap.item(container, index), value)

    def operate(self, state: State, step: Instruction, sign: str) -> None:
        left, right = state.pop(2)
        if sign == "[]":
            state.stack.append(self._heap.read(self._heap.item(left, right)))
            return
        result = values.arithmetic(sign, left, right)
        self._results[state.index] = values.join(self._results.get(state.index, result), result)
        state.stack.append(self._results[state.index])

    def compare(self, state: State, step: Instruction, sign: str) -> None:
        state.stack.append(values.compare(sign, *state.pop(2)))

    def test_identity(self, state: State, step: Instruction, is_negated: bool) -> None:
        answer = values.is_same(*state.pop(2))
        state.stack.append(NUMBER if answer is None else answer != is_negated)

    def test_truth(self, state: State, step: Instruction, is_negated: bool) -> None:
        answer = self._heap.truth(*state.pop())
        state.stack.append(NUMBER if answer is None else answer != is_negated)

    def jump(self, state: State, step: Instruction, _: None) -> list[State]:
        return [state.at(step.target or 0)]

    def jump_if_truth_is(self, state: State, step: Instruction, jumps_if: bool) -> list[State]:
        return _branches(state, step, self._heap.truth(*state.pop()), jumps_if)

    def jump_if_none_is(self, state: State, step: Instruction, jumps_if: bool) -> list[State]:
        return _branches(state, step, values.is_same(state.pop()[0], None), jumps_if)

    def advance(self, state: State, step: Instruction, _: None) -> None:
        if next((value for value in state.stack[::-1] if value is not EMPTY), None) is not COUNTER:
            raise NotUnderstood("a `for` loop that may end")
        state.stack.append(NUMBER)

    def enter(self, state: State, step: Instruction, _: None) -> None:
        (manager,) = state.pop()
        self._machine.callees.require_free(manager)
        state.stack += [Exit(manager), True]

    def load_method_of_with(self, state: State, step: Instruction, _: None) -> None:
        """To enter and to leave are then two calls, which need the same: that the lock is free."""
        state.stack += [Exit(*state.pop()), EMPTY]

    def end(self, state: State, step: Instruction, _: None) -> list[State]:
        self._ends += state.pop()
        return []

    def _raise(self, state: State, error: Raised) -> list[State]:
        handler = flow.of(self.scope.code).handlers.get(self._decoded.steps[state.index].offset)
        if handler is None:
            self._ends.append(error)
            return []
        state.pop(max(len(state.stack) - handler.depth, 0))
        return [state.at(self._decoded.index_from(handler.offset), *[error] * handler.places)]

    def match_exception(self, state: State, step: Instruction, leaves_the_answer: bool) -> None:
        error, wanted = state.pop(2)
        if not has_type(error, Raised) or not any(wanted is kind for kind in error.parts[0].__mro__[:-1]):
            raise NotUnderstood("an exception that the first handler does not catch")
        if leaves_the_answer:
            state.stack += [error, True]

    def call(self, state: State, step: Instruction, keywords: Sequence[str]) -> list[State]:
        function, *arguments = (value for value in state.pop(step.operands) if value is not EMPTY)
        if has_type(function, Exit):  # to enter or to leave
            self._machine.callees.require_free(*function.parts)
            return [state.at(state.index + 1, values.SCALAR)]
        function, owner = _unbound(function)
        arguments = arguments if owner is None else [owner, *arguments]
        positional = len(arguments) - len(keywords)
        calls = (*self._callers, Call(self.scope, state.at(state.index), function, owner))
        is_awaited = self._decoded.is_awaited(state.index)
        ends = self._call(calls, arguments[:positional], dict(zip(keywords, arguments[positional:])), is_awaited)
        after = self._decoded.end_of_await(state.index) if is_awaited else state.index + 1
        following = []
        for end in ends:
            following += self._raise(state.at(state.index), end) if has_type(end, Raised) else [state.at(after, end)]
        return following

    def _call(self, calls: tuple[Call, ...], arguments: list[Any], keywords: dict[str, Any], is_awaited: bool) -> Any:
        machine, function = self._machine, calls[-1].function
        if id(function) in machine.sleeps and is_awaited and len(arguments) == 1 and not keywords:
            callees.require_duration(arguments[0])
            machine.waits.append(calls)
            return [None]
        if machine.callees.knows(function) and not is_awaited:
            if machine.callees.is_wait(function):
                machine.waits.append(calls)
            return [machine.callees.call(function, arguments, keywords, calls[-1].state.stack)]
        if not has_type(function, FunctionType) or len(calls) > DEEPEST_CALL:
            raise NotUnderstood(f"a call of a {type(function).__name__}")
        if bool(function.__code__.co_flags & _COROUTINE) != is_awaited:
            raise NotUnderstood("a coroutine that is not awaited at once, or an `await` of something else")
        start = State(0, (), _bind(function, arguments, keywords))
        return Activation(machine, _Scope(function), calls).run(start)


def _branches(state: State, step: Instruction, answer: bool | None, jumps_if: bool) -> list[State]:
    ways = {jumps_if: step.target or 0, not jumps_if: state.index + 1}
    return [state.at(index) for outcome, index in ways.items() if answer in (None, outcome)]


def require_readable(code: CodeType) -> None:
    if code.co_flags & _PLAIN_FUNCTION != _PLAIN_FUNCTION or instructions.size(code) > _LONGEST_CODE:
        raise NotUnderstood(f"{code.co_name} is no function, or too long")
    if thread_hooks.is_monitored(code):
        raise NotUnderstood(f"{code.co_name} is monitored")


class _Scope:
    def __init__(self, function: Any) -> None:
        self.code, self.globals = function.__code__, function.__globals__
        self.cells = dict(zip(self.code.co_freevars, function.__closure__ or ()))
        builtins = getattr(function, "__builtins__", None) or dict.get(self.globals, "__builtins__")
        self.builtins = vars(builtins) if has_type(builtins, ModuleType) else builtins


def _unbound(function: Any) -> tuple[Any, Any]:
    """The function, and the object that it is bound to or None."""
    if has_type(function, Method):
        return function.parts[0], function.parts[1]
    if has_type(function, MethodType):
        return function.__func__, function.__self__
    if has_type(function, BuiltinMethodType) and not has_type(function.__self__, ModuleType):
        raise NotUnderstood(f"a call of the stored method {function.__name__}")
    return function, None


def _bind(function: Any, arguments: list[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    code = function.__code__
    names, defaults = code.co_varnames[: code.co_argcount], function.__defaults__ or ()
    by_name = names[max(len(arguments), getattr(code, "co_posonlyargcount", 0)) :]
    bound = {**dict(zip(names[::-1], defaults[::-1])), **dict(zip(names, arguments)), **keywords}
    is_plain = not (code.co_flags & _OTHER_KINDS or code.co_kwonlyargcount or code.co_cellvars)
    if not is_plain or len(arguments) > len(names) or len(bound) != len(names) or not keywords.keys() <= set(by_name):
        raise NotUnderstood(f"these arguments of {code.co_name}")
    return bound
