"""Write reports so that a reader finds the old file or the new one, never a part."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ..model.errors import UsageError
from ..model.results import Report

# The option, and the module with its `dumps`.
FORMATS = {"json": "document", "junit": "junit", "html": "html", "markdown": "markdown"}


def requested(options: Mapping[str, Any]) -> dict[str, str]:
    """The paths that the command line names, by format."""
    paths = {name: options[name] for name in FORMATS if options[name]}
    places = [os.path.realpath(path) for path in paths.values() if not _is_stream(path)]
    for path in paths.values():
        if places.count(os.path.realpath(path)) > 1:
            raise UsageError(f"Two reports would be written to {path}. Give each a file of its own.")
        check_writable(path)
    return paths


def check_writable(path: str) -> None:
    """Before the runs, so that their results are not lost to a mistyped path."""
    folder = os.path.dirname(os.path.realpath(path))
    if os.path.isdir(path) or path.endswith(os.sep):
        raise UsageError(f"{path} is a folder. Give the report a file name.")
    if path.endswith(".py"):  # the option has taken the target for its value
        raise UsageError(f"A report would overwrite {path}. Put the report's own file name after the option.")
    if _is_stream(path):
        return
    try:
        os.makedirs(folder, exist_ok=True)
        with suppress(FileNotFoundError):
            os.stat(path)  # a name that is too long, or a loop of links
        with open(draft := _draft(path), "w"):
            os.unlink(draft)
    except OSError as error:
        raise UsageError(f"The report {path} cannot be written: {error.strerror}. Choose another place.") from None


def _is_stream(path: str) -> bool:
    """Whether it is added to, not replaced. All the commands of a GitHub Actions step share one summary."""
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if summary and os.path.realpath(summary) == os.path.realpath(path):
        return True
    return path.startswith("/dev/std") or (os.path.exists(path) and not os.path.isfile(path))


def _draft(path: str) -> str:
    return os.path.join(os.path.dirname(os.path.realpath(path)), f".harness-{os.getpid()}.part")


def write_atomically(path: str, content: str) -> None:
    if _is_stream(path):
        return _write(path, "a", content)
    draft = _draft(path)
    try:
        os.makedirs(os.path.dirname(draft), exist_ok=True)  # the target may have cleaned it away
        _write(draft, "w", content)
        os.replace(draft, os.path.realpath(path))
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise


def _write(path: str, mode: str, content: str) -> None:
    with open(path, mode, encoding="utf-8", errors="backslashreplace") as file:
        file.write(content)


def write_reports(report: Report, paths: Mapping[str, str]) -> None:
    for name, path in paths.items():
        write_atomically(path, importlib.import_module(f"{__package__}.{FORMATS[name]}").dumps(report))
