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
from ..model.processes import Compiled, CompiledModule
from . import cache, compiled, installed, requirements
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
    # A preloaded sanitizer is meant for the tests. It would end the compiler with reports of its own.
    own_variables = {name: value for name, value in spec.env.items() if name != "LD_PRELOAD"}
    variables = sorted({**compiled.build_variables(os.environ), **own_variables}.items())
    content.append(variables)
    if repository:
        changes = repository.working_files() if spec.git == WORKING_TREE else []
        content += [repository.subfolder, _digest(repository.top, changes)]

    def make(folder: str) -> dict[str, Any]:
        from .installer import Installer

        installer = Installer(spec.folder, cancelled, announce, dict(variables))
        announce(f"Making an environment for {spec.text}; later runs will reuse it")
        try:
            return _make(folder, spec, requires, repository, commit, installer)
        except BuildError as error:
            raise BuildError(f"The build {spec.text} failed: {error}") from None

    return cache.obtain(cache.key_of(*content), make, cancelled)


def compiled_in(manifest: dict[str, Any]) -> Compiled:
    by_distribution, sources = manifest["compiled"], manifest["sources"]
    return Compiled(
        distributions=tuple(by_distribution),
        modules=tuple(CompiledModule(owner, name) for owner, names in by_distribution.items() for name in names),
        source_files=None if sources is None else len(sources),
        defined=tuple(sorted({name for names in (sources or {}).values() for name in names})),
        complaints=manifest["complaints"],
    )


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

    from . import interpreters

    python = base_interpreter(spec)
    with tempfile.TemporaryDirectory(prefix="harness-") as source:
        project = [_check_out(repository, spec.git, commit, source)] if repository else []
        local = [path for path in map(requirements.local_path, requires) if os.path.isdir(path)]
        sources = _native_sources([*project, *local])  # before the build adds generated files
        output = installer.make_environment(folder, python, [*project, *requires], refresh=bool(local))
    made = interpreters.probe(os.path.join(folder, "bin", "python"))
    sites = [path for path in made.search_path if path.endswith("site-packages")]
    packages = installed.packages(sites)
    named = {installed.canonical(requirements.name_of(one)) for one in spec.requires}
    if repository and not installed.modules_of(sites, ()):
        raise BuildError("The project installs no modules, so every revision would run the working tree's code.")
    # Each run is a fresh process, and some may not write bytecode. A file that does not compile is no matter here.
    interpreters.run(made.path, "-I", "-m", "compileall", "-qq", *sites)
    return {
        "label": f"{spec.text} ({commit[:10]})" if commit else spec.text,
        "version": made.version,
        "packages": packages,
        "modules": installed.modules_of(sites, named),
        "commit": f"{commit}+uncommitted" if spec.git == WORKING_TREE else commit,
        "compiled": installed.compiled_modules_of(sites, named),
        "sources": sources,
        "complaints": compiled.complaints(output),
    }


def _check_out(repository: Repository, revision: str, commit: str, folder: str) -> str:
    """Return the project's folder in the checkout."""
    from . import checkout
    from .repository import PROJECT_FILES

    if revision == WORKING_TREE:
        checkout.of_working_tree(repository, folder)
    else:
        checkout.of_commit(repository.top, commit, folder)
    project = os.path.normpath(os.path.join(folder, repository.subfolder))
    if not any(os.path.exists(os.path.join(project, name)) for name in PROJECT_FILES):
        raise BuildError(
            f"{repository.project} has no pyproject.toml or setup.py in that revision, so there is nothing to "
            "install. Choose a later revision, or run from the package's own folder."
        )
    return project


def _native_sources(projects: list[str]) -> dict[str, list[str]] | None:
    """None if nothing is built from a folder."""
    if not projects:
        return None
    return {name: modules for one in projects for name, modules in compiled.sources(one, _sources(one)).items()}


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
