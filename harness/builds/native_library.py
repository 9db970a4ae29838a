"""Compile the C library that `--native` preloads, once for each version of its sources, into the cache."""

from __future__ import annotations

import functools
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from ..model.errors import BuildError
from ..model.libraries import is_preloaded
from . import cache

SOURCES = Path(__file__).parents[1] / "agent" / "native" / "c"
FLAGS = ("-O2", "-g", "-std=gnu11", "-D_GNU_SOURCE", "-fPIC", "-fvisibility=hidden", "-fexceptions", "-pthread")
LINKING = ("-shared", "-ldl", "-lm", "-Wl,-z,now")
NAME = "harness-native"
_INSTALL = (
    "Install one, as with `apt install gcc libc6-dev`, `dnf install gcc` or `apk add gcc musl-dev`, or name one in "
    "the variable CC. Everything but --native works without it."
)


def others_in(preloaded: str) -> list[str]:
    """The user's own entries in a value of LD_PRELOAD."""
    return [entry for entry in preloaded.replace(":", " ").split() if not is_preloaded(os.path.basename(entry))]


def added_to(preloaded: str, library: str) -> str:
    """Ours goes last, because a sanitizer's runtime insists on being first."""
    return ":".join([*others_in(preloaded), library])


def obtain() -> str:
    """The path of the library."""
    if platform.system() != "Linux":
        raise BuildError("--native needs Linux; a container will do. Everything else works without the option.")
    folder = os.path.join(cache.root(), "native")
    if len(folder.replace(":", " ").split()) > 1:
        raise BuildError(f"A library cannot be preloaded from {folder!r}. Set HARNESS_CACHE_DIR to a plainer path.")
    path = os.path.join(folder, f"{NAME}-{_key()}.so")
    try:
        if not os.path.exists(path):
            os.makedirs(folder, exist_ok=True)
            _compile_into(path)
        if os.statvfs(path).f_flag & os.ST_NOEXEC:
            raise PermissionError(f"{folder} is mounted with noexec")
    except OSError as error:
        raise BuildError(f"The build cache cannot be used: {error}. Set HARNESS_CACHE_DIR to another folder.") from None
    return path


@functools.cache
def _key() -> str:
    """Containers with different C libraries may share one cache."""
    sources = [(path.name, path.read_text("utf-8")) for path in sorted(SOURCES.glob("*.[ch]"))]
    return cache.key_of(sources, FLAGS, LINKING, platform.machine(), platform.libc_ver())


def compiler() -> list[str]:
    try:
        chosen = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise BuildError(f"The variable CC is not a command: {error}. Correct it, or unset it.") from None
    if chosen and not shutil.which(chosen[0]):
        raise BuildError(f"--native needs a C compiler, and {chosen[0]!r}, which CC names, was not found. {_INSTALL}")
    if chosen:
        return chosen
    for name in ("cc", "gcc", "clang"):
        if shutil.which(name):
            return [name]
    raise BuildError(f"--native needs a C compiler, and none of cc, gcc and clang was found. {_INSTALL}")


def _compile_into(path: str) -> None:
    """Several processes may do this at once: each renames a whole file into place."""
    command = compiler()
    variables = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    with tempfile.TemporaryDirectory(dir=os.path.dirname(path)) as folder:
        draft = os.path.join(folder, os.path.basename(path))
        argv = [*command, *FLAGS, *map(str, sorted(SOURCES.glob("*.c"))), "-o", draft, *LINKING]
        done = subprocess.run(
            argv, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
        )
        if done.returncode or not os.path.exists(draft):
            raise BuildError(
                f"--native needs a C compiler with the C library's headers, and `{shlex.join(command)}` could not "
                f"build the harness's library. {_INSTALL}\n{done.stderr[:2000]}".strip()
            )
        if not os.path.exists(path):  # A process that has loaded that file would lose its native stacks.
            os.replace(draft, path)
