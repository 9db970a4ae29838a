"""From the words on a command line to targets."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ..model.errors import UsageError, did_you_mean
from ..model.targets import Scenario, Script, Target

_PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def bundled_folder() -> str:
    installed = os.path.join(_PACKAGE, "bundled_scenarios")
    return installed if os.path.isdir(installed) else os.path.join(os.path.dirname(_PACKAGE), "scenarios")


def default_scenarios() -> list[Scenario]:
    return in_folder("scenarios") if os.path.isdir("scenarios") else in_folder(bundled_folder(), "scenarios")


def in_folder(folder: str, shown: str = "") -> list[Scenario]:
    """The scenarios in and below a folder. One named `upstream` is opt-in, because it downloads large builds."""
    found = []
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if name != "upstream" and name[0] != "." and not os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))
        )
        for path in (os.path.join(parent, name) for name in sorted(files) if name.endswith(".py") and name[0] != "."):
            found += _in_file(path, os.path.normpath(os.path.join(shown or folder, os.path.relpath(path, folder))))
    return found


def _in_file(path: str, shown: str) -> list[Scenario]:
    from .declarations import read_scenarios

    return read_scenarios(os.path.abspath(path), shown)


def is_scenario_file(source: bytes, found: Sequence[Scenario]) -> bool:
    """Even one that does not compile."""
    return any(one.function for one in found) or bool(found and re.search(rb"(?m)^@(\w+\.)?scenario\b", source))


def _only_defines_tests(path: str, source: bytes) -> bool:
    if not re.fullmatch(r"test_.*|.*_test\.py", os.path.basename(path)):
        return False
    import ast

    try:
        body = ast.parse(source).body
    except (SyntaxError, ValueError):
        return False
    definitions = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
    inert = (*definitions, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign)
    acts = any(
        not isinstance(node, inert) and not isinstance(getattr(node, "value", None), ast.Constant) for node in body
    )
    return not acts and any(isinstance(node, definitions) and node.name.lower().startswith("test") for node in body)


def _locate(path: str) -> str:
    """`scenarios/…` also names the bundled ones, so that the commands in a report work anywhere."""
    first, _, rest = os.path.normpath(path).partition(os.sep)
    if first == "scenarios" and not os.path.isdir("scenarios"):
        path = os.path.join(bundled_folder(), rest)
    if not os.path.exists(path):
        folder = os.path.dirname(path)
        names = sorted(os.listdir(folder or ".")) if os.path.isdir(folder or ".") else []
        scripts = [name for name in names if name.endswith(".py") or os.path.isdir(os.path.join(folder, name))]
        hint = did_you_mean(os.path.basename(path), scripts, "")
        command = " To run a program, put -- before it." if not path.endswith(".py") else ""
        raise UsageError(f"{path} does not exist. {hint}".strip() + command)
    return path


def resolve(word: str, arguments: Sequence[str] = ()) -> list[Target]:
    """A script, one scenario, or all the scenarios of a file or a folder."""
    shown, _, name = word.partition("::") if not os.path.exists(word) else (word, "", "")
    path = _locate(shown)
    if os.path.isdir(path):
        scenarios = in_folder(path, shown)
    else:
        source = _read(path)
        scenarios = _in_file(path, shown) if b"scenario" in source or name else []
        # A file that does not parse here may be a script for another interpreter. That interpreter will say.
        if not name and not is_scenario_file(source, scenarios):
            if _only_defines_tests(path, source):
                raise UsageError(f"{shown} only defines tests, so as a script it does nothing. Use: -- pytest {word}")
            return [Script(path, tuple(arguments))]
    if arguments:
        raise UsageError(f"A scenario takes no arguments, but {arguments[0]!r} follows it. Options go before it.")
    return list(_named(scenarios, shown, name) if name else scenarios)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}.") from None


def _named(scenarios: list[Scenario], shown: str, name: str) -> list[Scenario]:
    """A file that does not compile answers to any name."""
    chosen = [one for one in scenarios if name in (one.function, one.name) or not one.function]
    if not chosen:
        as_a_test = f"For a pytest test, use: -- pytest {shown}::{name}"
        hint = did_you_mean(name, [one.name for one in scenarios]) or as_a_test
        raise UsageError(f"{shown} has no scenario {name!r}. {hint}")
    return chosen
