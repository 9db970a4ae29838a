"""Catch the uses of the kit that would blame the tested code, or pass without testing it."""

from __future__ import annotations

import types

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, TypeVar

    T = TypeVar("T")


class MisusedKit(TypeError):
    """The scenario is at fault, not the code that it tests."""

    harness_outcome = "error"


def call(function: Callable[..., T], args: Any = (), kwargs: Any = None) -> T:
    """Call a function on behalf of another thread or process, which gets the result or the exception."""
    try:
        result = function(*args, **(kwargs or {}))
    except SystemExit as error:  # raised again in the caller, exit(0) would end the scenario early as `passed`
        raise RuntimeError(f"{function!r} called exit({error.code!r}) and gave no result") from error
    except TypeError as error:
        if error.__traceback__ and not error.__traceback__.tb_next and isinstance(function, types.FunctionType):
            raise MisusedKit(str(error)) from None  # it was never entered, so the arguments do not fit
        raise
    if isinstance(result, types.CoroutineType):
        result.close()
        raise MisusedKit(f"{function!r} is async, so its body would never run. Wrap it in asyncio.run().")
    return result
