"""Import the code under test from its build, whatever pytest or PYTHONPATH put in front of it.

Were it imported from the checkout, both sides of a comparison would run the same code. This runs on Python 3.6 too.
"""

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

_search = PathFinder.find_spec


def _is_a_test(name: str) -> bool:
    return name in ("test", "tests", "conftest") or name.startswith("test_") or name.endswith("_test")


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
        if name in self._folders:
            return _search(name, [self._folders[name]])
        *parents, last = name.split(".")
        if _is_a_test(last) and any(".".join(parents[: n + 1]) in self._folders for n in range(len(parents))):
            # Tests that live inside the package are still the working tree's.
            checkout = [os.path.abspath(entry) for entry in sys.path if not entry.endswith("-packages")]
            return _search(name, [os.path.join(entry, *parents) for entry in checkout])
        return None

    def _search_for_pytest(
        self, name: str, path: "list[str] | None" = None, target: None = None
    ) -> "ModuleSpec | None":
        return self.find_spec(name) or _search(name, path, target)

    def invalidate_caches(self) -> None:
        pass
