"""`harness new`: write a scenario, and say what to do next."""

from __future__ import annotations

import builtins
import keyword
import os
import re
import shlex
import unicodedata
from argparse import Namespace

from .. import __all__ as api
from .. import config
from ..builds import spec as specs
from ..model.errors import UsageError, did_you_mean
from ..reporting.plain import for_terminal
from ..scaffolding import KINDS, conversion, templating
from .status import OK


def _place(name: str) -> tuple[str, str]:
    """The file, and the scenario's function."""
    folder, stem = os.path.split(name.removesuffix(".py"))
    function = unicodedata.normalize("NFKC", stem).replace("-", "_").replace(" ", "_")
    if not function.isidentifier() or keyword.iskeyword(function) or function.startswith("__"):
        raise UsageError(f"{stem!r} cannot name a Python function. Say what must hold, as in child_can_log.")
    if function in api or hasattr(builtins, function):
        raise UsageError(f"A scenario named {function} would hide the function of that name. Choose another.")
    if name.endswith(".py"):
        return name, function
    return os.path.join(folder or "scenarios", f"{function}.py"), function


def _builds(options: Namespace) -> dict[str, str]:
    builds = {side: getattr(options, side) for side in ("buggy", "fixed") if getattr(options, side) is not None}
    if len(builds) == 1:
        raise UsageError("--buggy and --fixed go together. Give both, or neither and add them to the file later.")
    for build in builds.values():
        if re.fullmatch(r"python(2(\..*)?|3\.[0-6](\..*)?)", specs.parse(build, config.load()).python):
            raise UsageError(
                f"A scenario needs Python 3.7 or newer, which {build} is not. Keep it a plain script: "
                f"harness compare --buggy {options.buggy} --fixed {options.fixed} {options.script or 'SCRIPT.py'}"
            )
    return builds


def _write(path: str, source: str) -> None:
    if os.path.lexists(path):
        raise UsageError(f"{path} exists already, and was left as it is. Choose another name, or remove it.")
    try:
        os.makedirs(os.path.dirname(path) or os.curdir, exist_ok=True)
        with open(path, "x", encoding="utf-8") as file:
            file.write(source)
    except OSError as error:
        raise UsageError(
            f"{path} cannot be written: {error.strerror} ({error.filename}). Choose another place."
        ) from None


def create(options: Namespace) -> int:
    if options.kind is not None and options.kind not in KINDS:
        raise UsageError(f"Unknown kind {options.kind!r}. {did_you_mean(options.kind, KINDS)}")
    (path, function), builds = _place(options.name), _builds(options)
    if options.script is None:
        source = templating.fill(options.kind or "deadlock", function, builds)
        marked = [str(number) for number, line in enumerate(source.split("\n"), 1) if templating.MARK in line]
        notes = [f"It passes as it is. Put your own code at the lines marked {templating.MARK}: {', '.join(marked)}."]
    elif options.kind not in (None, "race", "asyncio"):
        raise UsageError("--from takes the place of a template. Drop --kind; only race and asyncio go with it.")
    else:
        source, notes = conversion.convert(options.script, path, function, builds, explore=bool(options.kind))
    _write(path, source)
    word = shlex.quote(os.path.join(os.curdir, path) if path.startswith("-") else path)
    steps = [f"Next:  harness {'compare' if builds else 'run'} {word}"]
    if not builds:
        steps.append(f"Then:  harness compare --buggy BUILD --fixed BUILD {word}")
    print(for_terminal("\n".join([f"Wrote {path}.", *notes, "", *steps])))
    return OK
