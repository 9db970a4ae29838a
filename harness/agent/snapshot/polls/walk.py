"""Follow a thread's code from where it stands, with the values that it would see if nobody else did anything.

A test of known values goes one way, and what it has read is watched. Any other test goes both ways. If no path ever
leaves a function, the thread stays there until something that is watched changes.
"""

from __future__ import annotations

import builtins
from collections import Counter
from types import FunctionType, MethodType, ModuleType

from ...cpython import expressions, moves
from ...frames import naming
from .. import channels, fields
from ..fields import Field
from ..scopes import Scope, parameters
from . import attempts, files, values
from .attempts import Call, Failure
from .values import MISSING, PASSING, UNKNOWN, Items, NotUnderstood, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Sequence

    from ...cpython.expressions import Expression
    from .values import Watch

_MOST_STEPS = 20_000
_DEEPEST = 6
ACCIDENT = Failure(Exception, UNKNOWN)  # whatever a call may raise that is not followed
_ON_PURPOSE = Failure(Exception, UNKNOWN)  # of a `raise` statement whose class is not known
_NO_KEYWORDS = Value({})


class _Inner:
    """A lambda or a comprehension that the code makes."""

    def __init__(self, code: CodeType, maker: Path) -> None:
        self.code, self.maker = code, maker


class Path:
    """One way through one call of a function."""

    def __init__(self, scope: Scope, variables: dict[str, Value], caller: Path | None = None) -> None:
        self.scope, self.index, self.variables = scope, 0, variables
        self.made: dict[Expression, Value] = {}  # the latest comes last
        self.stored_at: dict[int, object] = {}  # the mark of what each instruction has stored last
        self.taken: dict[Expression, int] = {}  # how many items a `for` loop has had from each
        self.yielded: tuple[Value, ...] = ()
        self.result = UNKNOWN
        self.error: Failure | None = None  # the last
        self.is_raising = False
        self.fields: dict[object, Value] = dict(caller.fields) if caller else {}  # that it has stored, by their keys
        self.has_timed_out: bool = caller is not None and caller.has_timed_out  # a clock or a count has led it here

    def fork(self, index: int) -> Path:
        other = Path.__new__(Path)
        vars(other).update({name: one.copy() if type(one) is dict else one for name, one in vars(self).items()})
        other.index = index
        return other

    def note(self, expression: Expression, value: Value) -> None:
        self.made.pop(expression, None)
        self.taken.pop(expression, None)
        self.made[expression] = value

    @property
    def mark(self) -> object:
        """Paths with the same mark have the same future."""
        top = self.scope.outline.top.get(self.index)
        choice = _chosen(self, top) if top is not None and top.kind == expressions.EITHER else None
        known = [(name, one.mark) for name, one in (*self.variables.items(), *self.fields.items())]
        state = self.error and self.error.kind, self.is_raising, self.has_timed_out, choice and choice.mark
        progress = (*self.taken.items(), *self.stored_at.items(), Value(Items(self.yielded)).mark)
        return self.index, tuple(known), progress, state


def _chosen(path: Path, either: Expression) -> Value:
    """The alternative that this path has come by."""
    alternatives, work = set(), [either]
    while work:
        one = work.pop()
        alternatives.add(one)
        work += one.parts if one.kind == expressions.EITHER else ()
    return next((path.made[one] for one in reversed(list(path.made)) if one in alternatives), UNKNOWN)


