"""Keep an operation's result as it is now, and compare it with that of another run."""

from __future__ import annotations

from collections import deque

from .misuse import MisusedKit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_VIEWS: tuple[type, ...] = (type({}.keys()), type({}.values()), type({}.items()))
# These look like a mistake in the operation itself, unless some serial order runs without them.
_MISTAKES = (NameError, UnboundLocalError, AttributeError, TypeError, ImportError, ModuleNotFoundError)
_DEEPEST, _LONGEST = 30, 60


class Raised:
    def __init__(self, error: BaseException) -> None:
        self.kind = type(error)
        self.mistake = str(error) if self.kind in _MISTAKES else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Raised) and other.kind is self.kind

    def __repr__(self) -> str:
        return f"raises {self.kind.__name__}"


class _Word(str):
    """It stands for a value that is another in each run, or equals nothing."""

    __repr__ = str.__str__


_ITSELF, _NAN = _Word("<the object itself>"), _Word("nan")


def take(value: Any, subject: object, depth: int = 0) -> Any:
    """What is compared by identity stays itself, since a copy would equal nothing."""
    kind = type(value)
    by_identity = kind.__eq__ is object.__eq__  # type: ignore[comparison-overlap]
    if by_identity and kind not in _VIEWS:
        return _ITSELF if value is subject and value is not None else value
    if kind in (int, str, bytes, bool, float, Raised) or depth > _DEEPEST:
        return value if value == value else _NAN
    if kind is dict:
        return {key: take(item, subject, depth + 1) for key, item in value.items()}
    if kind in (list, tuple, deque, *_VIEWS):
        return (list if kind in _VIEWS else kind)([take(item, subject, depth + 1) for item in value])
    return set(value) if kind is set else _equal_copy(value)


def _equal_copy(value: Any) -> Any:
    """The value itself, if no copy equals it."""
    import copy

    for copier in (copy.deepcopy, copy.copy):
        try:
            duplicate = copier(value)
            if same(duplicate, value):
                return duplicate
        except Exception:  # it holds a lock, say
            pass
    return value


def same(first: Any, second: Any) -> bool:
    try:
        return first is second or bool(first == second)
    except Exception as error:
        raise MisusedKit(
            f"linearizable cannot compare the results {shown(first)} and {shown(second)}: {error} "
            "Return plain values, such as lists."
        ) from None


def shown(value: object) -> str:
    text = " ".join(repr(value).splitlines())
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]}…{text[-_LONGEST // 2 :]}"
