"""The calls to uv."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import closing

import uv

from ..launching.launch import Launch
from ..model.errors import BuildError
from . import index_settings, uv_settings
from .repository import LOCAL_VARIABLES


class Installer:
    def __init__(
        self, folder: str, cancelled: threading.Event, announce: Callable[[str], None] = lambda line: None
    ) -> None:
        """`folder` is where the project's own index settings are looked for."""
        self._folder, self._cancelled = folder or os.getcwd(), cancelled
        self._announce, self._settings = announce, uv_settings.as_toml(self._folder)
        variables, self._index_options = index_settings.for_uv()
        self._variables = {name: value for name, value in variables.items() if name not in LOCAL_VARIABLES}
        self._variables["UV_NO_EDITABLE"] = "1"  # a revision's files are gone once it is installed

    def _uv(self, *words: str) -> str:
        """Under a keeper, like a target: a build backend's compilers must not outlive an interrupted harness."""
        argv = [uv.find_uv_bin(), "--color", "never", "--no-python-downloads", "--directory", self._folder]
        with tempfile.TemporaryDirectory(prefix="harness-") as scratch:
            with open(os.path.join(scratch, "your-uv-settings.toml"), "w", encoding="utf-8") as settings:
                settings.write(self._settings)
            argv += ["--config-file", settings.name, *words]
            echo = (lambda text: None, self._pass_on)
            with closing(Launch(argv, self._variables, scratch, stdin=subprocess.DEVNULL, echo=echo)) as tree:
                while tree.exit_status is None:
                    tree.listen(0.1)
                    if self._cancelled.is_set():
                        raise KeyboardInterrupt
        out, err = tree.stdout.finish().text(), tree.stderr.finish().text()
        if tree.exit_status:
            reason = [line for line in err.strip().splitlines() if not line.startswith("Using ")]
            raise BuildError("\n".join(reason if len(reason) <= 40 else [*reason[:10], "…", *reason[-30:]]))
        return out

    def _pass_on(self, text: str) -> None:
        """The steps that take long."""
        for line in re.findall(r"^ *((?:Downloading|Building) .*)\n", text, re.MULTILINE):
            self._announce("  " + re.sub(r"file://.*", "the project", line.partition(" @ ")[0]))

    def make_environment(self, folder: str, python: str, requirements: Sequence[str], *, refresh: bool) -> None:
        """`refresh` is for a local folder: uv would reuse its build until the metadata changes, not the code."""
        self._uv("venv", "--quiet", "--no-project", "--python", python, folder)
        options = ["--python", f"{folder}/bin/python", *self._index_options, *["--refresh"] * refresh]
        self._uv("pip", "install", *options, "--", *requirements)

    def lowest_release(self, requirement: str, python: str, *, prereleases: bool) -> str | None:
        """Of those that the index offers this interpreter."""
        with tempfile.NamedTemporaryFile("w", suffix=".in") as file:
            file.write(requirement)
            file.flush()
            options = ["--no-deps", "--resolution", "lowest", "--no-header", "--no-annotate", *self._index_options]
            options += ["--prerelease", "allow" if prereleases else "disallow"]
            try:
                answer = self._uv("pip", "compile", "--quiet", "--python", python, *options, file.name)
            except BuildError as error:
                answer = str(error)
                if "No solution found" in answer:
                    return None
                if not re.search(r"Failed to .*`\S+==\S+`", answer):  # otherwise it names the release that is broken
                    raise
        found = re.search(r"==([\w.!+]+)", answer)
        return found[1] if found else None
