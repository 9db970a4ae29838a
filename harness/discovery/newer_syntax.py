"""Parse a scenario file whose build may know more syntax than the harness's own Python does.

Only the declarations are needed here. So a statement that does not parse is left out, and the build judges it.
"""

from __future__ import annotations

import ast
import io
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import decode_source
from typing import NamedTuple

_CLAUSES = ("else", "elif", "except", "finally")
_LAYOUT = (tokenize.NL, tokenize.COMMENT, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)


class _Line(NamedTuple):
    """A logical line at the top level. Rows count from 0."""

    first_row: int
    end_row: int
    word: str


def parse(source: bytes, name: str) -> ast.Module:
    try:
        return ast.parse(source, name)
    except SyntaxError as error:
        with suppress(SyntaxError, tokenize.TokenError):
            tree = ast.parse("".join(_readable(decode_source(source))), name)
            if any(getattr(node, "decorator_list", ()) for node in tree.body):
                return tree
        raise error from None


def _readable(text: str) -> Iterator[str]:
    """Each top-level statement, with its line numbers kept."""
    rows = io.StringIO(text).readlines()
    statements = list(_statements(text))
    ends = [lines[0].first_row for lines in statements[1:]] + [len(rows)]
    yield from rows[: statements[0][0].first_row] if statements else ()
    for lines, end in zip(statements, ends, strict=False):
        whole = "".join(rows[lines[0].first_row : end])
        if _parses(whole):
            yield whole
        elif lines[0].word == "@" and lines[-1].word in ("def", "async"):  # it may be a scenario, and must not vanish
            yield "".join(rows[lines[0].first_row : lines[-1].end_row])
            yield " pass" + "\n" * (end - lines[-1].end_row)
        else:
            yield "\n" * (end - lines[0].first_row)


def _parses(text: str) -> bool:
    try:
        ast.parse(text)
    except SyntaxError:
        return False
    return True


def _statements(text: str) -> Iterator[list[_Line]]:
    """A statement begins with its decorators, and ends with its last clause."""
    lines: list[_Line] = []
    for line in _top_level_lines(text):
        if lines and lines[-1].word != "@" and line.word not in _CLAUSES:
            yield lines
            lines = []
        lines.append(line)
    if lines:
        yield lines


def _top_level_lines(text: str) -> Iterator[_Line]:
    first = None
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.NEWLINE:
            if first and first.start[1] == 0:
                yield _Line(first.start[0] - 1, token.end[0], first.string)
            first = None
        elif first is None and token.type not in _LAYOUT:
            first = token
