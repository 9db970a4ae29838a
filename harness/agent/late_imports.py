"""Load a part of the agent inside a signal handler, without the program's import hooks or its own modules.

A hook could wait for a lock that the interrupted thread holds, and the program may have a `dis.py` of its own.
"""

from __future__ import annotations

import builtins
import sys

from .cpython import origins

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Sequence

_bootstrap: Any = sys.modules["_frozen_importlib"]
_external: Any = sys.modules["_frozen_importlib_external"]
_STANDARD_PATH = [folder for folder in sys.path if origins.is_standard(folder + "/")]
_BUILTINS = dict(vars(builtins))
_private: dict[str, Any] = {}  # the standard modules that only the agent has


class _Loader(_external.SourceFileLoader):  # type: ignore[misc]
    def exec_module(self, module: Any) -> None:
        module.__builtins__ = _BUILTINS  # so that its own imports come here too
        super().exec_module(module)


def load(name: str) -> Any:
    """A module of the agent's, by its full name."""
    if name not in sys.modules:
        parent_name, _, last = name.rpartition(".")
        parent = load(parent_name)
        spec = _external.PathFinder.find_spec(name, parent.__path__)
        spec.loader = _Loader(name, spec.origin)
        setattr(parent, last, _bootstrap._load(spec))
    return sys.modules[name]


def _standard(name: str) -> Any:
    loaded = sys.modules.get(name)
    if loaded is not None and origins.is_standard(vars(loaded).get("__file__") or "<frozen >"):
        return loaded
    if name not in _private:
        spec = _bootstrap.BuiltinImporter.find_spec(name) or _external.PathFinder.find_spec(name, _STANDARD_PATH)
        if spec is None or spec.submodule_search_locations:  # a package expects to be in sys.modules
            return None
        if isinstance(spec.loader, _external.SourceFileLoader):
            spec.loader = _Loader(name, spec.origin)
        module = _bootstrap.module_from_spec(spec)
        spec.loader.exec_module(module)
        _private[name] = module
    return _private[name]


def _import(name: str, space: Any = None, _: Any = None, names: Sequence[str] | None = (), level: int = 0) -> Any:
    if not level:
        module = None if "." in name else _standard(name)
        return module or _bootstrap.__import__(name, space, None, names, level)
    package = space["__package__"].rsplit(".", level - 1)[0]
    module = load(f"{package}.{name}" if name else package)
    for part in names or ():
        if not hasattr(module, part):
            load(f"{module.__name__}.{part}")
    return module


_BUILTINS["__import__"] = _import
