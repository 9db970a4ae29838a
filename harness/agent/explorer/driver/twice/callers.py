"""Who makes a write: the test itself, or the library in one of the test's calls."""

from __future__ import annotations

from ....cpython import statements
from .authors import LIBRARY, OWN, TEST, TRUSTED, Authors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType
    from typing import Any

    Stack = list[Any]  # each code followed by its instruction, innermost first; a pair for each would cost too much
    Entry = tuple[CodeType, int]

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


def stack_of(frame: FrameType | None) -> Stack:
    """This is all that a write costs until somebody asks about it."""
    stack: Stack = []
    while frame is not None:
        stack += frame.f_code, frame.f_lasti
        frame = frame.f_back
    return stack


class Callers:
    def __init__(self, stack: Stack, authors: Authors) -> None:
        self.codes: list[CodeType] = stack[::2]
        self.call: Entry | None = None  # in the innermost code that is the test's own
        self._in_the_library: list[Entry] = []  # what that call has led to
        self._in_the_test: Entry | None = None  # in the innermost code that is no tool's either
        self._is_trusted = False
        for entry in zip(self.codes, stack[1::2]):
            author = authors.of(entry[0].co_filename)
            if author == TRUSTED and not (self.call or self._in_the_library):
                self._is_trusted = True
            elif author == LIBRARY and self.call is None:
                self._in_the_library.append(entry)
            elif author in OWN:
                self.call = self.call or entry
            if author == TEST:
                self._in_the_test = entry
                break

    @property
    def in_the_library(self) -> list[CodeType]:
        return [code for code, _ in self._in_the_library]

    @property
    def place(self) -> tuple[str, int, str]:
        """The innermost in the library, as a file, a line and a function."""
        code, offset = self._in_the_library[0]
        return code.co_filename, statements.line_at(code, offset), code.co_name

    @property
    def where_in_the_test(self) -> str:
        """The end of a sentence."""
        if self._in_the_test is None:
            return ""
        return f" at {self._in_the_test[0].co_filename.rpartition('/')[2]}:{statements.line_at(*self._in_the_test)}"

    @property
    def is_own(self) -> bool:
        """No library is at work, or it is one that wraps the test, as a decorator does."""
        return not (self._in_the_library and self._in_the_test)

    @property
    def is_pythons_business(self) -> bool:
        """It is that of a trusted module, or of an import, which has a lock of its own."""
        return self._is_trusted or any(code.co_filename.startswith("<frozen importlib") for code in self.codes)

    @property
    def is_in_a_constructor(self) -> bool:
        return any(code.co_name in _CONSTRUCTORS for code in self.in_the_library)

    @property
    def is_a_setting(self) -> bool:
        """Whether the test makes its call only to change something: an assignment, a `with`, or a bare command."""
        if self.call is None or statements.assigns_or_enters(*self.call):
            return True
        called = [code for code in self.in_the_library if not statements.is_a_wrapper(code)]
        return statements.drops_the_result(*self.call) and not (called and statements.has_a_result(called[-1]))
