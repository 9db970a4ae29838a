"""Import once what every schedule would import on its way. Only the standard library: other modules may hold state."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from ...cpython import origins


def standard_modules() -> list[str]:
    """Those that this process has loaded. `vars` would wake a lazy module up."""
    modules = [(name, module) for name, module in list(sys.modules.items()) if issubclass(type(module), type(sys))]
    spaces = {name: object.__getattribute__(module, "__dict__") for name, module in modules}
    files = {name: str(space.get("__file__")) for name, space in spaces.items() if space.get("__name__") == name}
    return [name for name, file in files.items() if origins.is_standard(file)]


def load(names: Iterable[str]) -> None:
    for name in names:
        try:
            __import__(name)
        except Exception:  # it needed something that the program had set up; each schedule imports it then
            pass