class Walk:
    def __init__(self, ident: int) -> None:
        """`ident` is that of the thread that runs the code."""
        self.ident, self.steps, self._depth = ident, 0, 0
        self._starts: list[tuple[CodeType, int]] = []  # where each of the running functions stands
        self._visits: Counter[tuple[CodeType, int]] = Counter()
        self.tested: dict[object, Watch] = {}  # what has decided a test or made an attempt fail, by its key
        self.routes: dict[object, Watch] = {}  # what has led there
        self.locks: dict[int, Any] = {}  # that it takes or releases, by id
        self.stores: list[tuple[Scope, Expression, Expression]] = []  # other than to its own variables
        self.changed: set[object] = set()  # the keys of the fields among those
        self.unfollowed: dict[
            Expression, tuple[Scope, list[Expression], list[Any]]
        ] = {}  # with unknown and known operands
        self.writes = False  # it prints or logs, which may run the program's own handlers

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
            return self._raise(path, path.error or _ON_PURPOSE, left)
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
            self._collect(path)
        elif move == moves.DELETE_ITEM:
            for load in outline.loads:
                if outline.site(load.index) == outline.site(path.index):
                    self._pass_over(path, load)
        for target, value in outline.stores:
            if target.index == path.index:
                self._store(path, target, value)

    def _collect(self, path: Path) -> None:
        lists = [one for one in path.made if one.kind == expressions.DISPLAY and not one.parts]
        if lists and type(path.made[lists[-1]].value) is Items:
            so_far = path.made[lists[-1]]
            path.made[lists[-1]] = Value(Items([*so_far.value, self._top(path)]))

    def _watch(self, value: Value) -> None:
        self.tested.update((one.key, one) for one in value.sources if one.key not in self.tested)
        self.routes.update((one.key, one) for one in value.route)

    def _test(self, path: Path, move: str) -> list[Path]:
        outline, tested = path.scope.outline, self._top(path)
        answer = values.truth(tested) if move == moves.TEST else values.operate("is", [tested, Value(None)])
        self._watch(answer)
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
            self._forget_the_lists(more)
            if not counts and not values.items(given).is_known:  # it may be a generator
                self._pass_over(path, item)
            return [more, done]
        self._watch(Value(None, (), every.route + every.sources) if every.value else every)
        count = done.taken.pop(item.parts[0], 0)
        if count >= len(every.value):
            return [done]
        more.taken[item.parts[0]] = count + 1
        more.note(item, every.value[count])
        return [more]

    def _forget_the_lists(self, path: Path) -> None:
        """Those that a comprehension fills from something that is not known."""
        path.made.update({one: UNKNOWN for one in path.made if one.kind == expressions.DISPLAY and not one.parts})
        path.yielded = (UNKNOWN,) if path.scope.code.co_name == "<genexpr>" else ()

    def _raised(self, path: Path) -> Failure:
        if path.error is ACCIDENT:
            return ACCIDENT
        top = path.scope.outline.top[path.index]
        kind = self._value(path, top.parts[0] if top.kind == expressions.CALL else top).value
        return Failure(kind, UNKNOWN) if _is_exception(kind) else _ON_PURPOSE

    def _raise(self, path: Path, error: Failure, left: list[Path]) -> list[Path]:
        self._watch(error.because)
        handler = path.scope.outline.flow.handler(path.index)
        path = path.fork(path.index if handler is None else handler)
        path.error, path.is_raising = error, True
        if handler is None:
            left.append(path)
        return [] if handler is None else [path]

    def _catches(self, path: Path, given: Sequence[Value]) -> list[bool]:
        """The answers that there may be to whether the exception is of one of these classes."""
        every = [one.value for one in given]
        if path.error is None or not all(map(_is_exception, every)):
            return [False, True]
        if any(kind in path.error.kind.__mro__ for kind in every):
            return [True]
        is_open = path.error in (ACCIDENT, _ON_PURPOSE) and any(Exception in kind.__mro__ for kind in every)
        return [False, True] if is_open else [False]

    def _match(self, path: Path) -> list[Path]:
        outline, found = path.scope.outline, []
        classes = self._value(path, moves.caught_classes(outline, path.index))
        several = values.items(classes)
        for is_caught in self._catches(path, several.value if several.is_known else [classes]):
            found.append(path.fork(moves.after_test(outline, path.index, holds=is_caught)))
            found[-1].is_raising = not is_caught
        return found

    def _leave_block(self, path: Path) -> list[Path]:
        """Only `suppress` is known to swallow an exception. That of a timeout may be expected by any manager."""
        outline, found = path.scope.outline, []
        manager = moves.manager(outline, path.index) if path.is_raising else None
        answers = [False, True] if manager and path.has_timed_out and path.error is not ACCIDENT else [False]
        if manager and manager.kind == expressions.CALL and _is_suppress(self._value(path, manager.parts[0]).value):
            answers = self._catches(path, [self._value(path, one) for one in manager.arguments])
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
            return _chosen(path, expression)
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
            return [self._variable(path, expression)]
        if kind == expressions.ATTRIBUTE:
            return self._attribute(path, expression)
        if kind == expressions.CALL:
            return self._call(path, expression)
        code, sign = moves.function_made(outline, expression), moves.operator(outline, expression)
        if code or not sign:
            return [Value(_Inner(code, path)) if code else UNKNOWN]
        operands = [self._value(path, one) for one in expression.parts]
        if sign == "**":
            return [UNKNOWN if expression.parts[0].parts else operands[-1]]
        result = values.operate(sign, operands)
        if (
            sign.endswith("=")
            and sign not in ("==", "!=", "<=", ">=")
            and result is UNKNOWN
            and not any(type(one.value) in (int, float) for one in operands)
        ):
            self._pass_over(path, expression)  # `+=` changes a list in place
        return [Failure(KeyError, result) if result.value is MISSING else result]

    def _shared(self, path: Path, variable: Expression) -> Field | None:
        """The field that a variable is, unless only this call of the function has it."""
        scope, name = path.scope, variable.name
        if variable.kind == expressions.GLOBAL or scope.code.co_name == "<module>":
            if name not in scope.code.co_varnames or variable.kind == expressions.GLOBAL:
                return Field(
                    fields.GLOBAL, scope.globals, name, scope.globals.get(name, vars(builtins).get(name, MISSING))
                )
        elif name in (*scope.code.co_freevars, *scope.code.co_cellvars) and name not in path.variables:
            return Field(fields.CELL, scope.code.co_filename, name, scope.variables.get(name, MISSING))
        return None

    def _variable(self, path: Path, variable: Expression) -> Value:
        field = self._shared(path, variable)
        if field is None:
            found = path.variables.get(variable.name) or Value(path.scope.variables.get(variable.name, MISSING))
        else:
            found = path.fields.get(field.key) or values.of_field(field, UNKNOWN)
        return UNKNOWN if found.value is MISSING else found

    def _attribute(self, path: Path, load: Expression) -> Sequence[Value | Failure | Path]:
        owner = self._value(path, load.parts[0])
        if not owner.is_known:
            return [owner]
        if type(owner.value) is Failure:
            return [Value(owner.value.errno) if load.name == "errno" and owner.value.errno else UNKNOWN]
        found = path.fields.get(_attribute_of(owner.value, load.name).key)
        found = found or attempts.attribute(owner, load.name)
        getter = naming.of_class(owner.value, load.name)
        if found is None and type(getter) is property and type(getter.fget) is FunctionType:
            call = Call(owner.leading_to(MethodType(getter.fget, owner.value)), [], {}, self.ident)
            return self._enter(path, load, call) or [self._pass_over(path, load)]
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
        field = None if target.parts else self._shared(path, target)
        if field is None and not target.parts:
            path.variables[target.name] = value
            return
        owner = self._value(path, target.parts[0]) if target.parts else UNKNOWN
        if target.kind == expressions.ATTRIBUTE and owner.is_known:
            if naming.of_class(naming.of_class(owner.value, target.name), "fset"):  # a property
                self._pass_over(path, target)
            field = _attribute_of(owner.value, target.name)
        if field is None:
            self.stores.append((path.scope, target, stored))
            self._forget_what_it_may_fill(path, target)
            self._pass_over(path, target)
        else:
            path.fields[field.key] = value
            self.changed.add(field.key)
            if channels.is_shared_value(owner.value):
                self._pass_over(path, target)

    def _pass_over(self, path: Path, expression: Expression, operands: Sequence[Value] = ()) -> Value:
        """Note code that is not followed. What it may do is for `running.py` to say."""
        loads, given = self.unfollowed.setdefault(expression, (path.scope, [], []))[1:]
        work, known = [expression], list(operands)
        for one in work:
            value = path.made.get(one, UNKNOWN) if one is not expression else UNKNOWN
            if value.is_known and type(value.value) is not _Inner:
                known.append(value)
            elif one.kind != expressions.CALL or one is expression or one not in path.made:
                known.append(value)
                loads.append(one)
                work += one.parts
        given += _objects_in(known)
        return UNKNOWN

    def _call(self, path: Path, expression: Expression) -> Sequence[Value | Failure | Path]:
        if expression.parts[0].index < 0 or expression.method in ("__exit__", "__aexit__"):  # the end of a `with` block
            return [UNKNOWN]
        if expression.method in ("__enter__", "__aenter__", "release") and self._note_lock(path, expression.receiver):
            return [UNKNOWN]
        callee, *given = (self._value(path, one) for one in expression.parts)
        count = len(given) - len(expression.name)
        plain = given[:count], dict(zip(expression.name, given[count:]))
        passed = _spread(given) if given and moves.spreads(path.scope.outline, expression) else plain
        arguments, keywords = passed or plain
        call = Call(callee, arguments, keywords, self.ident)
        if passed:
            self.writes = self.writes or attempts.writes(call)
            known = attempts.outcome(call) or files.outcome(call, path.scope, expression.index)
            if known:
                return [known]
            self._forget_what_it_may_fill(path, expression)
            entered = self._enter(path, expression, call)
            if entered is not None:
                return entered
        if _is_exception(callee.value) or _is_suppress(callee.value):
            return [UNKNOWN]
        if call.name == "acquire" and attempts.lock_behind(call.receiver) is not None:
            self.locks[id(call.receiver)] = call.receiver
        self._forget_what_it_may_fill(path, expression)
        self._pass_over(path, expression, [callee, *given])
        return [values.unknown([callee, *given]), ACCIDENT]

    def _forget_what_it_may_fill(self, path: Path, call: Expression) -> None:
        for one in call.walk():
            if one.kind in (expressions.VARIABLE, expressions.GLOBAL):
                field = self._shared(path, one)
                known: Any = path.variables if field is None else path.fields
                key = one.name if field is None else field.key
                if type(known.get(key, UNKNOWN).value) is Items:
                    known[key] = UNKNOWN

    def _note_lock(self, path: Path, owner: Expression) -> bool:
        lock = attempts.lock_behind(self._value(path, owner).value)
        if lock is not None:
            self.locks[id(lock)] = lock
        return lock is not None and not values.is_of(lock, "threading.Semaphore", "_multiprocessing.SemLock")

    def _enter(self, path: Path, expression: Expression, call: Call) -> list[Path] | None:
        """The ways out of the function that is called, or None if it is not followed."""
        start = _start_of(call, path)
        if start is None or self._depth >= _DEEPEST:
            return None
        is_generator = start.scope.code.co_name == "<genexpr>"
        if not is_generator and not moves.runs_at_once(path.scope.outline, expression, start.scope.code):
            return None
        self._watch(Value(None, (), call.callee.sources + call.callee.route))
        self._depth += 1
        left = self._run([start])
        self._depth -= 1
        for one in left if is_generator else ():
            one.result = UNKNOWN if UNKNOWN in one.yielded else Value(Items(one.yielded))
        return left


