"""Import the code under test from its build, whatever pytest or PYTHONPATH put in front of it.

Were it imported from the checkout, both sides of a comparison would run the same code. This runs on Python 3.6 too.
"""

import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

_search = PathFinder.find_spec


def _is_named_like_a_test(name: str) -> bool:
    return name in ("test", "tests", "conftest") or name.startswith("test_") or name.endswith("_test")


def _holds_tests(spec: "ModuleSpec") -> bool:
    names = [name for folder in spec.submodule_search_locations or () for name in os.listdir(folder)]
    return any(_is_named_like_a_test(os.path.splitext(name)[0]) for name in names)


class PinnedModules:
    def __init__(self, pins: str) -> None:
        """Each line has a module's name and the folder that holds it."""
        self._folders = {line.partition(" ")[0]: line.partition(" ")[2] for line in pins.split("\n")}
        if os.environ.get("HARNESS_SCENARIO"):  # a scenario needs the API of the harness that runs it
            self._folders.pop("harness", None)

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name == "_pytest":
            # Its own finder goes in front of this one, and asks PathFinder for plugins, tests and conftest files.
            PathFinder.find_spec = self._search_for_pytest  # type: ignore[method-assign, assignment]
        if name == "_pytest.python":  # it has its `pathlib` by now
            self._redirect_imports_by_path(sys.modules.get("_pytest.pathlib"))
        if name in self._folders:
            return _search(name, [self._folders[name]])
        *parents, last = name.split(".")
        if not _is_named_like_a_test(last) or not self._is_pinned(name):
            return None
        # Tests that live inside the package are still the working tree's.
        checkout = [os.path.abspath(entry) for entry in sys.path if not entry.endswith("-packages")]
        spec = _search(name, [os.path.join(entry, *parents) for entry in checkout])
        is_library = spec is not None and last == "test" and not _holds_tests(spec)  # such as `django.test`
        return None if is_library else spec

    def _is_pinned(self, name: str) -> bool:
        parts = name.split(".")
        return any(".".join(parts[: n + 1]) in self._folders for n in range(len(parts)))

    def _search_for_pytest(
        self, name: str, path: "list[str] | None" = None, target: None = None
    ) -> "ModuleSpec | None":
        return self.find_spec(name) or _search(name, path, target)

    def _redirect_imports_by_path(self, pytest_pathlib: "Any") -> None:
        """`--import-mode=importlib` runs the `__init__.py` of every package around a test, whatever finders say."""
        by_path: Any = getattr(pytest_pathlib, "_import_module_using_spec", None)

        def by_name_if_pinned(name: str, *args: object, **kwargs: object) -> object:
            if self._is_pinned(name) and not any(map(_is_named_like_a_test, name.split(".")[1:])):
                return import_module(name)
            return by_path(name, *args, **kwargs)

        if by_path:
            pytest_pathlib._import_module_using_spec = by_name_if_pinned
