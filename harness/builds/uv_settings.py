"""The part of the user's uv settings that says where packages come from.

The rest is meant for their own environment. It could send our packages elsewhere, replace a pinned release, or write
over one of their files, so uv never sees it.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..config import read_toml

_LOCATIONS = ("index", "index-url", "extra-index-url", "find-links", "cache-dir")
_KEYS = (
    *_LOCATIONS,
    *("no-index", "index-strategy", "torch-backend", "keyring-provider", "offline", "no-cache"),
    *("allow-insecure-host", "native-tls", "system-certs", "http-proxy", "https-proxy", "no-proxy"),
)
_VARIABLES = re.compile(
    r"UV_(\w*INDEX\w*|FIND_LINKS|TORCH_BACKEND|KEYRING_PROVIDER|CREDENTIALS_DIR|\w+_TOKEN|\w+_ENDPOINT_URL|OFFLINE"
    r"|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS|HTTP_\w+|REQUEST_TIMEOUT|CONCURRENT_\w+|CACHE_DIR|NO_CACHE|PREVIEW_\w+)"
)


def variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name[:3] != "UV_" or _VARIABLES.fullmatch(name)}


def as_toml(folder: str) -> str:
    """The content of a uv.toml. As in uv, a nearer file's value wins, and lists are joined."""
    merged: dict[str, Any] = {}
    for path in _files(Path(folder)):
        table = _table(path) or {}
        for prefix, settings in (("", table), ("pip.", table.get("pip"))):
            if not isinstance(settings, dict):
                continue
            for key in (key for key in _KEYS if key in settings):
                value = _anchored(settings[key], path.parent) if key in _LOCATIONS else settings[key]
                earlier = merged.setdefault(prefix + key, value)
                if earlier is not value and isinstance(earlier, list) and isinstance(value, list):
                    earlier += value
    if isinstance(indexes := merged.get("index"), list):  # one file may not use a name, or be the default, twice
        merged["index"] = [one for at, one in enumerate(indexes) if not any(_hides(o, one) for o in indexes[:at])]
    return "".join(f"{key} = {_written(value)}\n" for key, value in merged.items())


def _hides(nearer: Any, index: Any) -> bool:
    tables = isinstance(nearer, dict) and isinstance(index, dict)
    return tables and any(nearer.get(key) and nearer[key] == index.get(key) for key in ("name", "default"))


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").lower() in ("1", "true", "yes", "on")


def _files(folder: Path) -> Iterator[Path]:
    """The project's, the user's and the system's."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield folder / chosen
    if chosen or _is_set("UV_NO_CONFIG"):
        return
    start = next((one for one in (folder, *folder.parents) if _is_workspace_of(one, folder)), folder)
    near = (one / name for one in (start, *start.parents) for name in ("uv.toml", "pyproject.toml"))
    if project := next((path for path in near if _table(path) is not None), None):
        yield project
    yield Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "uv", "uv.toml")
    system = [Path(one, "uv", "uv.toml") for one in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    if not _is_set("UV_NO_SYSTEM_CONFIG"):
        yield next(filter(os.path.isfile, system), Path("/etc/uv/uv.toml"))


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
