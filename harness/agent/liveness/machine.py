"""Follow every path through a function from one instruction on, with what is known of its values.

An instruction is understood only if it has a method here, and that method accepts its operands. None of those can
raise, except a wait that is known to, so the paths that are followed are all that there are.
"""

from __future__ import annotations

from types import BuiltinMethodType, FunctionType, MethodType, ModuleType

from ..cpython import flow, instructions, thread_hooks
from ..wire.liveness import NotUnderstood
from . import callees, heap, values
from .values import COUNTER, EMPTY, NUMBER, OPAQUE, Exit, Method, Raised, has_type

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Callable, Collection, Mapping, Sequence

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
            if step.name not in _UNDERSTOOD or step.may_run_finally:
                raise NotUnderstood(f"the instruction {step.name}")
            branches = _UNDERSTOOD[step.name](self, state, step)
            work += [state.at(state.index + 1)] if branches is None else branches
        return self._ends

    # Each of these changes the state. Unless the next instruction is all that follows, it returns the next states.

    def nothing(self, state: State, step: Instruction) -> None:
        pass

    def push(self, state: State, step: Instruction) -> None:
        state.stack.append(EMPTY if step.name == "PUSH_NULL" else step.value)

    def drop(self, state: State, step: Instruction) -> None:
        state.pop(flow.POPPED_BY_POP_EXCEPT if step.name == "POP_EXCEPT" else 1)

    def shuffle(self, state: State, step: Instruction) -> None:
        count = {"DUP_TOP_TWO": 2, "ROT_THREE": 3}.get(step.name) or step.value
        top = state.pop(count)
        if step.name == "SWAP":
            top[0], top[-1] = top[-1], top[0]
        elif step.name == "ROT_THREE":
            top.insert(0, top.pop())
        else:
            top += top if step.name == "DUP_TOP_TWO" else top[:1]
        state.stack += top

    def load_local(self, state: State, step: Instruction) -> None:
        if step.value not in state.variables:
            raise NotUnderstood(f"{step.value} has no value")
        state.stack.append(state.variables[step.value])

    def store_local(self, state: State, step: Instruction) -> None:
        (value,), before = state.pop(), state.variables.get(step.value)
        if not values.kind_of(before) and values.key(before) != values.key(value):
            raise NotUnderstood(f"{step.value} would let go of an object")
        if has_type(value, Exit, Raised):
            raise NotUnderstood("an exception is kept")
        state.variables[step.value] = value

    def _place(self, step: Instruction) -> heap.Place:
        if step.name.endswith("DEREF"):
            if step.value not in self.scope.cells:
                raise NotUnderstood(f"the cell {step.value}")
            return heap.in_cell(self.scope.cells[step.value])
        is_builtin = step.name == "LOAD_GLOBAL" and has_type(self.scope.globals, dict)
        is_builtin = is_builtin and step.value not in self.scope.globals
        return heap.in_dictionary(self.scope.builtins if is_builtin else self.scope.globals, step.value)

    def load(self, state: State, step: Instruction) -> None:
        if step.name == "LOAD_ATTR":
            value = self._heap.attribute(state.pop()[0], step.value)
        else:
            value = self._heap.read(self._place(step))
        state.stack += [EMPTY, value] if step.adds_place_for_self else [value]

    def store(self, state: State, step: Instruction) -> None:
        self._heap.write(self._place(step), *state.pop())

    def store_attribute(self, state: State, step: Instruction) -> None:
        value, owner = state.pop(2)
        self._heap.set_attribute(owner, step.value, value)

    def store_item(self, state: State, step: Instruction) -> None:
        value, container, index = state.pop(3)
        self._heap.write(self._heap.item(container, index), value)

    def operate(self, state: State, step: Instruction) -> None:
        left, right = state.pop(2)
        if step.value == "[]":
            state.stack.append(self._heap.read(self._heap.item(left, right)))
            return
        result = values.arithmetic(step.value, left, right)
        self._results[state.index] = values.join(self._results.get(state.index, result), result)
        state.stack.append(self._results[state.index])

    def compare(self, state: State, step: Instruction) -> None:
        state.stack.append(values.compare(step.value, *state.pop(2)))

    def test(self, state: State, step: Instruction) -> None:
        if step.name == "IS_OP":
            answer, is_negated = values.is_same(*state.pop(2)), step.value
        else:
            answer, is_negated = self._heap.truth(*state.pop()), step.name == "UNARY_NOT"
        state.stack.append(NUMBER if answer is None else answer != is_negated)

    def jump(self, state: State, step: Instruction) -> list[State]:
        return [state.at(step.target or 0)]

    def branch(self, state: State, step: Instruction) -> list[State]:
        (value,) = state.pop()
        answer = values.is_same(value, None) if step.name.endswith("NONE") else self._heap.truth(value)
        jumps_if = step.name in ("POP_JUMP_IF_TRUE", "POP_JUMP_IF_NONE")
        ways = {jumps_if: step.target or 0, not jumps_if: state.index + 1}
        return [state.at(index) for outcome, index in ways.items() if answer in (None, outcome)]

    def advance(self, state: State, step: Instruction) -> None:
        if next((value for value in state.stack[::-1] if value is not EMPTY), None) is not COUNTER:
            raise NotUnderstood("a `for` loop that may end")
        state.stack.append(NUMBER)

    def enter(self, state: State, step: Instruction) -> None:
        (manager,) = state.pop()
        self._machine.callees.require_free(manager)
        if step.name == "BEFORE_WITH":
            state.stack += [Exit(manager), True]
        else:  # the instructions that follow arrange these as two calls
            state.stack += [Exit(manager), EMPTY]

    def end(self, state: State, step: Instruction) -> list[State]:
        self._ends += state.pop()
        return []

    def _raise(self, state: State, error: Raised) -> list[State]:
        handler = flow.of(self.scope.code).handlers.get(self._decoded.steps[state.index].offset)
        if handler is None:
            self._ends.append(error)
            return []
        state.pop(max(len(state.stack) - handler.depth, 0))
        return [state.at(self._decoded.index_from(handler.offset), *[error] * handler.places)]

    def keep_exception(self, state: State, step: Instruction) -> None:
        state.stack += state.pop() * 2

    def match_exception(self, state: State, step: Instruction) -> None:
        error, wanted = state.pop(2)
        if not has_type(error, Raised) or not any(wanted is kind for kind in error.parts[0].__mro__[:-1]):
            raise NotUnderstood("an exception that the first handler does not catch")
        if step.name == "CHECK_EXC_MATCH":
            state.stack += [error, True]

    def call(self, state: State, step: Instruction) -> list[State]:
        function, *arguments = (value for value in state.pop(step.operands) if value is not EMPTY)
        if has_type(function, Exit):  # to enter or to leave
            self._machine.callees.require_free(*function.parts)
            return [state.at(state.index + 1, values.SCALAR)]
        function, owner = _unbound(function)
        arguments = arguments if owner is None else [owner, *arguments]
        positional = len(arguments) - len(step.value)
        calls = (*self._callers, Call(self.scope, state.at(state.index), function, owner))
        is_awaited = self._decoded.steps[state.index + 1].name == "GET_AWAITABLE"
        ends = self._call(calls, arguments[:positional], dict(zip(step.value, arguments[positional:])), is_awaited)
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


