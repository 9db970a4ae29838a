"""Give the expressions of a function their live values, as far as that takes none of the program's code."""

from __future__ import annotations

from types import BuiltinMethodType, FunctionType, MethodDescriptorType, MethodType

from ..cpython import expressions, frame_memory
from ..cpython.expressions import outline
from ..frames import naming

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any, Iterable, Mapping, Sequence

    from ..cpython.expressions import Expression

_ARITHMETIC = {"+": int.__add__, "-": int.__sub__, "%": int.__mod__}
_DEEPEST = 12


class Scope:
    """A function's code and variables. None stands for a value that is not known."""

    def __init__(
        self, code: CodeType, variables: Mapping[str, Any], space: Mapping[str, Any], frame: FrameType | None = None
    ) -> None:
        self.code, self.outline = code, outline(code)
        self.variables, self.globals = variables, space
        self.frame = frame  # if the function is running, or suspended

    @classmethod
    def of_frame(cls, frame: FrameType) -> Scope:
        return cls(frame.f_code, frame_memory.variables(frame), frame.f_globals, frame)

    @classmethod
    def of_function(cls, function: FunctionType, arguments: Mapping[str, Any]) -> Scope:
        return cls(function.__code__, {**naming.closure(function), **arguments}, function.__globals__)

    @classmethod
    def of_method(cls, function: FunctionType, owner: object) -> Scope:
        return cls.of_function(function, dict.fromkeys(parameters(function.__code__)[:1], owner))

    @property
    def position(self) -> int:
        """The instruction that it is at. One that has not begun is before the first."""
        return self.outline.flow.position(self.frame.f_lasti) if self.frame else -1

    @property
    def current(self) -> Expression:
        assert self.frame is not None
        return self.outline.current(self.frame)

    def ahead(self, found: Iterable[Expression], *, raising: bool = False) -> list[Expression]:
        """Those of these expressions that it may yet come to. With `raising`, by way of an exception too."""
        if self.frame is None:
            return list(found)
        following = self.outline.flow.following(self.position, raising=raising)
        return [one for one in found if one.index in following]

    def value(self, expression: Expression, depth: int = _DEEPEST) -> Any:
        kind, name = expression.kind, expression.name
        if kind == expressions.CONSTANT:
            return name
        if not depth:
            return None
        if kind in (expressions.VARIABLE, expressions.GLOBAL):
            return self._variable(expression, depth)
        if kind == expressions.ATTRIBUTE:
            return _attribute(self.value(expression.parts[0], depth - 1), name, depth)
        if kind == expressions.OPERATION:
            return _operate(name, *(self.value(part, depth - 1) for part in expression.parts))
        return None

    def _variable(self, variable: Expression, depth: int) -> Any:
        """One that has no value yet is known if the code gives it only one."""
        if variable.kind == expressions.VARIABLE and variable.name in self.variables:
            return self.variables[variable.name]
        if variable.name not in self.code.co_varnames and variable.name in self.globals:
            return self.globals[variable.name]
        stored = self.outline.stored_in(variable)
        return self.value(stored[0], depth - 2) if len(stored) == 1 and depth > 1 else None

    def method_called(self, call: Expression) -> tuple[Any, str]:
        """The object and the name of the method that a call is for, also through a variable that has it bound."""
        if call.kind != expressions.CALL:
            return None, ""
        callee = self.value(call.parts[0])
        if type(callee) in (MethodType, BuiltinMethodType):
            function = getattr(callee, "__func__", callee)
            return callee.__self__, function.__name__ if type(function) in (FunctionType, BuiltinMethodType) else ""
        return (self.value(call.receiver), call.method) if call.method else (None, "")

    def is_call_on(self, call: Expression, methods: Sequence[str], objects: Sequence[Any]) -> bool:
        receiver, method = self.method_called(call)
        return method in methods and receiver is not None and any(receiver is one for one in objects)

    def enter(self, call: Expression) -> tuple[Scope, dict[str, Expression]] | None:
        """The scope of the Python function that a call is for, and the argument that each parameter gets."""
        callee = self.value(call.parts[0])
        function = callee.__func__ if type(callee) is MethodType else callee
        if type(function) is not FunctionType:
            return None
        names = parameters(function.__code__)
        known = {} if callee is function else dict.fromkeys(names[:1], callee.__self__)
        positional = len(call.arguments) - len(call.name)
        passed = dict(zip(names[len(known) :], call.arguments[:positional]))
        passed.update(zip(call.name, call.arguments[positional:]))
        known.update((name, self.value(argument)) for name, argument in passed.items())
        return Scope.of_function(function, known), passed


def parameters(code: CodeType) -> tuple[str, ...]:
    return code.co_varnames[: code.co_argcount]


def owner_of(frame: FrameType) -> Any:
    """The object whose method the frame runs, whatever it calls that parameter; None for a plain function."""
    first = parameters(frame.f_code)[:1]
    owner = frame_memory.variables(frame).get(first[0]) if first else None
    name, kinds = frame.f_code.co_name, type(owner).__mro__
    is_method = any(name in vars(kind) or f"_{kind.__name__}{name}" in vars(kind) for kind in kinds)
    return owner if is_method else None


def _attribute(owner: Any, name: str, depth: int) -> Any:
    if owner is None:
        return None
    stored = naming.attribute(owner, name)
    if stored is not None:
        return stored
    if issubclass(type(owner), type):
        return next((vars(kind)[name] for kind in owner.__mro__ if name in vars(kind)), None)
    found = naming.of_class(owner, name)
    if type(found) in (FunctionType, MethodDescriptorType, staticmethod):
        return found.__get__(owner, type(owner))  # some built-in methods crash without the type
    if type(found) is property and type(found.fget) is FunctionType:
        getter = Scope.of_method(found.fget, owner)
        return getter.value(getter.outline.results[0], depth // 2) if len(getter.outline.results) == 1 else None
    return found


def _operate(sign: str, left: Any, right: Any) -> Any:
    try:
        if sign == "[]" and type(left) in (list, tuple, dict) and type(right) in (int, str):
            return left[right]
        if sign in _ARITHMETIC and type(left) is int and type(right) is int:
            return _ARITHMETIC[sign](left, right)
    except (LookupError, TypeError, ZeroDivisionError):
        pass
    return None
