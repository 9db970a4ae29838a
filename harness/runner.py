"""One target on one build -> a result."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import tempfile
import threading
import traceback
from dataclasses import dataclass, field, replace

from . import outcomes
from .agent import protocol
from .builds.build import Build, Builds
from .builds.spec import CURRENT, Spec
from .config import Config
from .errors import BuildError
from .inspection.journal import Journal
from .kit.outcome import Outcome
from .results import Result
from .supervisor.launch import Echo, KeeperLost, Tree
from .supervisor.watch import Watch
from .targets import Command, Scenario, Script, Target

_BOOT = os.path.join(os.path.dirname(protocol.__file__), "boot")
_RUN_SCENARIO = "import _harness_agent.scenario as scenario; scenario.main()"


@dataclass(frozen=True)
class Options:
    """What the user asked for. It overrides what a scenario declares."""

    timeout: float | None = None
    background: tuple[str, ...] = ()
    interactive: bool = False  # pass standard input on
    echo: tuple[Echo, Echo] | None = None


@dataclass
class Runner:
    config: Config
    options: Options = field(default_factory=Options)
    builds: Builds = field(default_factory=Builds)
    cancelled: threading.Event = field(default_factory=threading.Event)

    def run(self, target: Target, spec: Spec) -> Result:
        blank = Result(target.label, spec.text, Outcome.ERROR, command=self._command(target, spec))
        try:
            build = self.builds.get(spec)
            argv = _argv(target, build)
            with tempfile.TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True) as folder:
                return self._supervise(target, argv, _environment(target, build, folder), folder, blank)
        except BuildError as error:
            return replace(blank, message=str(error))
        except KeeperLost:
            return replace(blank, message="The process that keeps the target's tree was sent a signal to end.")
        except Exception:  # our own fault must never pass for a finding, nor cost the other results
            return replace(blank, message=f"The harness failed; please report this.\n{traceback.format_exc()}")

    def _supervise(
        self, target: Target, argv: list[str], environment: dict[str, str], folder: str, blank: Result
    ) -> Result:
        options, journal = self.options, Journal(folder)
        timeout = options.timeout or target.declared.timeout or self.config.timeout
        stdin = None if options.interactive else subprocess.DEVNULL
        tree = Tree(argv, environment, folder, stdin=stdin, echo=options.echo)
        try:
            watch = Watch(tree, journal, (*options.background, *target.declared.background))
            try:
                ending = watch.until_the_end(timeout, self.cancelled.is_set)
            finally:
                watch.end_what_the_keeper_cannot_find()
        finally:
            tree.close()
        if tree.start_error:
            raise BuildError(f"{argv[0]} cannot be run: {tree.start_error.strerror}")
        journal.catch_up()
        result = replace(blank, stdout=tree.stdout.finish(), stderr=tree.stderr.finish())
        return outcomes.judge(result, target, ending, journal, tree.target)

    def _command(self, target: Target, spec: Spec) -> str:
        words = ["harness", "run"] + (["--build", spec.text] if spec.text != CURRENT else [])
        words += ["--timeout", f"{self.options.timeout:g}"] if self.options.timeout else []
        words += [word for name in self.options.background for word in ("--background", name)]
        return shlex.join([*words, *target.words])


def _argv(target: Target, build: Build) -> list[str]:
    if isinstance(target, Script):
        return [build.python, *target.words]
    if isinstance(target, Command):
        program = build.python if target.argv[0] in ("python", "python3") else target.argv[0]
        found = shutil.which(program, path=build.environment()["PATH"])
        if found is None:
            raise BuildError(f"The command {program!r} was not found, or may not be run. Install it in the build.")
        return [found, *target.argv[1:]]
    if target.problem:
        raise BuildError(target.problem)
    if tuple(map(int, build.version.split(".")[:2])) < (3, 7):
        raise BuildError(f"A scenario needs Python 3.7 or newer, not {build.version}. Write it as a plain script.")
    if target.wants_engine and not build.spec.engine:
        raise BuildError(
            f"{target.function} takes an engine, but the build {build.spec.text!r} has none. Use reference, or a build "
            'with engine = "module:factory" under [tool.harness.builds].'
        )
    call = {
        "path": target.path,
        "function": target.function,
        "engine": build.spec.engine if target.wants_engine else "",
        "folder": build.spec.folder,
        "arguments": dict(target.arguments),
    }
    return [build.python, "-c", _RUN_SCENARIO, ascii(call)]


def _environment(target: Target, build: Build, folder: str) -> dict[str, str]:
    variables = build.environment()
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [_BOOT, variables.get("PYTHONPATH")]))
    variables[protocol.FOLDER_VARIABLE] = folder
    variables[protocol.SUPERVISOR_VARIABLE] = str(os.getpid())
    variables["HARNESS_SCENARIO"] = "1" if isinstance(target, Scenario) else ""
    return variables
