"""Whose code a file holds: the standard library's, an installed library's, or the user's."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

ANY_STANDARD_FILE = os.__file__
_STANDARD_LIBRARY = (os.path.dirname(os.__file__) + os.sep, "<frozen ")


def is_library(file: str) -> bool:
    return "/site-packages/" in file or "/dist-packages/" in file


def is_standard(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) and not is_library(file)


def is_installed(file: str) -> bool:
    return is_library(file) or is_standard(file)


def installed_module(frame: FrameType) -> str:
    """The name of the frame's module, or nothing for the user's code, which may call its modules anything."""
    return str(frame.f_globals.get("__name__")) if is_installed(frame.f_code.co_filename) else ""
