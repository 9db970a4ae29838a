"""The command and the environment that run a target in a build."""

from __future__ import annotations

import os
import shutil

from ..agent import wire
from ..builds.build import Build
from ..model.errors import BuildError
from ..model.targets import TWICE, Command, Scenario, Script, Target, is_pytest

_RUN_SCENARIO = "import _harness_agent.scenario as scenario; scenario.main()"
EXPLORE = "import _harness_agent.explorer as explorer; explorer.main()"


def argv(target: Target, build: Build, folder: str) -> list[str]:
    if isinstance(target, Script):
        return [build.python, *target.words]
    if isinstance(target, Command):
        return _command(target, build, folder)
    return [build.python, "-c", _RUN_SCENARIO, ascii(_call(target, build))]


def _has_agent(build: Build) -> bool:
    return tuple(map(int, build.version.split(".")[:2])) >= (3, 7)


def explored_program(target: Target, build: Build) -> tuple[object, ...]:
    """Which of the explorer's kinds of program it is, and the arguments of that."""
    if isinstance(target, Scenario):
        return "Scenario", _call(target, build)
    if not _has_agent(build):
        raise BuildError(f"Exploring needs Python 3.7 or newer, not {build.version}. Try --runs N instead.")
    if isinstance(target, Script):
        return "Script", target.path, list(target.arguments)
    program, *arguments = target.argv
    if is_pytest(target):
        words = arguments[arguments.index("pytest") + 1 :] if target.runs_module("pytest") else arguments
        return "Twice" if TWICE in words else "Tests", [word for word in words if word != TWICE]
    if program in ("python", "python3"):
        match arguments:
            case ["-m", module, *rest]:
                return "Module", module, rest
            case [script, *rest] if os.path.isfile(script):
                return "Script", script, rest
    raise BuildError(
        "Only Python code can be explored: a script, a scenario, `-- pytest …` or `-- python -m MODULE …`. "
        "For another command, try --runs N."
    )


def _call(target: Scenario, build: Build) -> dict[str, object]:
    if target.problem:
        raise BuildError(target.problem)
    if not _has_agent(build):
        raise BuildError(f"A scenario needs Python 3.7 or newer, not {build.version}. Write it as a plain script.")
    if target.wants_engine and not build.spec.engine:
        raise BuildError(
            f"{target.function} takes an engine, but the build {build.spec.text!r} has none. Use reference, or a build "
            'with engine = "module:factory" under [tool.harness.builds].'
        )
    return {
        "path": target.path,
        "function": target.function,
        "engine": build.spec.engine if target.wants_engine else "",
        "folder": build.spec.folder,
        "arguments": dict(target.arguments),
    }


def _command(target: Command, build: Build, folder: str) -> list[str]:
    program, *arguments = target.argv
    path = build.environment()["PATH"]
    if is_pytest(target) and build.spec.git:
        arguments = _with_cache_in(folder, target)
    found = build.python if program in ("python", "python3") else shutil.which(program, path=path)
    if build.spec.python or build.spec.is_managed:
        # A Python tool from further down PATH would run in another environment, the same for both sides.
        if is_pytest(target) and not target.runs_module("pytest") and not _is_in(build, found):
            return [build.python, "-m", "pytest", *arguments]
        if found and os.path.basename(program).startswith("python") and not _is_in(build, found):
            raise BuildError(f"{program} is not the interpreter of {build.spec.text}. Write plain `python`.")
    if found is None:
        raise BuildError(f"The command {program!r} was not found, or may not be run. Install it in the build.")
    return [found, *arguments]


def _with_cache_in(folder: str, pytest: Command) -> list[str]:
    """Its arguments. The cache would land in the working tree, but without that plugin the setting is unknown."""
    arguments = list(pytest.argv[1:])
    if not {"no:cacheprovider", "-pno:cacheprovider"}.intersection(arguments):
        after = arguments.index("pytest") + 1 if pytest.runs_module("pytest") else 0
        arguments[after:after] = ["-o", f"cache_dir={os.path.join(folder, 'pytest-cache')}"]
    return arguments


def _is_in(build: Build, program: str | None) -> bool:
    return program is not None and os.path.dirname(os.path.abspath(program)) == os.path.dirname(build.python)


def environment(target: Target, build: Build, folder: str) -> dict[str, str]:
    variables = build.environment()
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [wire.BOOT_FOLDER, variables.get("PYTHONPATH")]))
    variables[wire.FOLDER_VARIABLE] = folder
    variables[wire.SUPERVISOR_VARIABLE] = str(os.getpid())
    variables["HARNESS_SCENARIO"] = "1" if isinstance(target, Scenario) else ""
    return variables
