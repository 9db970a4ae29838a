"""Start a target or an explorer, in a temporary folder of its own.

An explorer takes a while to load, and can do that before it is known what it will be asked. So one is kept waiting.
"""

from __future__ import annotations

import os
import subprocess
import tempfile
import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from io import FileIO
from typing import TYPE_CHECKING

from ..agent import wire
from ..agent.recording import sanitizer_logs
from ..builds.build import Build
from ..inspection.journal import Journal
from ..launching.launch import Echo, Launch
from ..model.errors import BuildError
from ..model.targets import Target, runner_of_tests
from . import invocation

if TYPE_CHECKING:
    from ..model.results import Result

# A worker of OpenMP or OpenBLAS that spins would keep the turn, which the thread that it waits for needs.
_NO_SPINNING = {"GOMP_SPINCOUNT": "0", "KMP_BLOCKTIME": "0", "OPENBLAS_THREAD_TIMEOUT": "4"}

_waiting: dict[object, Started] = {}
_starting = threading.Lock()


def hash_seed(seed: int) -> int:
    given = os.environ.get("PYTHONHASHSEED", "")
    return int(given) if given.isdecimal() else seed % 2**32


def _named_pipe(folder: str, name: str) -> FileIO:
    os.mkfifo(path := os.path.join(folder, name))
    return FileIO(path, "r+")  # Any other mode would wait for the other end.


class Started:
    """With a hash `seed`, it is an explorer. One that `stays` does many jobs.

    `close` ends its tree and removes its folder.
    """

    def __init__(
        self,
        target: Target,
        build: Build,
        seed: int | None = None,
        *,
        stdin: int | None = subprocess.DEVNULL,
        echo: tuple[Echo, Echo] | None = None,
        stays: bool = False,
    ) -> None:
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="harness-", ignore_cleanup_errors=True))
            environment = invocation.environment(target, build, folder)
            if seed is None:
                self._argv = invocation.argv(target, build, folder)
                if runner := runner_of_tests(target):
                    environment[wire.TEST_RUNNER_VARIABLE] = runner
            else:
                self._argv, environment["PYTHONHASHSEED"] = [build.python, "-c", invocation.EXPLORE], str(seed)
                if build.native:
                    environment |= _NO_SPINNING
            try:
                self.journal = Journal(folder)
                environment |= sanitizer_logs.redirect(environment, folder)
                if seed is not None:
                    self.gate = stack.enter_context(_named_pipe(folder, wire.GATE))
                bell = stack.enter_context(_named_pipe(folder, wire.BELL)).fileno() if stays else None
            except OSError as error:
                raise BuildError(
                    f"The temporary folder {os.path.dirname(folder)} cannot be written: {error.strerror}. "
                    "Make room there, or set TMPDIR to another folder."
                ) from error
            self.tree = Launch(self._argv, environment, folder, stdin=stdin, echo=echo, bell=bell)
            self._running = stack.enter_context(ExitStack())
            self._running.enter_context(closing(self.tree))
            self._all = stack.pop_all()

    def close(self) -> None:
        self._all.close()

    def finish(self, blank: Result, echo: tuple[Echo, Echo] | None = None) -> Result:
        """End the tree, and add what it printed and what its sanitizers reported. The folder stays."""
        from . import sanitizers

        self._running.close()
        tree = self.tree
        if tree.start_error:
            raise BuildError(f"{self._argv[0]} cannot be run: {tree.start_error.strerror}")
        self.journal.catch_up()
        result = replace(blank, stdout=tree.stdout.finish(), stderr=tree.stderr.finish())
        return sanitizers.add_reports(result, self.journal.folder, tree.target, echo)


def _key(target: Target, build: Build, seed: int) -> object:
    return build.python, seed, os.getcwd(), frozenset(invocation.environment(target, build, "").items())


def keep_one_waiting(target: Target, build: Build, seed: int) -> object:
    """Return what `dismiss` takes."""
    with _starting:
        if (key := _key(target, build, seed)) not in _waiting:
            _waiting[key] = Started(target, build, seed)
    return key


def explorer(target: Target, build: Build, seed: int) -> Started:
    return _waiting.pop(_key(target, build, seed), None) or Started(target, build, seed)


def dismiss(key: object) -> None:
    if unused := _waiting.pop(key, None):
        unused.close()