def require_readable(code: CodeType) -> None:
    if code.co_flags & _PLAIN_FUNCTION != _PLAIN_FUNCTION or len(code.co_code) > _LONGEST_CODE:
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


_UNDERSTOOD: dict[str, Callable[[Activation, State, Instruction], list[State] | None]] = {
    name: method
    for method, names in [
        (Activation.nothing, "SETUP_LOOP SETUP_EXCEPT SETUP_FINALLY POP_BLOCK GEN_START COPY_FREE_VARS"),
        (Activation.push, "LOAD_CONST PUSH_NULL RETURN_GENERATOR"),
        (Activation.drop, "POP_TOP POP_EXCEPT"),
        (Activation.shuffle, "COPY SWAP DUP_TOP_TWO ROT_THREE"),
        (Activation.load_local, "LOAD_FAST"),
        (Activation.store_local, "STORE_FAST"),
        (Activation.load, "LOAD_GLOBAL LOAD_DEREF LOAD_ATTR"),
        (Activation.store, "STORE_GLOBAL STORE_DEREF"),
        (Activation.store_attribute, "STORE_ATTR"),
        (Activation.store_item, "STORE_SUBSCR"),
        (Activation.operate, "BINARY_OP"),
        (Activation.compare, "COMPARE_OP"),
        (Activation.test, "IS_OP TO_BOOL UNARY_NOT"),
        (Activation.jump, "JUMP"),
        (Activation.branch, "POP_JUMP_IF_TRUE POP_JUMP_IF_FALSE POP_JUMP_IF_NONE POP_JUMP_IF_NOT_NONE"),
        (Activation.advance, "FOR_ITER"),
        (Activation.enter, "BEFORE_WITH LOAD_SPECIAL"),
        (Activation.end, "RETURN_VALUE"),
        (Activation.keep_exception, "PUSH_EXC_INFO"),
        (Activation.match_exception, "CHECK_EXC_MATCH JUMP_IF_NOT_EXC_MATCH"),
        (Activation.call, "CALL"),
    ]
    for name in names.split()
}
