"""Find where a history changes from its older state to its newer one."""

from __future__ import annotations

from collections.abc import Callable, Sequence


def search(parents: Sequence[Sequence[int]], is_changed: Callable[[int], bool | None]) -> list[int]:
    """The first changed point: one, or several if points that cannot be tried (`None`) hide which.

    The points are numbered with parents first, and the last is known to be changed. Merges are followed.
    """
    ancestry: list[int] = []  # each point with its ancestors, as bits
    for point, own in enumerate(parents):
        bits = 1 << point
        for parent in own:
            bits |= ancestry[parent]
        ancestry.append(bits)
    suspects, tried = ancestry[-1], {len(parents) - 1}
    while True:
        points = [point for point in range(len(parents)) if suspects >> point & 1]
        untried = [point for point in points if point not in tried]
        if not untried:
            return points
        half = len(points) / 2
        point = min(untried, key=lambda one: abs((ancestry[one] & suspects).bit_count() - half))
        tried.add(point)
        changed = is_changed(point)
        if changed is not None:
            suspects &= ancestry[point] if changed else ~ancestry[point]
