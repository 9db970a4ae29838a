"""One way through a function: where it stands, and the values that it has computed and stored."""

from __future__ import annotations

import builtins
from types import FunctionType

from ...cpython import expressions, moves
from .. import fields
from ..fields import Field
from ..scopes import Scope, parameters
from . import values
from .calls import ACCIDENT, ON_PURPOSE, is_exception
from .values import MISSING, UNKNOWN, Items, Value

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any, Sequence

    from ...cpython.expressions import Expression
    from .calls import Call, Failure

_NO_KEYWORDS = Value({})


class Inner:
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
        choice = self.chosen(top) if top is not None and top.kind == expressions.EITHER else None
        known = [(name, one.mark) for name, one in (*self.variables.items(), *self.fields.items())]
        state = self.error and self.error.kind, self.is_raising, self.has_timed_out, choice and choice.mark
        progress = (*self.taken.items(), *self.stored_at.items(), Value(Items(self.yielded)).mark)
        return self.index, tuple(known), progress, state

    def chosen(self, either: Expression) -> Value:
        """The alternative that this path has come by."""
        alternatives, work = set(), [either]
        while work:
            one = work.pop()
            alternatives.add(one)
            work += one.parts if one.kind == expressions.EITHER else ()
        return next((self.made[one] for one in reversed(list(self.made)) if one in alternatives), UNKNOWN)

    def shared(self, variable: Expression) -> Field | None:
        """The field that a variable is, unless only this call of the function has it."""
        scope, name = self.scope, variable.name
        if variable.kind == expressions.GLOBAL or scope.code.co_name == "<module>":
            if name not in scope.code.co_varnames or variable.kind == expressions.GLOBAL:
                return Field(
                    fields.GLOBAL, scope.globals, name, scope.globals.get(name, vars(builtins).get(name, MISSING))
                )
        elif name in (*scope.code.co_freevars, *scope.code.co_cellvars) and name not in self.variables:
            return Field(fields.CELL, scope.code.co_filename, name, scope.variables.get(name, MISSING))
        return None

    def variable(self, variable: Expression) -> Value:
        field = self.shared(variable)
        if field is None:
            found = self.variables.get(variable.name) or Value(self.scope.variables.get(variable.name, MISSING))
        else:
            found = self.fields.get(field.key) or values.of_field(field, UNKNOWN)
        return UNKNOWN if found.value is MISSING else found

    def collect(self, item: Value) -> None:
        lists = [one for one in self.made if one.kind == expressions.DISPLAY and not one.parts]
        if lists and type(self.made[lists[-1]].value) is Items:
            so_far = self.made[lists[-1]]
            self.made[lists[-1]] = Value(Items([*so_far.value, item]))

    def forget_the_lists(self) -> None:
        """Those that a comprehension fills from something that is not known."""
        self.made.update({one: UNKNOWN for one in self.made if one.kind == expressions.DISPLAY and not one.parts})
        self.yielded = (UNKNOWN,) if self.scope.code.co_name == "<genexpr>" else ()

    def forget_what_it_may_fill(self, call: Expression) -> None:
        for one in call.walk():
            if one.kind in (expressions.VARIABLE, expressions.GLOBAL):
                field = self.shared(one)
                known: Any = self.variables if field is None else self.fields
                key = one.name if field is None else field.key
                if type(known.get(key, UNKNOWN).value) is Items:
                    known[key] = UNKNOWN

    def catches(self, given: Sequence[Value]) -> list[bool]:
        """The answers that there may be to whether the exception is of one of these classes."""
        every = [one.value for one in given]
        if self.error is None or not all(map(is_exception, every)):
            return [False, True]
        if any(kind in self.error.kind.__mro__ for kind in every):
            return [True]
        is_open = self.error in (ACCIDENT, ON_PURPOSE) and any(Exception in kind.__mro__ for kind in every)
        return [False, True] if is_open else [False]


def start_of(call: Call, caller: Path) -> Path | None:
    function, given = call.function, list(call.arguments)
    if type(function) is Inner:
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
