"""Load one scenario in its build, and call it."""

from __future__ import annotations

import ast
import importlib
import importlib.util
import os
import sys
import types

from .hooks import threads
from .recording import asserts

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_YIELDS = 0x220  # inspect.CO_GENERATOR and inspect.CO_ASYNC_GENERATOR


def _import_file(path: str) -> types.ModuleType:
    # Last on the path, so that neither folder hides a package of the build.
    sys.path[:] = [entry for entry in sys.path if entry] + [os.path.dirname(path), os.getcwd()]
    name = os.path.splitext(os.path.basename(path))[0].replace(".", "_")
    taken = name in sys.modules or getattr(importlib.util.find_spec(name), "origin", path) != path
    module = types.ModuleType(f"scenario_{name}" if taken else name)
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(asserts.compile_file(path), vars(module))
    return module


def _import_factory(name: str) -> Any:
    module, _, attributes = name.partition(":")
    value: Any = importlib.import_module(module)
    for attribute in attributes.split("."):
        value = getattr(value, attribute)
    return value


def load(call: dict[str, Any]) -> Callable[[], object]:
    """Import the scenario. The function that is returned makes an engine, if it wants one, and runs it."""
    if call["folder"]:  # an engine's factory may live beside the configuration that names it
        sys.path.append(call["folder"])
    module = _or_error(_import_file, call["path"])
    function = _or_error(lambda name: getattr(module, name), call["function"])
    # The harness cannot see a `yield` in a body whose syntax is too new for it.
    if getattr(getattr(function, "__code__", None), "co_flags", 0) & _YIELDS:
        _or_error(_refuse_generator, call["function"])
    factory = call["engine"] and _or_error(_import_factory, call["engine"])

    def run() -> None:
        engine = {"engine": _or_error(lambda _: factory(), call["engine"])} if call["engine"] else {}
        result = function(**engine, **call["arguments"])
        if isinstance(result, types.CoroutineType):
            import asyncio

            asyncio.run(result)

    return run


def _refuse_generator(name: str) -> None:
    raise TypeError(f"{name} is a generator, so its body would never run")


def _or_error(step: Callable[[str], Any], argument: str) -> Any:
    """Whatever goes wrong before the scenario starts reproduces no bug."""
    try:
        return step(argument)
    except SystemExit as error:
        failure = RuntimeError(f"{argument} called exit({error.code!r}) while it was being loaded")
        failure.harness_outcome = "error"  # type: ignore[attr-defined]
        raise failure from None
    except BaseException as error:
        error.harness_outcome = "error"  # type: ignore[attr-defined]
        raise


def main() -> None:
    try:
        call = _or_error(ast.literal_eval, sys.argv[1])
        sys.argv[:] = [call["path"]]
        load(call)()
    except SystemExit:
        raise
    except BaseException as error:
        threads.record_exception(error)
        if error.__cause__ is not None or error.__context__ is not None:  # the report shows only the last link
            import traceback

            traceback.print_exception(type(error), error, error.__traceback__)
        sys.exit(1)
