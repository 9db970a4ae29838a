"""Who makes a write: the test itself, or the library in one of the test's calls."""

from __future__ import annotations

from ....cpython import statements
from ....frames import stacks
from .authors import LIBRARY, OWN, TEST, Authors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType, FrameType

_CONSTRUCTORS = ("__init__", "__new__", "__post_init__")


class Callers:
    """The stack at one write."""

    def __init__(self, frame: FrameType, authors: Authors) -> None:
        self.codes: list[CodeType] = []  # innermost first
        self.in_the_library: list[CodeType] = []  # those of its functions that the innermost own code has called
        self.place = ("", 0, "")  # the innermost of them, as a file, a line and a name
        self.call: tuple[CodeType, int] | None = None  # the instruction in that own code
        self.where_in_the_test = ""  # the end of a sentence
        self.is_importing = False
        for caller in stacks.walk(frame):
            code = caller.f_code
            if stacks.is_ours(code):
                continue
            self.codes.append(code)
            author = authors.of(code.co_filename)
            self.is_importing |= code.co_filename.startswith("<frozen importlib")
            if author == TEST and not self.where_in_the_test:
                self.where_in_the_test = f" at {code.co_filename.rpartition('/')[2]}:{caller.f_lineno}"
            if self.call is None and author in OWN:
                self.call = code, caller.f_lasti
            elif self.call is None and author == LIBRARY:
                if not self.in_the_library:
                    self.place = code.co_filename, caller.f_lineno or code.co_firstlineno, code.co_name
                self.in_the_library.append(code)

    @property
    def is_own(self) -> bool:
        """No library is at work, or it is one that wraps the test, as a decorator does."""
        return not (self.in_the_library and self.where_in_the_test)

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
