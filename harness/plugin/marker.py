"""Read `@pytest.mark.harness_watch` and `@pytest.mark.explore`."""

from __future__ import annotations

from typing import NamedTuple

import pytest

from ..model.errors import UsageError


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


def schedules(item: pytest.Item) -> int | None:
    """0 for `explore(False)`, and None with no marker."""
    mark = item.get_closest_marker("explore")
    if mark is None:
        return None
    count = mark.args[0] if len(mark.args) == 1 and not mark.kwargs else None
    if count is False or (type(count) is int and count > 0):
        return int(count)
    given = ", ".join([*map(repr, mark.args), *(f"{name}={value!r}" for name, value in mark.kwargs.items())])
    raise UsageError(
        f"@pytest.mark.explore({given}) is wrong. Give the number of schedules, as in explore(500), "
        "or False to run the test as usual."
    )
