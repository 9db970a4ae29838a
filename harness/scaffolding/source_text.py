"""Read, cut and indent Python source as text, which keeps its comments and its layout."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from importlib.util import decode_source

from ..model.errors import UsageError

INDENT = "    "
_FIRST_LINES = re.compile(r"#!|[ \t\f]*#.*?coding[:=][ \t]*[-\w.]+")


def parse(source: str | bytes, name: str = "<scenario>") -> ast.Module:
    """It also raises the errors that only compiling finds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the reporter's style
        compile(source, name, "exec", dont_inherit=True)
        return ast.parse(source, name)


def read(path: str) -> str:
    """Without the lines that name an interpreter or an encoding, which would be untrue of the new file."""
    try:
        with open(path, "rb") as file:
            data = file.read()
        parse(data, path)
        lines = decode_source(data).split("\n")
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. --from takes a Python script.") from None
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UsageError(
            f"{path} does not compile: {error}. If it is for another version of Python, use it as a plain script: "
            f"harness run --build BUILD {path}"
        ) from None
    numbers = {token.start[0] for token in _tokens("\n".join(lines)) if token.type == tokenize.COMMENT} & {1, 2}
    return "\n".join(line for n, line in enumerate(lines, 1) if not (n in numbers and _FIRST_LINES.match(line))) + "\n"


def _tokens(source: str) -> list[tokenize.TokenInfo]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return list(tokenize.generate_tokens(io.StringIO(source).readline))


def cut(source: str, statements: list[ast.stmt]) -> tuple[str, str]:
    """The text up to the end of these leading statements, and the rest."""
    if not statements:
        return "", source
    lines, number, column = source.split("\n"), statements[-1].end_lineno or 1, statements[-1].end_col_offset
    last = lines[number - 1].encode()  # columns count bytes
    if (following := last[column:].decode().lstrip()).startswith(";"):
        lines[number - 1 : number] = last[:column].decode(), following[1:].lstrip()
    return "\n".join(lines[:number]), "\n".join(lines[number:])


def indented(source: str) -> str:
    """One level deeper. Lines inside a string stay as they are, since their spaces are part of its value."""
    inside: set[int] = set()
    opened: list[int] = []  # from 3.12, an f-string is several tokens
    for token in _tokens(source):
        kind, first = tokenize.tok_name[token.type], token.start[0]
        if kind.endswith("STRING_START"):
            opened.append(first)
        elif kind == "STRING" or kind.endswith("STRING_END"):
            inside.update(range((first if kind == "STRING" else opened.pop()) + 1, token.end[0] + 1))
    lines = enumerate(source.split("\n"), 1)
    return "\n".join(line if n in inside or not line.strip() else INDENT + line.lstrip("\f") for n, line in lines)
