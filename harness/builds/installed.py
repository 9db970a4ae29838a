"""What is really installed in an environment."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Collection, Iterable, Iterator

_METADATA = re.compile(r"(.+?)-(\d[^-]*)(-py[\d.]+)?\.(dist|egg)-info")
# Sloppy packaging installs these, but they must come from the working tree.
NOT_THE_LIBRARY = ("test", "tests", "testing", "conftest", "scenarios", "setup")


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _distributions(folders: Iterable[str]) -> dict[str, tuple[str, str]]:
    """By name: the version and the metadata folder. The first on the path wins."""
    found: dict[str, tuple[str, str]] = {}
    for folder in filter(os.path.isdir, folders):
        for entry in filter(None, map(_METADATA.fullmatch, os.listdir(folder))):
            found.setdefault(canonical(entry[1]), (entry[2], os.path.join(folder, entry[0])))
    return found


def packages(folders: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{name}=={version}" for name, (version, _) in sorted(_distributions(folders).items()))


def _code_of(folders: Iterable[str], names: Collection[str]) -> Iterator[tuple[str, str, set[str]]]:
    """For these distributions and those installed from a path: the name, the folder, and the files of code there."""
    for name, (_, metadata) in _distributions(folders).items():
        if (name in names or os.path.exists(f"{metadata}/direct_url.json")) and os.path.exists(f"{metadata}/RECORD"):
            with open(f"{metadata}/RECORD", newline="", encoding="utf-8") as record:
                files = {row[0] for row in csv.reader(record) if row and row[0].endswith((".py", ".so", ".dylib"))}
            yield name, os.path.dirname(metadata), files


def modules_of(folders: Iterable[str], names: Collection[str]) -> dict[str, str]:
    """The importable names of these distributions and of those installed from a path, each with its folder.

    A namespace package is left open, and what is inside it is listed.
    """
    found = {}
    for _, folder, files in _code_of(folders, names):
        for parts in (file.split("/") for file in files if not file.endswith(".dylib")):
            packages = (n for n in range(1, len(parts)) if "/".join([*parts[:n], "__init__.py"]) in files)
            dotted = _dotted(parts[: next(packages, len(parts))])
            if dotted and dotted[0] not in NOT_THE_LIBRARY:
                found[".".join(dotted)] = os.path.join(folder, *dotted[:-1])
    return found


def compiled_modules_of(folders: Iterable[str], names: Collection[str]) -> dict[str, list[str]]:
    """By distribution, for the same ones. A shared library that is loaded with ctypes counts too."""
    found = {}
    for name, _, files in _code_of(folders, names):
        modules = (_dotted(file.split("/")) for file in files if not file.endswith(".py"))
        found[name] = sorted(".".join(dotted) for dotted in modules if dotted)
    return found


def _dotted(parts: list[str]) -> list[str]:
    """The parts of a module's name from those of its path, or none if it cannot be imported."""
    dotted = [*parts[:-1], parts[-1].partition(".")[0]]
    return dotted if all(map(str.isidentifier, dotted)) else []
