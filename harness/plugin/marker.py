"""Read `@pytest.mark.harness_watch`."""

from __future__ import annotations

from typing import NamedTuple

import pytest


class Asked(NamedTuple):
    enabled: bool = True
    background: tuple[str, ...] = ()


def read(item: pytest.Item) -> Asked | None:
    mark = item.get_closest_marker("harness_watch")
    if mark is None:
        return None
    try:
        enabled, background = Asked(*mark.args, **mark.kwargs)
        names = (background,) if isinstance(background, str) else tuple(background)
        if isinstance(enabled, bool) and all(isinstance(name, str) for name in names):
            return Asked(enabled, names)
    except TypeError:
        pass
    raise pytest.UsageError(
        f"{item.nodeid}: harness_watch takes True or False, and background=[THREAD, ...]. "
        "For a deadline, use @pytest.mark.timeout(SECONDS)."
    )
