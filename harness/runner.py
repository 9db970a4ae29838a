"""One target on one build -> a result."""

from __future__ import annotations

import shlex
import subprocess
import tempfile
import threading
import traceback
from dataclasses import dataclass, field, replace

from . import invocation, outcomes
from .builds.build import Builds
from .builds.spec import CURRENT, Spec
from .config import Config
from .errors import BuildError
from .inspection.journal import Journal
from .kit.outcome import Outcome
from .results import Result
from .supervisor.launch import Echo, KeeperLost, Tree
from .supervisor.watch import Watch
from .targets import Command, Target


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

    @property
    def cancelled(self) -> threading.Event:
        """Set it to end the runs and builds of all threads."""
        return self.builds.cancelled

    def run(self, target: Target, spec: Spec) -> Result:
        blank = Result(target.label, spec.text, Outcome.ERROR, command=self._command(target, spec))
        try:
            build = self.builds.get(spec, for_pytest=isinstance(target, Command) and target.runs_pytest)
            blank = replace(blank, installed=build.installed)
            with tempfile.TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True) as folder:
                argv, environment = (
                    invocation.argv(target, build, folder),
                    invocation.environment(target, build, folder),
                )
                return self._supervise(target, argv, environment, folder, blank)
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
