"""Since 3.15 a global may stand for an import that runs when the name is first read."""

from __future__ import annotations

import sys
import types

from . import versions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LAZY_IMPORT = getattr(types, "LazyImportType", None)


def is_pending(value: object) -> bool:
    return type(value) is _LAZY_IMPORT


def is_pending_in(space: Any, name: str) -> bool:
    """Whether reading this name from a dictionary of variables or attributes runs an import."""
    return versions.HAS_LAZY_IMPORTS and issubclass(type(space), dict) and is_pending(dict.get(space, name))


def may_be_a_submodule(owner: object, space: Any, name: str) -> bool:
    """After `lazy import package.part`, the part is imported when the package is found to lack that attribute."""
    return versions.HAS_LAZY_IMPORTS and issubclass(type(owner), types.ModuleType) and name not in space


class Eagerly:
    """A block whose imports run at once, even under `PYTHON_LAZY_IMPORTS=all`. A hook must not begin an import."""

    def __enter__(self) -> None:
        if versions.HAS_LAZY_IMPORTS:
            self._mode = vars(sys)["get_lazy_imports"]()
            vars(sys)["set_lazy_imports"]("normal")

    def __exit__(self, *_: object) -> None:
        if versions.HAS_LAZY_IMPORTS:
            vars(sys)["set_lazy_imports"](self._mode)
