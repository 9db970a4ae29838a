"""The user's uv settings, less those that are meant for their own environment.

Those could send our packages elsewhere, replace a pinned release, or write over one of their files, so uv never sees
them. Any other setting is passed on, also one that is newer than this file.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..config import read_toml

_LOCATIONS = ("index", "index-url", "extra-index-url", "find-links", "cache-dir")
# By the name in a file. A variable's name is the same in capitals, after UV_.
_WITHHELD_KINDS = (
    # Where packages are installed, and for which interpreter.
    r"(.*-)?python(-.*)?|system|break-system-packages|target|prefix|project.*|working-dir.*|venv-.*|isolated|link-mode",
    # Which releases are chosen.
    r"(build-)?constraints?(-.*)?|overrides?(-.*)?|exclude.*|resolution|prerelease.*|fork-strategy|(no-)?sources.*",
    r"upgrade.*|reinstall.*|dependency-.*|(.*-)?extras?|(.*-)?groups?|no-deps|universal|(required-)?environments",
    r"(.*-)?dev(-dependencies)?|(no|only)-install-.*|locked|frozen|no-sync|(require|generate)-.*hashes|strict",
    # How they are built, which the key of a cached build would not show.
    r"no-build.*|(no|only)-binary.*|config-settings.*|extra-build-.*|compile-bytecode|no-installer-metadata",
    # What uv writes.
    r"output-file|(no-)?emit-.*|no-strip-.*|no-annotate|no-header|annotation-style|custom-compile-command",
    r"hide-build-output|show-.*|log-context",
    # What only a project has, and where uv finds its settings.
    r"workspace|managed|package|conflicts|build-backend|cache-keys|required-version|(no-)?config(-file)?|pip",
)
_WITHHELD = re.compile("|".join(_WITHHELD_KINDS))


def variables(environment: Mapping[str, str]) -> dict[str, str]:
    def is_withheld(name: str) -> bool:
        setting = name.removeprefix("UV_").lower().replace("_", "-")
        is_a_credential = setting.endswith(("-username", "-password"))  # the name of an index is in the middle
        return name.startswith("UV_") and not is_a_credential and bool(_WITHHELD.fullmatch(setting))

    return {name: value for name, value in environment.items() if not is_withheld(name)}


def read(folder: str) -> dict[str, Any]:
    """By dotted key. As in uv, a nearer file's value wins, and lists are joined."""
    merged: dict[str, Any] = {}
    for path in _files(Path(folder)):
        for key, value in _passed_on(path):
            earlier = merged.setdefault(key, value)
            if earlier is not value and isinstance(earlier, list) and isinstance(value, list):
                earlier += value
    if isinstance(indexes := merged.get("index"), list):  # one file may not use a name, or be the default, twice
        merged["index"] = [one for at, one in enumerate(indexes) if not any(_hides(o, one) for o in indexes[:at])]
    return merged


def _passed_on(path: Path) -> Iterator[tuple[str, Any]]:
    table = _table(path) or {}
    for prefix, settings in (("", table), ("pip.", table.get("pip"))):
        for key, value in settings.items() if isinstance(settings, dict) else ():
            if re.fullmatch(r"[\w-]+", key, re.ASCII) and not _WITHHELD.fullmatch(key):
                yield prefix + key, _anchored(value, path.parent) if key in _LOCATIONS else value


def as_toml(settings: Mapping[str, Any]) -> str:
    return "".join(f"{key} = {_written(value)}\n" for key, value in settings.items())


def _hides(nearer: Any, index: Any) -> bool:
    tables = isinstance(nearer, dict) and isinstance(index, dict)
    return tables and any(nearer.get(key) and nearer[key] == index.get(key) for key in ("name", "default"))


def is_true(setting: str | None) -> bool:
    """As uv and pip read a switch."""
    return (setting or "").lower() in ("1", "true", "yes", "on")


def _files(folder: Path) -> Iterator[Path]:
    """The project's, the user's and the system's."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield folder / chosen
    if chosen or is_true(os.environ.get("UV_NO_CONFIG")):
        return
    if project := _file_of_the_project(folder):
        yield project
    yield Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "uv", "uv.toml")
    system = [Path(one, "uv", "uv.toml") for one in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    if not is_true(os.environ.get("UV_NO_SYSTEM_CONFIG")):
        yield next(filter(os.path.isfile, system), Path("/etc/uv/uv.toml"))


def _file_of_the_project(folder: Path) -> Path | None:
    start = next((one for one in (folder, *folder.parents) if _is_workspace_of(one, folder)), folder)
    near = (one / name for one in (start, *start.parents) for name in ("uv.toml", "pyproject.toml"))
    return next((path for path in near if _table(path) is not None), None)


def _is_workspace_of(root: Path, folder: Path) -> bool:
    """A workspace's members take the settings of its root."""
    workspace = (_table(root / "pyproject.toml") or {}).get("workspace", {})
    members, excluded = (
        {one.resolve() for pattern in workspace.get(key, ()) if pattern != "." for one in root.glob(pattern)}
        for key in ("members", "exclude")
    )
    return folder.resolve() in members - excluded


def _table(path: Path) -> dict[str, Any] | None:
    if not os.path.isfile(path):
        return None
    document = read_toml(str(path))
    return document.get("tool", {}).get("uv") if path.name == "pyproject.toml" else document


def _anchored(value: Any, folder: Path) -> Any:
    """A relative path starts at the file that has it."""
    if isinstance(value, list):
        return [_anchored(one, folder) for one in value]
    if isinstance(value, dict):
        return {key: _anchored(one, folder) if key == "url" else one for key, one in value.items()}
    return str(folder / os.path.expanduser(value)) if isinstance(value, str) and "://" not in value else value


def _written(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_written(key)} = {_written(one)}' for key, one in value.items())}}}"
    return json.dumps(value, ensure_ascii=False, default=str)
