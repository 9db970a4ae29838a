"""Make users' text harmless, and paths short."""

from __future__ import annotations

import os
import re

from ..diagnosis.phrases import as_installed
from ..model.evidence import Frame

# Controls, the marks that reverse text, and what neither XML nor UTF-8 can hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_WORKFLOW_COMMAND = re.compile(r"^(\s*):(?=:)|#(?=#\[)", re.MULTILINE)


def visible(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def for_terminal(text: str) -> str:
    """A CI runner obeys some of the lines that it sees, so those are broken up as well."""
    return _WORKFLOW_COMMAND.sub(lambda found: f"{found[0]}\\", visible(text))


def one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n")


def short_path(path: str) -> str:
    return as_installed(path) or path.removeprefix(os.getcwd() + os.sep)


def place(frame: Frame | None) -> str:
    return "" if frame is None else f"{short_path(frame.file)}:{frame.line}"
