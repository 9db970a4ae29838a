"""Fill in the template for a kind of bug."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from importlib import resources
from string import Template

from .. import __all__ as api
from ..model.errors import UsageError

MARK = "REPLACE"
SEARCH = {"explore": "500"}
# The other kinds may hang or fail, so any finding counts for them.
_OPTIONS = {
    "deadlock": {"symptom": "Outcome.HUNG", **SEARCH},
    "thread-local": {"symptom": "Outcome.FAILED"},
    "race": SEARCH,
    "processes": SEARCH,
    "asyncio": SEARCH,
    "linearizable": SEARCH,
    "leak": {"symptom": "Outcome.LEAKED"},
    "native": {**SEARCH, "native": "True"},
}


def decorator(builds: Mapping[str, str], options: Mapping[str, str]) -> str:
    """The values of `options` are source code."""
    quoted = {side: json.dumps(build, ensure_ascii=False) for side, build in builds.items()}
    listed = ", ".join(f"{name}={value}" for name, value in {**quoted, **options}.items())
    return f"@scenario({listed})" if listed else "@scenario"


def _template(kind: str) -> Template:
    return Template((resources.files(__package__) / "templates" / f"{kind}.py.tmpl").read_text(encoding="utf-8"))


def fill(kind: str, function: str, builds: Mapping[str, str]) -> str:
    template, options = _template(kind), _OPTIONS.get(kind, {})
    used = [name for name in api if f"{name}(" in template.template]
    imports = ["Outcome", *used, "scenario"] if "symptom" in options else [*used, "scenario"]
    if function in re.findall(r"(?m)^import (\w+)", template.template):
        raise UsageError(f"A scenario named {function} would hide the module that it imports. Choose another name.")
    return template.substitute(name=function, imports=", ".join(imports), decorator=decorator(builds, options))
