"""Read the scenarios of a file from its syntax. It may import packages that only its build has, so it is never run."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..kit.declaration import scenario
from ..kit.outcome import Outcome
from ..model.errors import did_you_mean
from ..model.results import FINDINGS
from ..model.targets import Declaration, Scenario
from . import newer_syntax

_OPTIONS = list(inspect.signature(scenario).parameters)[1:]
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def read_scenarios(path: str, shown_path: str) -> list[Scenario]:
    """A scenario that is declared wrongly, or a file that does not compile, comes back with its `problem`."""
    try:
        with open(path, "rb") as file:
            tree = newer_syntax.parse(file.read(), shown_path)
    except (SyntaxError, ValueError, OSError, RecursionError, MemoryError) as error:
        return [Scenario(path, shown_path, "", problem=f"{shown_path} does not compile: {error}")]
    constants = _constants(tree)
    found: list[Scenario] = []
    for function, decorator in _decorated(tree):
        base = Scenario(path, shown_path, function.name, function.lineno)
        try:
            if function not in tree.body or any(other.function == function.name for other in found):
                raise ValueError("a scenario must be a top-level function with a name of its own")
            found += _cases(base, function, _options(decorator, constants))
        except ValueError as error:
            found.append(replace(base, problem=f"{shown_path}:{decorator.lineno}: {error}"))
    return found


def _constants(tree: ast.Module) -> dict[str, ast.expr]:
    return {
        target.id: node.value
        for node in tree.body
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        if isinstance(target, ast.Name)
    }


def _decorated(tree: ast.Module) -> Iterator[tuple[_Function, ast.expr]]:
    """Each function that is marked as a scenario, with that decorator."""
    names = set(_names_of_the_decorator(tree))
    functions = [node for node in ast.walk(tree) if isinstance(node, _Function)] if names else []
    for function in sorted(functions, key=lambda node: node.lineno):
        for decorator in function.decorator_list:
            if ast.unparse(decorator.func if isinstance(decorator, ast.Call) else decorator) in names:
                yield function, decorator


def _binds(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.alias):
        return (node.asname or node.name) in (name, "*")
    if isinstance(node, ast.Name):
        return node.id == name and isinstance(node.ctx, ast.Store)
    return name in (getattr(node, "name", None), getattr(node, "arg", None))


def _names_of_the_decorator(tree: ast.Module) -> Iterator[str]:
    if not any(_binds(node, "scenario") for node in ast.walk(tree)):
        yield "scenario"  # its import was forgotten; run as a script, the NameError would pass for a finding
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module == "harness" and not node.level:
            yield from (alias.asname or "scenario" for alias in node.names if alias.name in ("scenario", "*"))
        elif isinstance(node, ast.Import):
            yield from (f"{alias.asname or 'harness'}.scenario" for alias in node.names if alias.name == "harness")


class _Inline(ast.NodeTransformer):
    """Replace `Outcome.X` and the module's constants by their values."""

    def __init__(self, constants: dict[str, ast.expr]) -> None:
        self._constants = constants

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return ast.Constant(node.attr.lower()) if ast.unparse(node.value).endswith("Outcome") else node

    def visit_Name(self, node: ast.Name) -> Any:
        others = {name: value for name, value in self._constants.items() if name != node.id}
        return _Inline(others).visit(self._constants[node.id]) if node.id in self._constants else node


def _options(decorator: ast.expr, constants: dict[str, ast.expr]) -> dict[str, Any]:
    if not isinstance(decorator, ast.Call):
        return {}
    if decorator.args or any(keyword.arg is None for keyword in decorator.keywords):
        raise ValueError('@scenario takes only named options, as in @scenario(buggy="…", fixed="…")')
    options = {}
    for keyword in decorator.keywords:
        name = str(keyword.arg)
        if name not in _OPTIONS:
            raise ValueError(f"@scenario has no option {name!r}. {did_you_mean(name, _OPTIONS)}")
        try:
            options[name] = ast.literal_eval(_Inline(constants).visit(keyword.value))
        except (ValueError, TypeError):
            raise ValueError(f"{name}= must be a literal or a constant: the file is read, not imported") from None
    return {name: value for name, value in options.items() if value is not None}


def _strings(options: dict[str, Any], name: str, *, several: bool = True) -> tuple[str, ...]:
    value = options.get(name, ())
    values = (value,) if isinstance(value, str) else value
    if not isinstance(values, list | tuple) or not all(isinstance(one, str) and one for one in values):
        wanted = "a string or a list of strings" if several else "a string"
        raise ValueError(f"{name}= must be {wanted}, not {value!r}")
    if len(values) > 1 and not several:
        raise ValueError(f"{name}= takes one string, not {value!r}")
    return tuple(values)


