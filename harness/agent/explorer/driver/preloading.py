"""Import once what every schedule would import on its way. Only the standard library: other modules may hold state."""

from __future__ import annotations

import gc
import sys

from ..strategies.profile import STANDARD_LIBRARY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterable


def standard_modules() -> list[str]:
    """Those that this process has loaded. `vars` would wake a lazy module up."""
    spaces = {name: object.__getattribute__(m, "__dict__") for name, m in list(sys.modules.items()) if _is_module(m)}
    files = {name: str(space.get("__file__")) for name, space in spaces.items() if space.get("__name__") == name}
    return [name for name, file in files.items() if file.startswith(STANDARD_LIBRARY) and "-packages" not in file]


def _is_module(thing: object) -> bool:
    return issubclass(type(thing), type(sys))


def load(names: Iterable[str]) -> None:
    for name in names:
        try:
            __import__(name)
        except Exception:  # it needed something that the program had set up; each schedule imports it then
            pass
    gc.freeze()
