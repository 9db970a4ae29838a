"""Get the library of `--harness-native` into pytest's own process, which takes starting that again."""

from __future__ import annotations

import os
import sys

import pytest

from ..builds import native_library
from ..model.errors import BuildError
from ..model.libraries import is_preloaded


def restart(config: pytest.Config, *, is_watched: bool) -> None:
    """It returns if the library is there already, or if only the processes that the harness starts need it."""
    preloaded = os.environ.get("LD_PRELOAD", "")
    if is_preloaded(preloaded):
        return
    try:
        wanted = native_library.added_to(preloaded, native_library.obtain())
    except BuildError as error:
        raise pytest.UsageError(str(error).replace("--native", "--harness-native")) from None
    if _is_the_program(config):
        sys.stdout.flush()
        sys.stderr.flush()
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, "LD_PRELOAD": wanted})
    if is_watched:
        raise pytest.UsageError(
            "--harness-native starts pytest's process again, and that would repeat the program which has called "
            f"pytest.main. Run `pytest` itself, or start that program with LD_PRELOAD={wanted}"
        )


def _is_the_program(config: pytest.Config) -> bool:
    """A program that calls pytest may have set `sys.argv`, so only the interpreter's own command line counts."""
    arguments = list(config.invocation_params.args)
    start = len(sys.orig_argv) - len(arguments)
    if start < 2 or sys.orig_argv[start:] != arguments:
        return False
    return os.path.basename(sys.orig_argv[start - 1]) in ("pytest", "py.test", "-mpytest")