def _positive(options: dict[str, Any], name: str, kinds: tuple[type, ...]) -> Any:
    value = options.get(name)
    if value is not None and (type(value) not in kinds or not 0 < value < float("inf")):
        raise ValueError(f"{name}= must be a {'' if float in kinds else 'whole '}number above 0, not {value!r}")
    return value


def _flag(options: dict[str, Any], name: str) -> bool:
    value = options.get(name, False)
    if not isinstance(value, bool):
        raise ValueError(f"{name}= must be True or False, not {value!r}")
    return value


def _pairs(options: dict[str, Any]) -> tuple[tuple[str, str], ...]:
    """Each buggy build with its fixed one."""
    catches = _strings(options, "catches")
    buggy, fixed = _strings(options, "buggy", several=False), _strings(options, "fixed", several=False)
    if catches and (buggy or fixed):
        raise ValueError("catches= already names both builds; drop it, or drop buggy= and fixed=")
    if len(buggy) != len(fixed):
        raise ValueError("buggy= and fixed= go together; for one build that must pass, use passes_on=")
    return tuple((f"reference+{switch}", "reference") for switch in catches) or tuple(zip(buggy, fixed, strict=True))


def _declaration(options: dict[str, Any]) -> Declaration:
    pairs = _pairs(options)
    symptom, findings = options.get("symptom"), [finding.value for finding in FINDINGS]
    if symptom is not None and symptom not in findings:
        raise ValueError(f"symptom={symptom!r} is not a finding. {did_you_mean(str(symptom), findings)}")
    _strings(options, "upstream", several=False)  # only for the reader
    return Declaration(
        pairs=pairs,
        catches=tuple(one for buggy, _ in pairs if buggy.startswith("reference+") for one in buggy.split("+")[1:]),
        symptom=Outcome(symptom) if symptom else None,
        passes_on=_strings(options, "passes_on"),
        timeout=_positive(options, "timeout", (int, float)),
        runs=_positive(options, "runs", (int,)) or 1,
        explore=_positive(options, "explore", (int,)),
        background=_strings(options, "background"),
        native=_flag(options, "native"),
    )


def _cases(base: Scenario, function: _Function, options: dict[str, Any]) -> list[Scenario]:
    parameters = _parameters(function)
    base = replace(base, wants_engine="engine" in parameters, declared=_declaration(options))
    parameters.pop("engine", None)
    if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in _own_nodes(function)):
        raise ValueError("a scenario cannot be a generator: its body would never run")
    cases = options.get("cases", {"": {}})
    if not isinstance(cases, dict | list | tuple) or not cases:
        raise ValueError(f"cases= must be a list, or a dict by label, with at least one case, not {cases!r}")
    found: list[Scenario] = []
    for label, case in cases.items() if isinstance(cases, dict) else [(None, case) for case in cases]:
        arguments = _arguments(case, parameters, function.name)
        text = "-".join(map(str, arguments.values())) if label is None else str(label)
        while any(other.case == text for other in found):
            text += f"-{len(found)}"
        found.append(replace(base, case=text, arguments=arguments))
    return found


def _parameters(function: _Function) -> dict[str, ast.expr | None]:
    """Each with its default, or None if it has none."""
    signature = function.args
    if signature.posonlyargs:
        raise ValueError("a scenario gets its arguments by name, so drop the / from its parameters")
    names = [argument.arg for argument in [*signature.args, *signature.kwonlyargs]]
    without_a_default = [None] * (len(signature.args) - len(signature.defaults))
    return dict(zip(names, [*without_a_default, *signature.defaults, *signature.kw_defaults], strict=True))


def _arguments(case: Any, parameters: dict[str, ast.expr | None], function: str) -> dict[str, Any]:
    """A case gives its values by name, or in the order of the parameters, or is the only value itself."""
    if isinstance(case, dict) and case.keys() <= parameters.keys():
        arguments = case
    else:
        values = case if isinstance(case, tuple | list) and len(parameters) > 1 else [case]
        if len(values) > len(parameters):
            raise ValueError(f"the case {case!r} does not fit the parameters of {function}")
        arguments = dict(zip(parameters, values, strict=False))
    for name, default in parameters.items():
        if default is None and name not in arguments:
            raise ValueError(f"nothing gives {name!r} a value; a scenario gets only `engine` and its cases=")
    return arguments


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _Function | ast.Lambda):
            yield child
            yield from _own_nodes(child)
