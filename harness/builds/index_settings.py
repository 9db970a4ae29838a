"""uv reads its own settings, but not pip's. Most users have only pip's, so those are passed on."""

from __future__ import annotations

import configparser
import os
import sys
from collections.abc import Mapping

from ..model.errors import BuildError
from . import uv_settings


def _pip_settings() -> dict[str, str]:
    """As pip reads them: system files, the user's, the environment's own, then the variables."""
    home = os.path.expanduser("~")
    system = [f"{folder}/pip/pip.conf" for folder in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    user = [f"{home}/.pip/pip.conf", f"{os.environ.get('XDG_CONFIG_HOME') or f'{home}/.config'}/pip/pip.conf"]
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    paths = [*system, "/etc/pip.conf", *([] if os.path.exists(chosen) else user), f"{sys.prefix}/pip.conf", chosen]
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read([] if chosen == os.devnull else paths)
    except (configparser.Error, UnicodeError) as error:
        raise BuildError(f"pip's configuration cannot be read: {error}") from None
    pairs = [pair for section in ("global", "install") if parser.has_section(section) for pair in parser.items(section)]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_") and value]
    return {name.lower().replace("_", "-"): value for name, value in pairs}


def _usable(locations: str) -> list[str]:
    """pip passes over a local index that is missing, where uv would stop."""
    paths = {place: place.removeprefix("file://") for place in map(os.path.expanduser, locations.split())}
    return [place for place, path in paths.items() if "://" in path or "%" in path or os.path.exists(path)]


def for_uv(environment: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The environment and the options to run uv with. URLs go in the former, because they can hold passwords."""
    pip, variables = _pip_settings(), uv_settings.variables(environment)
    extra = _usable(pip.get("extra-index-url", ""))
    links = [place if "://" in place else os.path.abspath(place) for place in _usable(pip.get("find-links", ""))]
    translated = {
        ("UV_DEFAULT_INDEX", "UV_INDEX_URL"): pip.get("index-url"),
        ("UV_EXTRA_INDEX_URL", "UV_INDEX"): " ".join(extra),
        ("UV_INDEX_STRATEGY", "UV_INDEX", "UV_EXTRA_INDEX_URL"): "unsafe-best-match" if extra else "",  # as pip
        ("UV_FIND_LINKS",): ",".join(links),
        ("UV_INSECURE_HOST",): pip.get("trusted-host"),
        ("SSL_CERT_FILE",): pip.get("cert"),
    }
    for names, value in translated.items():
        if value and not any(name in environment for name in names):
            variables[names[0]] = value
    return variables, ["--no-index"] if uv_settings.is_true(pip.get("no-index")) else []
