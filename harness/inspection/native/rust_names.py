"""Read the path of a function from a symbol in Rust's scheme "v0". Types and generic arguments are only skipped.

The grammar is in the chapter "Symbol Mangling" of the rustc book.
"""

from __future__ import annotations

import re
import string

_DIGITS = string.digits + string.ascii_lowercase + string.ascii_uppercase
_LENGTH = re.compile(r"u?(0|[1-9]\d*)_?")
_CONSTANT = re.compile(r"p|B\w*?_|[a-z]n?[0-9a-f]*_")


def path_of(symbol: str) -> str:
    """The symbol itself, if it is not understood."""
    try:
        return _Reader(symbol.removeprefix("_R")).path()
    except (ValueError, IndexError, RecursionError):
        return symbol


class _Reader:
    def __init__(self, text: str, position: int = 0) -> None:
        self._text, self._position = text, position

    def path(self) -> str:
        match self._next():
            case "C":
                return self._identifier()
            case "N":
                is_closure, parent, name = self._next() == "C", self.path(), self._identifier()
                return "::".join(filter(None, [parent, "{closure}" if is_closure else name]))
            case "M" | "X" as tag:  # an `impl` block, of a type alone or of a trait for it
                self._skip_numbered("s")
                module, owner = self.path(), self._type()
                trait = self.path() if tag == "X" else module
                return owner or trait
            case "Y":
                owner, trait = self._type(), self.path()
                return owner or trait
            case "I":
                name = self.path()
                self._skip_list()
                return name
            case "B":
                return self._earlier().path()
        raise ValueError

    def _type(self) -> str:
        """Its path, or nothing for a built-in type."""
        tag = self._next()
        if tag in "CNMXYI":
            self._position -= 1
            return self.path()
        if tag == "B":
            return self._earlier()._type()
        if tag in "RQPOSA":
            self._skip_numbered("L")
            inner = self._type()
            if tag == "A":
                self._skip(_CONSTANT)
            return inner
        if tag == "T":
            self._skip_list()
        elif tag == "F":
            self._skip_signature()
        elif tag == "D":
            self._skip_traits()
        return ""

    def _skip_list(self) -> None:
        while not self._takes("E"):
            if self._takes("L"):
                self._number()
            elif self._takes("K"):
                self._skip(_CONSTANT)
            else:
                self._type()

    def _skip_signature(self) -> None:
        self._skip_numbered("G")
        self._takes("U")
        if self._takes("K") and not self._takes("C"):
            self._identifier()
        self._skip_list()
        self._type()

    def _skip_traits(self) -> None:
        self._skip_numbered("G")
        while not self._takes("E"):
            self.path()
            while self._takes("p"):
                self._identifier()
                self._type()
        self._skip_numbered("L")

    def _identifier(self) -> str:
        self._skip_numbered("s")
        length = int(self._skip(_LENGTH)[1])
        self._position += length
        return self._text[self._position - length : self._position]

    def _earlier(self) -> _Reader:
        return _Reader(self._text, self._number())

    def _number(self) -> int:
        if self._takes("_"):
            return 0
        value = 0
        while not self._takes("_"):
            value = value * len(_DIGITS) + _DIGITS.index(self._next())
        return value + 1

    def _skip_numbered(self, tag: str) -> None:
        if self._takes(tag):
            self._number()

    def _skip(self, pattern: re.Pattern[str]) -> re.Match[str]:
        found = pattern.match(self._text, self._position)
        if found is None:
            raise ValueError
        self._position = found.end()
        return found

    def _takes(self, tag: str) -> bool:
        is_next = self._text.startswith(tag, self._position)
        if is_next:
            self._position += 1
        return is_next

    def _next(self) -> str:
        self._position += 1
        return self._text[self._position - 1]
