"""What a scenario expects: an exception, or another build."""

from __future__ import annotations

from .misuse import MisusedKit

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


class raises:
    """Fail unless the block raises `expected`, with a message in which `match` is found. Keeps it as `.value`."""

    def __init__(
        self, expected: type[BaseException] | tuple[type[BaseException], ...], *, match: str | None = None
    ) -> None:
        self._expected = expected if isinstance(expected, tuple) else (expected,)
        if not all(isinstance(kind, type) and issubclass(kind, BaseException) for kind in self._expected):
            raise MisusedKit(f"raises takes an exception class or a tuple of them, not {expected!r}")
        import re

        try:
            self._match = re.compile(match or "")
        except Exception as error:
            raise MisusedKit(f"match={match!r} is not a regular expression: {error}") from None
        self.value: BaseException | None = None

    def __enter__(self) -> raises:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if error is None:
            raise AssertionError(f"the block did not raise {' or '.join(kind.__name__ for kind in self._expected)}")
        meant_for_the_harness = isinstance(error, MisusedKit) or type(error).__name__ == "SkipTest"
        if not isinstance(error, self._expected) or (meant_for_the_harness and type(error) not in self._expected):
            return False
        if not self._match.search(str(error)):
            raise AssertionError(f"{self._match.pattern!r} is not in the message {str(error)!r}") from error
        self.value = error
        return True


def skip(reason: str) -> NoReturn:
    """End the run as `skipped`: it cannot run in this build."""
    import unittest

    raise unittest.SkipTest(reason)