def _objects_in(known: list[Value]) -> list[Any]:
    """The code of a lambda is among the constants of what makes it, but what it captures is not."""
    found, seen = [], set()
    for one in known:
        if type(one.value) is Items:
            known += one.value
        elif type(one.value) is _Inner and one.value not in seen:
            seen.add(one.value)
            maker, names = one.value.maker, one.value.code.co_freevars
            known += [maker.variables.get(name) or Value(maker.scope.variables.get(name)) for name in names]
        elif one.is_known and type(one.value) not in (Failure, _Inner):
            found.append(one.value)
    return found


def _spread(given: list[Value]) -> tuple[list[Value], dict[str, Value]] | None:
    """The arguments of a call with `*`, and perhaps `**`."""
    arguments, keywords = values.items(given[0]), given[1].value if given[1:] else {}
    if not arguments.is_known or type(keywords) is not dict:
        return None
    return list(arguments.value), {name: Value(one) for name, one in keywords.items()}


def _start_of(call: Call, caller: Path) -> Path | None:
    function, given = call.function, list(call.arguments)
    if type(function) is _Inner:
        maker, code = function.maker, function.code
        variables = {name: maker.variables[name] for name in code.co_freevars if name in maker.variables}
        scope = Scope(
            code,
            {name: one for name, one in maker.scope.variables.items() if name in code.co_freevars},
            maker.scope.globals,
        )
    elif type(function) is FunctionType and not call.is_standard:
        scope, defaults = Scope.of_function(function, {}), function.__defaults__ or ()
        named = [*zip(parameters(scope.code)[::-1], defaults[::-1]), *(function.__kwdefaults__ or {}).items()]
        variables = {name: Value(default) for name, default in named}
        given = given if call.receiver is None else [Value(call.receiver, (), call.callee.route), *given]
    else:
        return None
    names, (star, two_stars) = parameters(scope.code), moves.collectors(scope.code)
    others = {name: one for name, one in call.keywords.items() if name not in scope.code.co_varnames}
    variables.update({star: Value(Items(given[len(names) :])), two_stars: UNKNOWN if others else _NO_KEYWORDS})
    return Path(scope, {**variables, **dict(zip(names, given)), **call.keywords}, caller)


def _attribute_of(owner: Any, name: str) -> Field:
    return (
        Field(fields.GLOBAL, vars(owner), name) if type(owner) is ModuleType else Field(fields.ATTRIBUTE, owner, name)
    )


def _is_exception(kind: Any) -> bool:
    return issubclass(type(kind), type) and BaseException in kind.__mro__


def _is_suppress(kind: Any) -> bool:
    return (
        type(kind) is not FunctionType
        and issubclass(type(kind), type)
        and (kind.__module__, kind.__name__) == ("contextlib", "suppress")
    )
