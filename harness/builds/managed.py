"""Environments for `pip:` and `git:` builds."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from ..config import read_toml
from ..model.errors import BuildError
from . import cache, installed, requirements
from .spec import WORKING_TREE, Spec

if TYPE_CHECKING:
    from .installer import Installer
    from .repository import Repository

_TEST_GROUPS = ("test", "tests", "testing")
_NEVER_SOURCE = re.compile(r"\..*|__pycache__|.*\.egg-info")
_NOT_SOURCE_AT_THE_TOP = ("build", "dist", "venv")


def obtain(
    spec: Spec, *, for_pytest: bool, announce: Callable[[str], None], cancelled: threading.Event
) -> tuple[str, dict[str, Any]]:
    """The environment's folder and manifest. Finding a cached one runs no interpreter and needs no network."""
    requires, repository, commit = list(spec.requires), None, ""
    if spec.git:
        from .repository import Repository

        repository = Repository(spec.folder)
        commit = repository.commit("HEAD" if spec.git == WORKING_TREE else spec.git)
    if for_pytest:
        requires += ["pytest", *(_test_requirements(repository.project) if repository else ())]
    content: list[object] = [_interpreter_key(spec.python), sorted(map(_requirement_key, requires)), commit]
    if repository:
        changes = repository.working_files() if spec.git == WORKING_TREE else []
        content += [repository.subfolder, _digest(repository.top, changes)]

    def make(folder: str) -> dict[str, Any]:
        from .installer import Installer

        installer = Installer(spec.folder, cancelled, announce)
        announce(f"Making an environment for {spec.text}; later runs will reuse it")
        try:
            return _make(folder, spec, requires, repository, commit, installer)
        except BuildError as error:
            raise BuildError(f"The build {spec.text} failed: {error}") from None

    return cache.obtain(cache.key_of(*content), make, cancelled)


def base_interpreter(spec: Spec) -> str:
    from . import interpreters

    found = interpreters.find(spec.python or sys.executable)
    if found.version.startswith("2."):
        raise BuildError("uv makes no environments for Python 2. Make one with virtualenv, and give its path.")
    return found.path


def _make(
    folder: str, spec: Spec, requires: list[str], repository: Repository | None, commit: str, installer: Installer
) -> dict[str, Any]:
    import tempfile

    from . import checkout, interpreters
    from .repository import PROJECT_FILES

    python = base_interpreter(spec)
    with tempfile.TemporaryDirectory(prefix="harness-") as source:
        project = []
        if repository:
            if spec.git == WORKING_TREE:
                checkout.of_working_tree(repository, source)
            else:
                checkout.of_commit(repository.top, commit, source)
            project = [os.path.normpath(os.path.join(source, repository.subfolder))]
            if not any(os.path.exists(os.path.join(project[0], name)) for name in PROJECT_FILES):
                raise BuildError(
                    f"{repository.project} has no pyproject.toml or setup.py in that revision, so there is nothing to "
                    "install. Choose a later revision, or run from the package's own folder."
                )
        refresh = any(os.path.isdir(requirements.local_path(one)) for one in requires)
        installer.make_environment(folder, python, [*project, *requires], refresh=refresh)
    made = interpreters.probe(os.path.join(folder, "bin", "python"))
    sites = [path for path in made.search_path if path.endswith("site-packages")]
    packages = installed.packages(sites)
    modules = installed.modules_of(sites, {installed.canonical(requirements.name_of(one)) for one in spec.requires})
    if repository and not installed.modules_of(sites, ()):
        raise BuildError("The project installs no modules, so every revision would run the working tree's code.")
    # Each run is a fresh process, and some may not write bytecode. A file that does not compile is no matter here.
    interpreters.run(made.path, "-I", "-m", "compileall", "-qq", *sites)
    return {
        "label": f"{spec.text} ({commit[:10]})" if commit else spec.text,
        "version": made.version,
        "packages": packages,
        "modules": modules,
        "commit": commit + "+uncommitted" * (spec.git == WORKING_TREE),
    }


def _interpreter_key(python: str) -> object:
    """A name stands for itself, because resolving it can take longer than a whole run."""
    if python and os.sep not in python:
        return python
    real = os.path.realpath(python or sys.executable)
    return real, os.path.getsize(real), os.path.getmtime(real)


def _requirement_key(requirement: str) -> str:
    if not (path := requirements.local_path(requirement)):
        return requirement
    return _digest(os.path.dirname(path), [os.path.basename(path)]) + "".join(re.findall(r"\[.*\]", requirement))


def _sources(folder: str) -> list[str]:
    names = []
    for parent, folders, files in os.walk(folder):
        outputs = _NOT_SOURCE_AT_THE_TOP if parent == folder else ()
        folders[:] = [name for name in folders if not _NEVER_SOURCE.fullmatch(name) and name not in outputs]
        names += [os.path.relpath(os.path.join(parent, name), folder) for name in files]
    return sorted(names)


def _digest(folder: str, names: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in names:
        digest.update(os.fsencode(name) + b"\0")
        if os.path.isfile(path := os.path.join(folder, name)):
            with open(path, "rb") as file:
                digest.update(hashlib.sha256(file.read()).digest())
        elif os.path.isdir(path):  # a local project, or a submodule
            digest.update(_digest(path, _sources(path)).encode())
    return digest.hexdigest()


def _test_requirements(folder: str) -> list[str]:
    """The tests come from the working tree, so what they need does too: its extra or group called test, or else dev."""
    pyproject = read_toml(os.path.join(folder, "pyproject.toml"))
    groups = pyproject.get("dependency-groups", {})
    extras = pyproject.get("project", {}).get("optional-dependencies", {})
    names = [name for name in _TEST_GROUPS if name in groups or name in extras] or ["dev"]
    found = [one for name in names for one in extras.get(name, ())]
    for name in names:
        for entry in groups.get(name, ()):
            if isinstance(entry, str):
                found.append(entry)
            elif entry.get("include-group") not in names:
                names.append(entry.get("include-group"))
    return found
