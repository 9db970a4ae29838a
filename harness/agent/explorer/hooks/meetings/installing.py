"""Install all the hooks of this folder."""

from __future__ import annotations

from . import children, files, managers, shared_memory, sockets, sqlite, streams


def install() -> None:
    for module in (files, streams, sockets, children, shared_memory, managers, sqlite):
        module.install()
