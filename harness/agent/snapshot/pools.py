"""Tell a wait for a pool's slot from other waits.

An empty pool and an empty work queue are the same object, and may be called anything. They differ in what the code
does with the thing that it takes: a pool's item is given back.
"""

from __future__ import annotations

from collections import deque
from types import FunctionType

from ..cpython import expressions, origins
from ..frames import naming
from ..wire.wait_kinds import SIGNALS
from . import reach, waits
from .loans import Loans, Returns, Trail, calls_within
from .scopes import Scope, owner_of, parameters

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Iterator

    from ..cpython.expressions import Expression

_KINDS = ("semaphore", "queue_get", "condition", "event", "future")
_NEAREST = 5
_CONTAINERS = (list, deque, set, dict)
_TAKING = ("pop", "popleft", "popitem")
_ENTERING = {"__enter__": "__exit__", "__aenter__": "__aexit__"}
# The fields in which the semaphores and queues of the standard library, trio and anyio keep their limit.
_LIMITS = ("_initial_value", "_bound_value", "_max_value", "_total_tokens", "maxsize", "_maxsize")


class Lender:
    def __init__(self, owner: object, returns: Returns, lending: list[CodeType], size: int = 0) -> None:
        self.owner = owner  # the object that is the pool: the awaited one, or one around it
        self.returns = returns
        self.lending = lending  # the functions that hand a slot out, innermost first
        self.name = "" if owner is returns.subject else type(owner).__name__
        self.size = size or limit_of([returns.subject])

    def loans(self, wait: waits.BlockingCall) -> Loans:
        return Loans(self.owner, self.returns, self.lending, {id(owner_of(frame)) for frame in wait.callers})


def limit_of(parts: list[Any]) -> int:
    limits = (naming.attribute(part, name) for part in parts for name in _LIMITS)
    return next((limit for limit in limits if type(limit) is int and limit > 0), 0)


def lender(wait: waits.BlockingCall, *, entered: bool) -> Lender | None:
    """`entered` says that some `with` block is on the awaited object."""
    callers = [Scope.of_frame(frame) for frame in waits.in_users_code(waits.below_the_runner(wait.callers))]
    if wait.kind not in _KINDS or not callers or (wait.is_only_watched and wait.kind != "semaphore"):
        return None
    returns = Returns(wait.subject, SIGNALS[wait.kind], [] if wait.kind == "queue_get" else _stock(callers[0]))
    if wait.kind == "semaphore" and (entered or _is_lending_semaphore(wait, callers)):
        return Lender(wait.subject, returns, [])
    ways = [_at_its_limit]
    if _has_handed_out(wait) or returns.stock:
        ways += [_stocked, _counting]
    elif wait.kind == "condition":
        ways.append(_counting)
    owners = _owners(callers)
    return next(filter(None, (way(callers, owners, returns) for way in ways)), None)


def _lent_by(owner: object, callers: list[Scope], returns: Returns, size: int = 0) -> Lender:
    return Lender(owner, returns, [scope.code for scope in callers], size)


def _at_its_limit(callers: list[Scope], owners: list[tuple[Any, int]], returns: Returns) -> Lender | None:
    """An object that counts what it has lent, and has lent all that it may."""
    for owner, count in owners:
        size = _used_up(owner, callers[count - 1])
        if size:  # an object with a queue inside may count only what it has lent beyond that queue's size
            is_total = not limit_of([one for one, _ in owners if one is not owner])
            return _lent_by(owner, callers[:count], returns, size if is_total else 0)
    return None


def _is_lending_semaphore(wait: waits.BlockingCall, callers: list[Scope]) -> bool:
    if limit_of([wait.subject]) or callers[0].current.method in _ENTERING:
        return True
    if reach.ahead_of(scope.frame for scope in callers if scope.frame).sure_call(["release"], wait.subject):
        return True
    return any(_leaves_with_signal(scope, Returns(wait.subject, ("release",), [])) for scope in callers[:_NEAREST])


def _has_handed_out(wait: waits.BlockingCall) -> bool:
    """A queue counts the items that were put and never marked as done. SimpleQueue does not."""
    counts = [naming.attribute(wait.subject, name) for name in ("unfinished_tasks", "_unfinished_tasks")]
    return wait.kind == "queue_get" and 0 not in counts


def _stock(waiter: Scope) -> list[Any]:
    """The empty containers from which a function takes something once its wait has ended."""
    found = []
    for scope, call in calls_within(waiter, waiter.ahead(waiter.outline.calls), 1):
        receiver, method = scope.method_called(call)
        if method == "heappop" and call.arguments:
            receiver = scope.value(call.arguments[0])
        if method in (*_TAKING, "heappop") and type(receiver) in _CONTAINERS and not receiver:
            found.append(receiver)
    return found


