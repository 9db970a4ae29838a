"""Follow a thing that was taken from a pool through the code: who keeps it, and which call gives it back."""

from __future__ import annotations

from types import ModuleType

from ..cpython import expressions
from ..frames import naming
from . import reach
from .scopes import Scope, parameters

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Collection, Iterable, Iterator, Sequence

    from ..cpython.expressions import Expression
    from ..frames.stacks import Site

_DEEPEST = 4  # of calls within calls
_KEEPING = ("append", "appendleft", "add", "insert", "heappush")
_UNCHANGED = (expressions.EITHER, expressions.ITEM, expressions.DISPLAY)
_GETS = ("get", "get_nowait", "acquire")


def calls_within(scope: Scope, calls: Iterable[Expression], depth: int) -> Iterator[tuple[Scope, Expression]]:
    """These calls, and those in the Python functions that they are known to be for, each with its scope."""
    for call in calls:
        yield scope, call
        entered = scope.enter(call) if depth else None
        if entered and entered[0].code is not scope.code:
            yield from calls_within(entered[0], entered[0].outline.calls, depth - 1)


class Trail:
    """Where one thing gets to within a function: from the calls that give it, or the parameters that bring it."""

    def __init__(
        self, scope: Scope, sources: Sequence[Expression], variables: Iterable[str] = (), homes: Iterable[object] = ()
    ) -> None:
        self.scope, self._sources, self._homes = scope, sources, set(map(id, homes))
        self._places = set(variables)  # the variables and attributes that have it, by name
        for _ in range(2):  # a loop may bring it to a store that stands earlier
            self._places.update(_place(target) for target, value in scope.outline.stores if self.is_in(value))
        self._places.discard("")

    def is_in(self, expression: Expression) -> bool:
        if expression in self._sources or _place(expression) in self._places:
            return True
        if expression.kind == expressions.OPERATION and expression.name == "[]":
            return self.is_in(expression.parts[0])
        if self._wrapper(expression):
            return any(map(self.is_in, expression.arguments))
        return expression.kind in _UNCHANGED and any(map(self.is_in, expression.parts))

    def _wrapper(self, call: Expression) -> type | None:
        """The class of which this makes an object that also gets the way back: the pool, or its queue."""
        kind = self.scope.value(call.parts[0]) if call.kind == expressions.CALL and self._homes else None
        if issubclass(type(kind), type) and any(id(self.scope.value(one)) in self._homes for one in call.arguments):
            return kind
        return None

    def wrappers(self) -> list[type]:
        """The classes of the objects that the function wraps it in."""
        return [
            kind for call in self.scope.outline.calls for kind in [self._wrapper(call)] if kind and self.is_in(call)
        ]

    def is_passed_on(self) -> bool:
        """The function returns or yields it."""
        return any(map(self.is_in, self.scope.outline.results))

    def is_used(self) -> bool:
        return bool(self._places) or self.is_passed_on()

    def is_dropped(self) -> bool:
        """The call that gives it is a statement of its own."""
        flow = self.scope.outline.flow
        if len(self._sources) != 1 or self._sources[0].kind != expressions.CALL:
            return False
        return flow.drops_result(self._sources[0].index)

    def is_kept(self) -> bool:
        """The function puts it in a container."""
        found = self.scope.outline
        if any(target.kind == expressions.OPERATION and self.is_in(value) for target, value in found.stores):
            return True
        return any(call.method in _KEEPING and any(map(self.is_in, call.arguments)) for call in found.calls)

    def may_return_a_new_thing(self) -> bool:
        """In its place, the function may return what another call has made from nothing that the caller brought."""
        found = self.scope.outline
        brought = Trail(self.scope, self._sources, parameters(self.scope.code)[1:])
        waited = self._sources[0].method if self._sources else ""
        options = [one for result in found.results if self.is_passed_on() for one in _alternatives(self.scope, result)]
        calls = [one for one in options if one.kind == expressions.CALL and one not in self._sources]
        calls = [one for one in calls if one.method not in (waited, *_GETS, "pop", "popleft") or not one.method]
        calls = [one for one in calls if one.method != self.scope.code.co_name]
        return any(not any(map(brought.is_in, call.walk())) for call in calls)


def _place(expression: Expression) -> str:
    if expression.kind == expressions.ATTRIBUTE:
        owner = _place(expression.parts[0])
        return owner and f"{owner}.{expression.name}"
    return str(expression.name) if expression.kind in (expressions.VARIABLE, expressions.GLOBAL) else ""


def _alternatives(scope: Scope, expression: Expression, depth: int = 3) -> list[Expression]:
    if expression.kind == expressions.EITHER:
        options = list(expression.parts)
    else:
        options = scope.outline.stored_in(expression) if expression.kind == expressions.VARIABLE else []
    return [one for option in options if depth for one in _alternatives(scope, option, depth - 1)] or [expression]


