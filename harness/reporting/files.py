"""Write reports so that a reader finds the old file or the new one, never a part."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from contextlib import suppress

from ..errors import UsageError
from ..results import Report

FORMATS = {"json": "document", "junit": "junit"}  # the option, and the module with its `dumps`


def check_writable(path: str) -> None:
    """Before the runs, so that their results are not lost to a mistyped path."""
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path) or path.endswith(os.sep):
        raise UsageError(f"{path} is a folder. Give the report a file name.")
    if _is_stream(path):
        return
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise UsageError(f"The report {path} cannot be written: {error.strerror}. Choose another place.") from None
    if not os.access(folder, os.W_OK):
        raise UsageError(f"The report {path} cannot be written: {folder} is read-only. Choose another place.")


def _is_stream(path: str) -> bool:
    return path.startswith("/dev/std") or (os.path.exists(path) and not os.path.isfile(path))


def write_atomically(path: str, content: str) -> None:
    final = os.path.realpath(path)
    draft = path if _is_stream(path) else os.path.join(os.path.dirname(final), f".harness-{os.getpid()}.part")
    try:
        with open(draft, "a" if draft == path else "w", encoding="utf-8", errors="backslashreplace") as file:
            file.write(content)
        if draft != path:
            os.replace(draft, final)
    except BaseException:
        with suppress(OSError):
            if draft != path:
                os.unlink(draft)
        raise


def write_reports(report: Report, paths: Mapping[str, str]) -> None:
    for name, path in paths.items():
        write_atomically(path, importlib.import_module(f"{__package__}.{FORMATS[name]}").dumps(report))
