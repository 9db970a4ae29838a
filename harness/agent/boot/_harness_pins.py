"""Import the code under test from its build, whatever pytest or PYTHONPATH put in front of it.

Were it imported from the checkout, both sides of a comparison would run the same code. This runs on Python 3.6 too.
"""

import os
import sys
from importlib.machinery import PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

_TESTS = ("test", "tests", "conftest")


class PinnedModules:
    def __init__(self, pins: str) -> None:
        """Each line has a module's name and the folder that holds it."""
        self._folders = {line.partition(" ")[0]: line.partition(" ")[2] for line in pins.split("\n")}

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name in self._folders:
            return PathFinder.find_spec(name, [self._folders[name]])
        *parents, last = name.split(".")
        if (last in _TESTS or last.startswith("test_")) and parents and parents[0] in self._folders:
            # Tests that live inside the package are still the working tree's.
            checkout = [entry for entry in sys.path if not entry.endswith("-packages")]
            return PathFinder.find_spec(name, [os.path.join(os.path.abspath(entry), *parents) for entry in checkout])
        return None

    def invalidate_caches(self) -> None:
        pass
