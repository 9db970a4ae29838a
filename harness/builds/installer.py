"""The calls to uv."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing

import uv

from ..launching.launch import Launch
from ..model.errors import BuildError
from . import cache, index_settings, uv_settings
from .repository import LOCAL_VARIABLES

_REFUSED_SETTING = re.compile(r"unknown field `([\w-]+)`|The `([\w-]+)` field is not allowed")
_SETTINGS_FILE, _LOGGED = "your-uv-settings.toml", "DEBUG "


def _refused_setting(stderr: str) -> str | None:
    refused = _REFUSED_SETTING.search(stderr) if _SETTINGS_FILE in stderr else None
    return refused[1] or refused[2] if refused else None


def _reason(stderr: str) -> str:
    lines = [line for line in stderr.strip().splitlines() if not line.startswith(("Using ", _LOGGED))]
    return "\n".join(lines if len(lines) <= 40 else [*lines[:10], "…", *lines[-30:]])


class Installer:
    def __init__(
        self,
        folder: str,
        cancelled: threading.Event,
        announce: Callable[[str], None] = lambda line: None,
        build_variables: Mapping[str, str] | None = None,
    ) -> None:
        """`folder` is where the project's own index settings are looked for."""
        self._folder, self._cancelled = folder or os.getcwd(), cancelled
        self._announce, self._settings = announce, uv_settings.read(self._folder)
        self._build_variables = build_variables or {}
        variables, self._index_options = index_settings.for_uv({**os.environ, **self._build_variables})
        self._variables = {name: value for name, value in variables.items() if name not in LOCAL_VARIABLES}
        self._variables["UV_NO_EDITABLE"] = "1"  # a revision's files are gone once it is installed
        self._variables["UV_NO_WRAP"] = "1"  # its messages are read, whatever the width of the terminal
        self._variables["RUST_LOG"] = "uv_build_frontend=debug"  # or uv hides the output of a build that succeeds

    def _uv(self, *words: str, without: Collection[str] = ()) -> tuple[str, str]:
        """Its two streams. A setting that is only for projects, or for a newer uv, is dropped when uv refuses it."""
        variables = {name: value for name, value in self._variables.items() if name not in without}
        while True:
            status, out, err = self._run(words, variables)
            if not status:
                return out, err
            key = _refused_setting(err)
            if key not in self._settings and f"pip.{key}" not in self._settings:
                raise BuildError(_reason(err))
            self._settings = {name: one for name, one in self._settings.items() if name.removeprefix("pip.") != key}

    def _run(self, words: Sequence[str], variables: Mapping[str, str]) -> tuple[int, str, str]:
        """Under a keeper, like a target: a build backend's compilers must not outlive an interrupted harness."""
        argv = [uv.find_uv_bin(), "--color", "never", "--no-python-downloads", "--directory", self._folder]
        with tempfile.TemporaryDirectory(prefix="harness-") as scratch:
            with open(os.path.join(scratch, _SETTINGS_FILE), "w", encoding="utf-8") as settings:
                settings.write(uv_settings.as_toml(self._settings))
            argv += ["--config-file", settings.name, *words]
            echo = (lambda text: None, self._pass_on)
            with closing(Launch(argv, variables, scratch, stdin=subprocess.DEVNULL, echo=echo)) as tree:
                while tree.exit_status is None:
                    tree.listen(0.1)
                    if self._cancelled.is_set():
                        raise KeyboardInterrupt
        return tree.exit_status, tree.stdout.finish().text(), tree.stderr.finish().text()

    def _pass_on(self, text: str) -> None:
        """The steps that take long."""
        for line in re.findall(r"^ *((?:Downloading|Building) .*)\n", text, re.MULTILINE):
            self._announce("  " + re.sub(r"file://.*", "the project", line.partition(" @ ")[0]))

    def make_environment(self, folder: str, python: str, requirements: Sequence[str], *, refresh: bool) -> str:
        """Return what the build backends printed.

        `refresh` is for a local folder: uv would reuse its build until the metadata changes, not the code.
        """
        self._uv("venv", "--quiet", "--no-project", "--python", python, folder)
        options = ["--python", f"{folder}/bin/python", *self._index_options]
        if refresh:
            options.append("--refresh")
        if self._build_variables:
            options += self._keep_wheels_apart([*options, "--", *requirements])
        printed = self._uv("pip", "install", *options, "--", *requirements)[1]
        return "\n".join(line.removeprefix(_LOGGED) for line in printed.splitlines() if line.startswith(_LOGGED))

    def _keep_wheels_apart(self, arguments: Sequence[str]) -> list[str]:
        """Return further options. uv's cache, which is the user's too, takes no notice of a wheel's variables.

        It does for those in one setting, but that needs each package's name. Finding the names may build wheels, so it
        is done without the variables.
        """
        try:
            plan = self._uv("pip", "install", "--dry-run", *arguments, without=self._build_variables)[1]
        except BuildError:
            return ["--no-cache"]
        mark = {"HARNESS_BUILD_VARIABLES": cache.key_of(self._build_variables)}
        self._settings["extra-build-variables"] = dict.fromkeys(re.findall(r"(?m)^ \+ ([\w.-]+)", plan), mark)
        return []

    def lowest_release(self, requirement: str, python: str, *, prereleases: bool) -> str | None:
        """Of those that the index offers this interpreter."""
        with tempfile.NamedTemporaryFile("w", suffix=".in") as file:
            file.write(requirement)
            file.flush()
            options = ["--no-deps", "--resolution", "lowest", "--no-header", "--no-annotate", *self._index_options]
            options += ["--prerelease", "allow" if prereleases else "disallow"]
            try:
                answer = self._uv("pip", "compile", "--quiet", "--python", python, *options, file.name)[0]
            except BuildError as error:
                answer = str(error)
                if "No solution found" in answer:
                    return None
                if not re.search(r"Failed to .*`\S+==\S+`", answer):  # otherwise it names the release that is broken
                    raise
        found = re.search(r"==([\w.!+]+)", answer)
        return found[1] if found else None
