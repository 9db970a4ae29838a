"""The modules of an existing environment that the checkout has too, and would hide."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable, Mapping

from ..model.errors import BuildError
from . import interpreters
from .installed import NOT_THE_LIBRARY

_SOURCE_FOLDERS = ("", "src", "lib", "python")
_SEARCH_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONSAFEPATH")
# Only the interpreter can follow an editable install. Nothing is imported but namespace packages, which have no code.
_LOCATE = """
import sys
del sys.path[0]
import importlib.util, json, os

found, names = {}, sys.argv[1:]
for name in names:
    spec = importlib.util.find_spec(name)
    if spec and spec.has_location:
        folder = os.path.dirname(spec.origin)
        found[name] = os.path.dirname(folder) if spec.submodule_search_locations else folder
    elif spec:
        inside = {one.partition(".")[0] for folder in spec.submodule_search_locations or () if os.path.isdir(folder)
                  for one in os.listdir(folder)}
        names += [name + "." + one for one in inside if one.isidentifier() and one != "__pycache__"]
print(json.dumps(found))
"""


def modules(python: str, checkouts: Iterable[str], build_variables: Mapping[str, str]) -> dict[str, str]:
    """Each with the folder that the environment itself would import it from."""
    places = {os.path.join(checkout, folder) for checkout in checkouts for folder in _SOURCE_FOLDERS}
    entries = {entry.removesuffix(".py") for place in filter(os.path.isdir, places) for entry in os.listdir(place)}
    names = {name for name in entries if name.isidentifier() and not name.startswith("__")}
    names -= {*NOT_THE_LIBRARY, *sys.stdlib_module_names}
    if not names:
        return {}
    # Removed, not emptied: 3.6 takes an empty PYTHONHOME for its home.
    variables = {name: value for name, value in os.environ.items() if name not in _SEARCH_VARIABLES}
    done = interpreters.run(python, "-B", "-c", _LOCATE, *names, env={**variables, **build_variables})
    if done.returncode:
        raise BuildError(f"{python} cannot say where its modules are: {done.stderr.strip()[-500:]}")
    found: dict[str, str] = json.loads(done.stdout.splitlines()[-1])
    return found
