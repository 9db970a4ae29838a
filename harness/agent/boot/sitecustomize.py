"""Start the agent in every Python process of the tested tree. This folder alone goes on PYTHONPATH.

Any interpreter may import this file, so its syntax is that of 2.7 and its types are comments.
"""

import os
import sys

_BOOT = os.path.dirname(os.path.abspath(__file__))
_AGENT = os.path.dirname(_BOOT)
_HOME = os.path.dirname(os.path.dirname(_AGENT))  # it also holds the harness's dependencies, which must stay out

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any  # noqa: F401


class _Finder(object):
    """Finds these top-level packages in this folder, and nothing else there."""

    def __init__(self, names, folder):
        # type: (list[str], str) -> None
        self._names, self._folder = names, folder

    def find_spec(self, name, path=None, target=None):
        # type: (str, object, object) -> Any
        if name in self._names:
            return sys.modules["_frozen_importlib_external"].PathFinder.find_spec(name, [self._folder])
        return None


def load_agent():
    # type: () -> Any
    if "_harness_agent" not in sys.modules:
        spec = sys.modules["_frozen_importlib_external"].spec_from_file_location(
            "_harness_agent", os.path.join(_AGENT, "__init__.py")
        )
        module = sys.modules[spec.name] = sys.modules["_frozen_importlib"].module_from_spec(spec)
        spec.loader.exec_module(module)
    return sys.modules["_harness_agent"]


def _pin_modules():
    # type: () -> None
    """It needs no agent, so it serves 3.6 and PyPy too."""
    pins = os.environ.get("HARNESS_PINNED_MODULES")
    if pins and sys.version_info >= (3, 6):
        sys.meta_path.insert(0, __import__("_harness_pins").PinnedModules(pins))


def _start():
    # type: () -> None
    folder = os.environ.get("HARNESS_AGENT_FOLDER")
    if sys.version_info < (3, 7) or not folder or not os.path.isdir(folder):
        return
    # A scenario needs this harness's API. Any other program keeps its own package of that name, if it has one.
    position = 0 if os.environ.get("HARNESS_SCENARIO") else len(sys.meta_path)
    sys.meta_path.insert(position, _Finder(["harness", "reference_engine"], _HOME))
    try:
        load_agent().install(folder)
    except OSError:  # the folder is another user's, or no descriptor is left; the process that started this one says so
        pass


def _run_the_hidden_sitecustomize():
    # type: () -> None
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _BOOT]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        pass
    finally:
        sys.modules["_harness_boot"] = this  # 2.7 empties a module that nobody holds
        sys.modules.setdefault("sitecustomize", this)


if __name__ == "sitecustomize":
    try:
        _pin_modules()
        _start()
    finally:
        _run_the_hidden_sitecustomize()