class Returns:
    """The ways to give something back to one pool: a signal on the awaited object, or an entry in its `stock`."""

    def __init__(self, subject: object, methods: tuple[str, ...], stock: list[Any]) -> None:
        self.subject, self.methods, self.stock = subject, methods, stock

    def is_stock(self, value: object) -> bool:
        return any(value is one for one in self.stock)

    def is_filled_by(self, scope: Scope, call: Expression) -> bool:
        if not self.stock:
            return scope.is_call_on(call, self.methods, [self.subject])
        if call.method == "heappush" and call.arguments:
            return self.is_stock(scope.value(call.arguments[0]))
        return scope.is_call_on(call, _KEEPING, self.stock)

    def is_made_by(self, trail: Trail, call: Expression, depth: int = _DEEPEST) -> bool:
        """Whether this call gives back the thing on the trail."""
        if not any(map(trail.is_in, call.arguments)):
            return False
        if self.is_filled_by(trail.scope, call):
            return True
        entered = trail.scope.enter(call) if depth else None
        if entered is None:
            return False
        inner = Trail(entered[0], [], [name for name, argument in entered[1].items() if trail.is_in(argument)])
        return self.is_made_in(inner, depth - 1)

    def is_made_in(self, trail: Trail, depth: int = _DEEPEST) -> bool:
        return any(self.is_made_by(trail, call, depth) for call in trail.scope.outline.calls)

    def is_signalled_in(self, start: Scope) -> bool:
        found = calls_within(start, start.outline.calls, 2)
        return any(scope.is_call_on(call, self.methods, [self.subject]) for scope, call in found)


class Loans:
    """Finds the variables that have something of one pool's."""

    def __init__(self, pool: object, returns: Returns, lending: Collection[CodeType], askers: Collection[int]) -> None:
        """`askers` has the ids of the objects through which the pool is being asked, which are no loans."""
        self._askers = askers
        self._pool, self._returns, self._lending = pool, returns, lending
        self._asking: dict[Expression, bool] = {}

    def on(self, frames: Iterable[FrameType]) -> Iterator[tuple[str, Site]]:
        """Each variable with the line that set it, outermost first. `frames` are one stack's, innermost first."""
        seen = set(self._askers)
        for scope in map(Scope.of_frame, reversed(list(frames))):
            here = scope.position
            behind = {_place(target): (target, value) for target, value in scope.outline.stores if target.index < here}
            for name, (target, value) in behind.items():
                thing = scope.value(target) if name and self._is_loan(scope, target, value) else None
                if thing is not None and id(thing) not in seen:
                    seen.add(id(thing))
                    yield name, scope.outline.site(value.index if value.index >= 0 else target.index)

    def were_made_to(self, frame: FrameType) -> bool:
        """Whether a generator that is suspended at its `yield` has asked the pool."""
        scope = Scope.of_frame(frame)
        return any(self._takes(scope, call) for call in scope.outline.calls if call.index < scope.position)

    def _is_loan(self, scope: Scope, target: Expression, value: Expression) -> bool:
        """It came from the pool itself and has not gone back, or it still refers to the pool that a call has asked."""
        calls = [one for one in value.walk() if one.kind == expressions.CALL]
        if any(self._takes(scope, call) for call in calls if Trail(scope, [call]).is_in(value)):
            return not self._has_gone_back(scope, target)
        return bool(calls) and self._refers(scope.value(target)) and self._asks(scope, value)

    def _has_gone_back(self, scope: Scope, target: Expression) -> bool:
        """Since it was stored, it has been given to the pool, or closed by a method that does that."""
        trail = Trail(scope, [], [_place(target)])
        since = [call for call in scope.outline.calls if target.index < call.index < scope.position]
        if any(self._returns.is_made_by(trail, call) for call in since):
            return True
        return any(call.method and trail.is_in(call.receiver) and self._closes(scope, call) for call in since)

    def _takes(self, scope: Scope, call: Expression) -> bool:
        entered = scope.enter(call)
        if entered is None or entered[0].code not in self._lending:
            return scope.is_call_on(call, _GETS, [self._returns.subject])
        receiver, _ = scope.method_called(call)
        return receiver is self._pool or type(receiver) is not type(self._pool)  # and not another pool of its kind

    def _closes(self, scope: Scope, call: Expression) -> bool:
        entered = scope.enter(call)
        return entered is not None and self._returns.is_signalled_in(entered[0])

    def _asks(self, scope: Scope, value: Expression) -> bool:
        if value not in self._asking:
            found = reach.Reach()
            found.add_expressions(scope, value.walk())
            gets = found.sure_call(_GETS, self._returns.subject) is not None
            self._asking[value] = gets or any(code in found.codes for code in self._lending)
        return self._asking[value]

    def _refers(self, value: Any) -> bool:
        """Within a few attributes."""
        level = [one for one in (value[:8] if type(value) in (list, tuple) else [value]) if one is not self._pool]
        for _ in range(5):
            level = [one for owner in level[:64] for one in naming.attributes(owner).values()]
            if any(one is self._pool or one is self._returns.subject for one in level):
                return True
            level = [one for one in level if not issubclass(type(one), (type, ModuleType))]
            level = [one for one in level if type(one).__module__ != "builtins"]
        return False