def _owners(callers: list[Scope]) -> list[tuple[Any, int]]:
    """The nearest objects whose methods wait, innermost first, each with the number of frames up to its outermost."""
    owners = [owner_of(scope.frame) for scope in callers if scope.frame]
    found = {id(owner): (owner, count) for count, owner in enumerate(owners[:_NEAREST], 1) if owner is not None}
    # An object whose methods fill all of the stack is a worker, and lends nothing to anybody.
    return [(owner, count) for owner, count in found.values() if any(one is not owner for one in owners[count:])]


def _stocked(callers: list[Scope], owners: list[tuple[Any, int]], returns: Returns) -> Lender | None:
    """A pool of things: its owner makes them and takes them back, or the waiter would give the awaited one back."""
    trails = list(_trails(callers, returns, [returns.subject, *(owner for owner, _ in owners)]))
    lending = [trail.scope.code for trail in trails if trail.is_passed_on()]
    is_token = not returns.stock and trails[0].is_dropped()
    for owner, count in reversed(owners):
        lends = is_token or _runs_one_of(owner, lending, callers)
        if lends and _takes_back(owner, returns, is_token=is_token) and _makes_items(owner, trails[:count], returns):
            return _lent_by(owner, callers[:count], returns)
    return Lender(_keeper(returns.subject, owners), returns, lending) if _goes_back(trails, returns) else None


def _runs_one_of(owner: object, methods: list[CodeType], callers: list[Scope]) -> bool:
    return any(one.code in methods and one.frame and owner_of(one.frame) is owner for one in callers)


def _keeper(subject: object, owners: list[tuple[Any, int]]) -> object:
    """The innermost owner that has the awaited object as an attribute, or else that object itself."""
    return next((owner for owner, _ in owners if any(one is subject for one in _fields(owner))), subject)


def _goes_back(trails: list[Trail], returns: Returns) -> bool:
    wrapped = {name for trail in trails for kind in trail.wrappers() for name in _signalling(kind, returns)}
    return any(_would_give_back(trail, returns, wrapped) for trail in trails)


def _trails(callers: list[Scope], returns: Returns, homes: list[Any]) -> Iterator[Trail]:
    """The awaited item in each frame that it would pass through, innermost first."""
    for index, scope in enumerate(callers):
        sources = [scope.current]
        if index == 0 and returns.stock:
            sources = [call for call in scope.ahead(scope.outline.calls) if _takes_from(scope, call, returns.stock)]
        trail = Trail(scope, sources, homes=homes)
        yield trail
        if not trail.is_passed_on():
            return


def _takes_from(scope: Scope, call: Expression, stock: list[Any]) -> bool:
    found = calls_within(scope, [call], 1)
    return any(one.is_call_on(inner, _TAKING, stock) or inner.method == "heappop" for one, inner in found)


def _signalling(kind: type, returns: Returns) -> list[str]:
    """The names of a class's methods that give the signal."""
    methods = [(name, one) for name, one in vars(kind).items() if type(one) is FunctionType]
    return [name for name, one in methods if not set(returns.methods).isdisjoint(one.__code__.co_names)]


def _would_give_back(trail: Trail, returns: Returns, wrapped: set[str]) -> bool:
    """`wrapped` has the methods by which an object around the item gives it back.

    A consumer that puts back only the items that have failed does not use a pool.
    """
    scope, flow = trail.scope, trail.scope.outline.flow
    calls = [
        call
        for call in scope.ahead(scope.outline.calls, raising=True)
        if returns.is_made_by(trail, call) or (call.method in wrapped and trail.is_in(call.receiver))
    ]
    if trail.is_dropped():  # a token, which any other will replace
        calls = [call for call in scope.ahead(scope.outline.calls) if _puts_a_constant(scope, call, returns)]
    if calls and flow.is_in_while(scope.position):
        return flow.always_comes_to(scope.position, {call.index for call in calls})
    return bool(calls) or (trail.is_used() and _leaves_with_signal(scope, returns))


def _puts_a_constant(scope: Scope, call: Expression, returns: Returns) -> bool:
    constant = all(one.kind == expressions.CONSTANT for one in call.arguments)
    return constant and not returns.stock and scope.is_call_on(call, returns.methods, [returns.subject])


def _leaves_with_signal(scope: Scope, returns: Returns) -> bool:
    """It is the way into a `with` block whose way out gives the signal."""
    owner = owner_of(scope.frame) if scope.frame and scope.code.co_name in _ENTERING else None
    leave = naming.of_class(owner, _ENTERING.get(scope.code.co_name, ""))
    return type(leave) is FunctionType and returns.is_signalled_in(Scope.of_method(leave, owner))


def _methods(owner: object) -> list[Scope]:
    kinds = [kind for kind in type(owner).__mro__ if kind.__module__ not in ("builtins", "threading", "queue")]
    functions = {name: one for kind in reversed(kinds) for name, one in vars(kind).items() if type(one) is FunctionType}
    return [Scope.of_method(function, owner) for function in functions.values()]


def _fields(owner: object) -> list[Any]:
    return list(naming.attributes(owner).values())


