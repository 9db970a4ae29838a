"""What a scenario expects: an exception, or another build."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


class raises:
    """Fail unless the block raises `expected`, with a message in which `match` is found. Keeps it as `.value`."""

    def __init__(
        self, expected: type[BaseException] | tuple[type[BaseException], ...], *, match: str | None = None
    ) -> None:
        self._expected = expected
        self._match = match
        self.value: BaseException | None = None

    def __enter__(self) -> raises:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        import re

        if error is None:
            kinds = self._expected if isinstance(self._expected, tuple) else (self._expected,)
            raise AssertionError(f"the block did not raise {' or '.join(kind.__name__ for kind in kinds)}")
        if not isinstance(error, self._expected):
            return False
        if self._match is not None and not re.search(self._match, str(error)):
            raise AssertionError(f"{self._match!r} is not in the message {str(error)!r}") from error
        self.value = error
        return True


def skip(reason: str) -> NoReturn:
    """End the run as `skipped`: it cannot run in this build."""
    import unittest

    raise unittest.SkipTest(reason)
