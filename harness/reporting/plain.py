"""Make users' text harmless, and paths short."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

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


def amount(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def shortened(names: Iterable[str], most: int) -> dict[str, str]:
    """Each name in at most this many characters, and unlike the others. A long one loses its middle."""
    whole = dict.fromkeys(names)
    short = {name: name for name in whole if len(name) <= most}
    alike: dict[str, list[str]] = {}
    for name in whole.keys() - short.keys():
        alike.setdefault(_without_middle(name, most), []).append(name)
    for cut, group in sorted(alike.items()):
        shared = len(os.path.commonprefix(group)) if len(group) > 1 else 0  # noqa: RUF071  (these are no paths)
        for name in sorted(group):
            choice = _around(name, shared, most) if shared else cut
            if choice in short.values():
                choice = f"{choice[: most - 8]}… ({len(short)})"
            short[name] = choice
    return short


def _without_middle(name: str, most: int) -> str:
    return f"{name[: most // 2]}…{name[most // 2 + 1 - most :]}"


def _around(name: str, position: int, most: int) -> str:
    """Its start, and the part at this position."""
    rest = f"{name[: most // 4]}…{name[max(position - most // 4, most // 4) :]}"
    return rest if len(rest) <= most else f"{rest[: most - 1]}…"


def short_path(path: str) -> str:
    return as_installed(path) or path.removeprefix(os.getcwd() + os.sep)


def place(frame: Frame | None) -> str:
    if frame is None:
        return ""
    return (
        frame.file.rpartition("/")[2] if frame.library and not frame.line else f"{short_path(frame.file)}:{frame.line}"
    )
