"""A build that is ready to run, and the making of one from its spec."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ..model.errors import BuildError
from ..model.processes import Installed
from . import installed, native_library
from .spec import Spec

PINS_VARIABLE = "HARNESS_PINNED_MODULES"


@dataclass(frozen=True)
class Build:
    spec: Spec
    installed: Installed
    prefix: str
    pinned: Mapping[str, str] = field(default_factory=dict)  # modules that the checkout must not hide, by folder
    native: str = ""  # the path of the library that --native preloads

    @property
    def python(self) -> str:
        return self.installed.interpreter

    @property
    def version(self) -> str:
        return self.installed.python

    def environment(self) -> dict[str, str]:
        variables = dict(os.environ)
        variables["PATH"] = os.pathsep.join([os.path.dirname(self.python), *os.get_exec_path()])
        if self.prefix != sys.prefix:
            variables.pop("PYTHONHOME", None)
            variables.pop("VIRTUAL_ENV", None)
            if os.path.exists(os.path.join(self.prefix, "pyvenv.cfg")):
                variables["VIRTUAL_ENV"] = self.prefix
        if self.spec.git:
            variables["PYTHONDONTWRITEBYTECODE"] = "1"  # into the working tree, beside the tests
        variables[PINS_VARIABLE] = "\n".join(f"{name} {folder}" for name, folder in self.pinned.items())
        variables.update(self.spec.env)
        if self.native:
            variables["LD_PRELOAD"] = native_library.added_to(variables.get("LD_PRELOAD", ""), self.native)
            # A program that is linked with AddressSanitizer would refuse to start behind a preloaded library.
            variables["ASAN_OPTIONS"] = f"verify_asan_link_order=0:{variables.get('ASAN_OPTIONS', '')}"
        return variables


@dataclass
class Builds:
    """Makes each build once, however many threads ask for it."""

    announce: Callable[[str], None] = lambda message: None
    cancelled: threading.Event = field(default_factory=threading.Event)  # it ends all threads' builds and runs
    _made: dict[tuple[str, bool], Build | str] = field(default_factory=dict)  # or why it failed
    _locks: dict[tuple[str, bool], threading.Lock] = field(default_factory=dict)

    def get(self, spec: Spec, *, for_pytest: bool = False, native: bool = False) -> Build:
        key = spec.text, for_pytest
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                try:
                    self._made[key] = self._managed(spec, for_pytest) if spec.is_managed else _as_it_is(spec)
                except BuildError as error:
                    self._made[key] = str(error)
        if isinstance(made := self._made[key], str):
            raise BuildError(made)
        if native:
            with self._locks.setdefault((native_library.NAME, True), threading.Lock()):
                return replace(made, native=native_library.obtain())
        return made

    def _managed(self, spec: Spec, for_pytest: bool) -> Build:
        from . import managed

        folder, manifest = managed.obtain(spec, for_pytest=for_pytest, announce=self.announce, cancelled=self.cancelled)
        python = os.path.join(folder, "bin", "python")
        facts = Installed(python, manifest["version"], tuple(manifest["packages"]), manifest["commit"])
        facts = replace(facts, compiled=managed.compiled_in(manifest))
        # A backport such as `typing` must stay behind the standard library, as it does without the harness.
        pinned = {name: place for name, place in manifest["modules"].items() if name not in sys.stdlib_module_names}
        return Build(spec, facts, folder, pinned)


def _as_it_is(spec: Spec) -> Build:
    if not spec.python:
        version = sys.version.split()[0] + ("t" if "t" in sys.abiflags else "")
        return Build(spec, Installed(sys.executable, version, installed.packages(sys.path)), sys.prefix)
    from . import interpreters, shadowed

    found = interpreters.find(spec.python)
    facts = Installed(found.path, found.version, installed.packages(found.search_path))
    if found.version.startswith("2."):  # it has no import hook to pin with
        return Build(spec, facts, found.prefix)
    return Build(spec, facts, found.prefix, shadowed.modules(found.path, [spec.folder, os.getcwd()], spec.env))
