"""A build that is ready to run, and the making of one from its spec."""

from __future__ import annotations

import os
import sys
import threading
from dataclasses import dataclass

from ..errors import BuildError
from .spec import Spec


@dataclass(frozen=True)
class Build:
    spec: Spec
    python: str
    version: str
    prefix: str

    def environment(self) -> dict[str, str]:
        variables = dict(os.environ)
        variables["PATH"] = os.pathsep.join([os.path.dirname(self.python), *os.get_exec_path()])
        if self.prefix != sys.prefix:
            variables.pop("PYTHONHOME", None)
            variables.pop("VIRTUAL_ENV", None)
            if os.path.exists(os.path.join(self.prefix, "pyvenv.cfg")):
                variables["VIRTUAL_ENV"] = self.prefix
        return {**variables, **self.spec.env}


class Builds:
    """Makes each build once, however many threads ask for it."""

    def __init__(self) -> None:
        self._made: dict[str, Build | BuildError] = {}
        self._locks: dict[str, threading.Lock] = {}

    def get(self, spec: Spec) -> Build:
        with self._locks.setdefault(spec.text, threading.Lock()):
            if spec.text not in self._made:
                try:
                    self._made[spec.text] = _make(spec)
                except BuildError as error:
                    self._made[spec.text] = error
        made = self._made[spec.text]
        if isinstance(made, BuildError):
            raise made
        return made


def _make(spec: Spec) -> Build:
    if not spec.python:
        return Build(spec, sys.executable, sys.version.split()[0], sys.prefix)
    from . import interpreters

    found = interpreters.probe(spec.python) if os.sep in spec.python else interpreters.find(spec.python)
    return Build(spec, found.path, found.version, found.prefix)