def _takes_back(owner: object, returns: Returns, *, is_token: bool) -> bool:
    for scope in _methods(owner):
        if scope.code.co_name == "__init__":
            continue
        if is_token:
            if len(parameters(scope.code)) == 1 and returns.is_signalled_in(scope):
                return True
        elif returns.is_made_in(Trail(scope, [], parameters(scope.code)[1:])):
            return True
    return False


def _makes_items(owner: object, trails: list[Trail], returns: Returns) -> bool:
    """Its constructor lays in the stock, or the method that hands an item out may make a new one."""
    if any(trail.may_return_a_new_thing() for trail in trails):
        return True
    constructors = [vars(kind).get("__init__") for kind in type(owner).__mro__]
    for start in [Scope.of_method(one, owner) for one in constructors if type(one) is FunctionType]:
        if any(_lays_in(start, call, returns, is_token=trails[0].is_dropped()) for call in start.outline.calls):
            return True
        stored = [value for target, value in start.outline.stores if returns.is_stock(start.value(target))]
        if any(map(_has_items, stored)):
            return True
    return False


def _lays_in(constructor: Scope, call: Expression, returns: Returns, *, is_token: bool) -> bool:
    """It adds tokens, new things or several things. A single given one is the first job of a work queue."""
    fills = [(scope, one) for scope, one in calls_within(constructor, [call], 2) if returns.is_filled_by(scope, one)]
    if not fills:
        return False
    return is_token or any(
        one.index in scope.outline.flow.following(one.index) or any(x.kind == expressions.CALL for x in one.arguments)
        for scope, one in [(constructor, call), *fills]
    )


def _has_items(container: Expression) -> bool:
    """Whether an expression that makes a container gives it something to begin with."""
    if container.kind == expressions.CALL:
        return len(container.arguments) > len(container.name)
    return bool(container.parts) and container.kind in (expressions.DISPLAY, expressions.OPERATION, expressions.MIXED)


def _counting(callers: list[Scope], owners: list[tuple[Any, int]], returns: Returns) -> Lender | None:
    """A semaphore of the program's own: one method waits and counts, and the waiter would later call its opposite."""
    counted = _changed(callers[0], ("+=", "-="))
    for owner, count in owners:
        outermost = callers[count - 1]
        if not counted or count == len(callers) or _brings_an_item(outermost):
            continue
        later = [one for one in _called_later(callers[count:]) if one.code is not outermost.code]
        is_undone = any(counted & _changed(one, ("+=", "-=")) and returns.is_signalled_in(one) for one in later)
        if is_undone or _leaves_with_signal(outermost, returns):
            return _lent_by(owner, callers[:count], returns)
    return None


def _called_later(callers: list[Scope]) -> list[Scope]:
    """The functions that these frames would go on to call without arguments."""
    entered = [
        scope.enter(call) for scope in callers for call in scope.ahead(scope.outline.calls) if not call.arguments
    ]
    return [one[0] for one in entered if one]


def _changed(scope: Scope, signs: tuple[str, ...]) -> set[str]:
    """The attributes that the function changes in place with one of these operators."""
    changes = [one.parts[0] for one in scope.outline.operations if one.name in signs]
    return {one.name for one in changes if one.kind == expressions.ATTRIBUTE}


def _brings_an_item(scope: Scope) -> bool:
    """A method that takes something and returns nothing waits for room, as a producer does."""
    gives_nothing = all(one.kind == expressions.CONSTANT for one in scope.outline.results)
    return gives_nothing and Trail(scope, [], parameters(scope.code)[1:]).is_kept()


def _used_up(owner: object, outermost: Scope) -> int:
    """The limit of an object that counts what it has lent, if it has lent that much; else 0."""
    if origins.is_standard(outermost.code.co_filename) or _brings_an_item(outermost):
        return 0
    methods = _methods(owner)
    for scope in methods:
        for operation in [one for one in scope.outline.operations if one.name in ("<>", "-")]:
            for used, limit in (operation.parts, operation.parts[::-1]):
                most = scope.value(limit) if limit.kind == expressions.ATTRIBUTE else None
                if type(most) is int and most > 0 and _amount(scope, used) == most and _shrinks(methods, used):
                    return most
    return 0


def _amount(scope: Scope, expression: Expression) -> int | None:
    """The value of `self.count`, or of `len(self.members)`."""
    if expression.kind == expressions.ATTRIBUTE:
        count = scope.value(expression)
        return count if type(count) is int else None
    if expression.kind == expressions.CALL and expression.parts[0].name == "len" and expression.arguments:
        members = scope.value(expression.arguments[0])
        return len(members) if type(members) in _CONTAINERS else None
    return None


def _shrinks(methods: list[Scope], amount: Expression) -> bool:
    """Some method lowers the count, or removes a member that it is given."""
    if amount.kind == expressions.ATTRIBUTE:
        return any(amount.name in _changed(scope, ("-=",)) for scope in methods)
    removals = [call for one in methods for call in one.outline.calls if call.method in ("remove", "discard")]
    return any(call.receiver.name == amount.arguments[0].name for call in removals)
