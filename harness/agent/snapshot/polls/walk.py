"""Follow a thread's code from where it stands, with the values that it would see if nobody else did anything.

A test of known values goes one way, and what it has read is watched. Any other test goes both ways. If no path ever
leaves a function, the thread stays there until something that is watched changes.
"""

from __future__ import annotations

from collections import Counter
from types import FunctionType, MethodType

from ...cpython import expressions, moves
from ...frames import naming
from .. import channels, fields
from ..scopes import Scope
from . import attempts, calls, files, values
from .calls import ACCIDENT, ON_PURPOSE, Call, Failure, is_exception, is_suppress
from .paths import Inner, Path, start_of
from .rounds import Rounds
from .values import MISSING, PASSING, UNKNOWN, Items, NotUnderstood, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Sequence

    from ...cpython.expressions import Expression

_MOST_STEPS = 20_000
_DEEPEST = 6
_EXITS = {"__enter__": "__exit__", "__aenter__": "__aexit__"}


class Walk:
    def __init__(self, ident: int) -> None:
        """`ident` is that of the thread that runs the code."""
        self.ident, self.steps, self._depth = ident, 0, 0
        self._starts: list[tuple[CodeType, int]] = []  # where each of the running functions stands
        self._visits: Counter[tuple[CodeType, int]] = Counter()
        self.rounds = Rounds()

    def resume(self, scope: Scope, inner: Sequence[Path] | None) -> list[Path]:
        """The paths that leave a running function. `inner` are those that leave the call which it is in.

        For the innermost, `inner` is None, and its present instruction is made again.
        """
        start = Path(scope, {})
        start.index = max(scope.position, 0)
        self._starts.append((scope.code, start.index))
        if inner is None:
            self._visits[self._starts[0]] -= 1
            return self._run([start])
        left: list[Path] = []
        return self._run([path for one in inner for path in self._returned(start, scope.current, one, left)], left)

    def has_come_back(self, count: int) -> bool:
        """Whether it leads back to where so many of the innermost functions stand."""
        return all(self._visits[start] > 0 for start in self._starts[:count])

    def make(self, scope: Scope, call: Expression) -> None:
        """Follow only this call."""
        path = Path(scope, {})
        path.index = call.index
        self._evaluate(path, call, [])

    def _run(self, work: list[Path], left: list[Path] | None = None) -> list[Path]:
        left, seen = [] if left is None else left, set()
        while work:
            path = work.pop()
            self.steps += 1
            if self.steps > _MOST_STEPS:
                raise NotUnderstood
            self._visits[path.scope.code, path.index] += 1
            if path.scope.outline.flow.steps[path.index].is_target:
                mark = path.mark
                if mark in seen:
                    continue
                seen.add(mark)
            work += self._step(path, left)
        return left

    def _step(self, path: Path, left: list[Path]) -> list[Path]:
        """The paths that go on in this function. Those that leave it are added to `left`."""
        outline, index = path.scope.outline, path.index
        move = moves.kind(outline, index)
        if move in (moves.TEST, moves.NONE_TEST):
            return self._test(path, move)
        if move == moves.MATCH:
            return self._match(path)
        if move == moves.ITEM:
            return self._next_item(path)
        if move == moves.LEAVE_BLOCK:
            return self._leave_block(path)
        if move == moves.ASYNC_ITEM:
            raise NotUnderstood
        if move == moves.RETURN or (move == moves.YIELD and path.scope.code.co_name != "<genexpr>"):
            path.result, path.is_raising = self._top(path), False
            left.append(path)
            return []
        if move == moves.RAISE:
            return self._raise(path, self._raised(path), left)
        if move == moves.RAISE_AGAIN or (move == moves.END_OF_CLEANUP and path.is_raising):
            return self._raise(path, path.error or ON_PURPOSE, left)
        if move == moves.NEXT and index in outline.made_at:
            return self._evaluate(path, outline.made_at[index], left)
        self._change(path, move)
        path.index = moves.after(outline, index)
        return [path]

    def _change(self, path: Path, move: str) -> None:
        outline = path.scope.outline
        if move == moves.CATCH:
            path.is_raising = False
        elif move == moves.YIELD:
            path.yielded += (self._top(path),)
        elif move == moves.COLLECT:
            path.collect(self._top(path))
        elif move == moves.DELETE_ITEM:
            for load in outline.loads:
                if outline.site(load.index) == outline.site(path.index):
                    self.rounds.pass_over(path, load)
        for target, value in outline.stores:
            if target.index == path.index:
                self._store(path, target, value)

    def _test(self, path: Path, move: str) -> list[Path]:
        outline, tested = path.scope.outline, self._top(path)
        answer = values.truth(tested) if move == moves.TEST else values.operate("is", [tested, Value(None)])
        self.rounds.watch(answer)
        path.has_timed_out = path.has_timed_out or answer is PASSING
        ways = [answer.value] if answer.is_known else [False, True]
        return [path.fork(moves.after_test(outline, path.index, holds=one)) for one in ways]

    def _next_item(self, path: Path) -> list[Path]:
        outline, index = path.scope.outline, path.index
        item = outline.made_at[index]
        given = self._value(path, item.parts[0]) if item.parts else UNKNOWN
        is_fresh = bool(item.parts) and item.parts[0] in path.made  # otherwise the thread is in the middle of the loop
        every = values.items(given) if is_fresh else UNKNOWN
        counts = given is PASSING or type(given.value) is range
        more, done = path.fork(index + 1), path.fork(outline.flow.successors(index)[-1])
        if given.value is attempts.ENDLESS:
            more.note(item, PASSING)
            return [more]
        if not every.is_known:
            more.note(item, PASSING if counts else UNKNOWN)
            done.has_timed_out = path.has_timed_out or counts
            more.forget_the_lists()
            if not counts and not values.items(given).is_known:  # it may be a generator
                self.rounds.pass_over(path, item)
            return [more, done]
        self.rounds.watch(Value(None, (), every.route + every.sources) if every.value else every)
        count = done.taken.pop(item.parts[0], 0)
        if count >= len(every.value):
            return [done]
        more.taken[item.parts[0]] = count + 1
        more.note(item, every.value[count])
        return [more]

    def _raised(self, path: Path) -> Failure:
        if path.error is ACCIDENT:
            return ACCIDENT
        top = path.scope.outline.top[path.index]
        kind = self._value(path, top.parts[0] if top.kind == expressions.CALL else top).value
        return Failure(kind, UNKNOWN) if is_exception(kind) else ON_PURPOSE

    def _raise(self, path: Path, error: Failure, left: list[Path]) -> list[Path]:
        self.rounds.watch(error.because)
        handler = path.scope.outline.flow.handler(path.index)
        path = path.fork(path.index if handler is None else handler)
        path.error, path.is_raising = error, True
        if handler is None:
            left.append(path)
        return [] if handler is None else [path]

    def _match(self, path: Path) -> list[Path]:
        outline, found = path.scope.outline, []
        classes = self._value(path, moves.caught_classes(outline, path.index))
        several = values.items(classes)
        for is_caught in path.catches(several.value if several.is_known else [classes]):
            found.append(path.fork(moves.after_test(outline, path.index, holds=is_caught)))
            found[-1].is_raising = not is_caught
        return found

    def _leave_block(self, path: Path) -> list[Path]:
        """Only `suppress` is known to swallow an exception. That of a timeout may be expected by any manager."""
        outline, found = path.scope.outline, []
        manager = moves.manager(outline, path.index) if path.is_raising else None
        answers = [False, True] if manager and path.has_timed_out and path.error is not ACCIDENT else [False]
        if manager and manager.kind == expressions.CALL and is_suppress(self._value(path, manager.parts[0]).value):
            answers = path.catches([self._value(path, one) for one in manager.arguments])
        for swallowed in answers:
            found.append(path.fork(moves.after_block(outline, path.index, swallowed=swallowed)))
            found[-1].is_raising = path.is_raising and not swallowed
        return found

    def _top(self, path: Path) -> Value:
        top = path.scope.outline.top.get(path.index)
        return UNKNOWN if top is None else self._value(path, top)

    def _value(self, path: Path, expression: Expression) -> Value:
        """What the thread has computed before the walk began is computed again."""
        if expression.kind == expressions.EITHER:
            return path.chosen(expression)
        if expression in path.made:
            return path.made[expression]
        found = [one for one in self._outcomes(path, expression) if not (isinstance(one, Path) and one.is_raising)]
        results = [one.result if isinstance(one, Path) else one for one in found if one is not ACCIDENT]
        return results[0] if len(results) == 1 and isinstance(results[0], Value) else UNKNOWN

    def _evaluate(self, path: Path, expression: Expression, left: list[Path]) -> list[Path]:
        found, outcomes = [], self._outcomes(path, expression)
        if outcomes in ([UNKNOWN], [PASSING]) and expression.name == "[]":
            outcomes = [*outcomes, ACCIDENT]
        for one in outcomes:
            if isinstance(one, Path):
                found += self._returned(path, expression, one, left)
            elif isinstance(one, Failure):
                found += self._raise(path, one, left)
            else:
                found.append(path.fork(path.index) if len(outcomes) > 1 else path)
                found[-1].note(expression, one)
                found[-1].index += 1
        return found

    def _returned(self, caller: Path, call: Expression, inner: Path, left: list[Path]) -> list[Path]:
        path = caller.fork(caller.index)
        path.fields, path.has_timed_out = dict(inner.fields), inner.has_timed_out
        if inner.is_raising and inner.error:
            return self._raise(path, inner.error, left)
        path.note(call, inner.result if call.kind in (expressions.CALL, expressions.ATTRIBUTE) else UNKNOWN)
        path.index += 1
        return [path]

    def _outcomes(self, path: Path, expression: Expression) -> Sequence[Value | Failure | Path]:
        """A Path is one that has left the function which the expression calls."""
        kind, outline = expression.kind, path.scope.outline
        if kind == expressions.CONSTANT:
            return [Value(expression.name)]
        if kind in (expressions.VARIABLE, expressions.GLOBAL):
            return [path.variable(expression)]
        if kind == expressions.ATTRIBUTE:
            return self._attribute(path, expression)
        if kind == expressions.CALL:
            return self._call(path, expression)
        code, sign = moves.function_made(outline, expression), moves.operator(outline, expression)
        if code or not sign:
            return [Value(Inner(code, path)) if code else UNKNOWN]
        operands = [self._value(path, one) for one in expression.parts]
        if sign == "**":
            return [UNKNOWN if expression.parts[0].parts else operands[-1]]
        result = values.operate(sign, operands)
        is_in_place = sign.endswith("=") and sign not in ("==", "!=", "<=", ">=")
        if is_in_place and result is UNKNOWN and not any(type(one.value) in (int, float) for one in operands):
            self.rounds.pass_over(path, expression)  # `+=` changes a list in place
        return [Failure(KeyError, result) if result.value is MISSING else result]

    def _attribute(self, path: Path, load: Expression) -> Sequence[Value | Failure | Path]:
        owner = self._value(path, load.parts[0])
        if not owner.is_known:
            return [owner]
        if type(owner.value) is Failure:
            return [Value(owner.value.errno) if load.name == "errno" and owner.value.errno else UNKNOWN]
        found = path.fields.get(fields.attribute_of(owner.value, load.name).key)
        found = found or attempts.attribute(owner, load.name)
        getter = naming.of_class(owner.value, load.name)
        if found is None and type(getter) is property and type(getter.fget) is FunctionType:
            call = Call(owner.leading_to(MethodType(getter.fget, owner.value)), [], {}, self.ident)
            return self._enter(path, load, call) or [self.rounds.pass_over(path, load)]
        found = found or values.attribute(owner, load.name)
        return [UNKNOWN if found.value is MISSING else found]

    def _store(self, path: Path, target: Expression, stored: Expression) -> None:
        value, place = self._value(path, stored), moves.place_in_unpacking(path.scope.outline, target, stored)
        if place is not None:
            value = values.item(values.items(self._value(path, stored.parts[0])), Value(place))
        if path.error and moves.names_the_exception(path.scope.outline, path.index):
            value = Value(path.error)
        elif stored.kind != expressions.ITEM and path.stored_at.setdefault(path.index, value.mark) != value.mark:
            value = PASSING if type(value.value) in (int, float) or value is PASSING else UNKNOWN
        field = None if target.parts else path.shared(target)
        if field is None and not target.parts:
            path.variables[target.name] = value
            return
        owner = self._value(path, target.parts[0]) if target.parts else UNKNOWN
        if target.kind == expressions.ATTRIBUTE and owner.is_known:
            if naming.of_class(naming.of_class(owner.value, target.name), "fset"):  # a property
                self.rounds.pass_over(path, target)
            field = fields.attribute_of(owner.value, target.name)
        if field is None:
            self.rounds.stores.append((path.scope, target, stored))
            path.forget_what_it_may_fill(target)
            self.rounds.pass_over(path, target)
        else:
            path.fields[field.key] = value
            self.rounds.changed.add(field.key)
            if channels.is_shared_value(owner.value):
                self.rounds.pass_over(path, target)

    def _call(self, path: Path, expression: Expression) -> Sequence[Value | Failure | Path]:
        if expression.parts[0].index < 0 or expression.method in ("__exit__", "__aexit__"):  # the end of a `with` block
            return [UNKNOWN]
        is_for_a_lock = expression.method in ("__enter__", "__aenter__", "release")
        if is_for_a_lock and self.rounds.note_lock(self._value(path, expression.receiver).value):
            return [UNKNOWN]
        if expression.method in _EXITS:
            self._note_exit(path, expression)
        callee, *given = (self._value(path, one) for one in expression.parts)
        count = len(given) - len(expression.name)
        plain = given[:count], dict(zip(expression.name, given[count:]))
        passed = calls.spread(given) if given and moves.spreads(path.scope.outline, expression) else plain
        arguments, keywords = passed or plain
        call = Call(callee, arguments, keywords, self.ident)
        if passed:
            self.rounds.writes = self.rounds.writes or attempts.writes(call)
            known = attempts.outcome(call) or files.outcome(call, path.scope, expression.index)
            if known:
                may_be_negative = call.name == "sleep" and call.argument(0) is PASSING
                return [known, ACCIDENT] if may_be_negative else [known]
            path.forget_what_it_may_fill(expression)
            entered = self._enter(path, expression, call)
            if entered is not None:
                return entered
        if is_exception(callee.value) or is_suppress(callee.value):
            return [UNKNOWN]
        if call.name in ("acquire", "release"):
            self.rounds.note_lock(call.receiver)
        path.forget_what_it_may_fill(expression)
        self.rounds.pass_over(path, expression, [callee, *given])
        return [values.unknown([callee, *given]), ACCIDENT]

    def _note_exit(self, path: Path, entry: Expression) -> None:
        """The end of a `with` block is not followed, but it runs in every round."""
        manager = self._value(path, entry.receiver)
        leaving = naming.of_class(manager.value, _EXITS[entry.method])
        if not calls.is_standard(leaving):
            self.rounds.pass_over(path, entry, [manager, Value(leaving)])

    def _enter(self, path: Path, expression: Expression, call: Call) -> list[Path] | None:
        """The ways out of the function that is called, or None if it is not followed."""
        start = start_of(call, path)
        if start is None or self._depth >= _DEEPEST:
            return None
        is_generator = start.scope.code.co_name == "<genexpr>"
        if not is_generator and not moves.runs_at_once(path.scope.outline, expression, start.scope.code):
            return None
        self.rounds.watch(Value(None, (), call.callee.sources + call.callee.route))
        self._depth += 1
        left = self._run([start])
        self._depth -= 1
        for one in left if is_generator else ():
            one.result = UNKNOWN if UNKNOWN in one.yielded else Value(Items(one.yielded))
        return left
