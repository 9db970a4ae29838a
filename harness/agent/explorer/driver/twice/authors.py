"""Whose code a file holds: the tests', that of a tool for testing, Python's own, or the library's."""

from __future__ import annotations

import os

from ....cpython import origins
from ...points.scope import KIT
from .messages import TRUSTED_MODULES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterable

TEST, TOOL, STANDARD, TRUSTED, LIBRARY = "test", "tool", "standard", "trusted", "library"
OWN = (TEST, TOOL)  # What such code does is the test's own doing.

_AGENT = os.path.join(os.path.dirname(os.path.dirname(KIT)), "agent", "")
_TOOLS = ("_pytest", "pluggy", "unittest", "mock", "freezegun", "time_machine", "hypothesis")
_HELPERS = ("fake", "fixture", "helper", "mock", "stub")  # how the name of one beside the tests begins
_FOLDERS_OF_TESTS = frozenset(["test", "tests", "testing", "_testing", "testsuite"])


def _within_its_installation(file: str) -> str:
    for marker in ("/site-packages/", "/dist-packages/", os.path.dirname(os.__file__) + "/"):
        if marker in file:
            return file.rpartition(marker)[2]
    return file


def _is_named_like_a_test(path: str) -> bool:
    *folders, name = path.split("/")
    if name == "conftest.py" or name.startswith("test_") or name.endswith("_test.py"):
        return True
    return not _FOLDERS_OF_TESTS.isdisjoint(folders)


class Authors:
    """To take the library's code for the tests' only costs findings."""

    def __init__(self, test_files: Iterable[str], root: str) -> None:
        self._known = dict.fromkeys(test_files, TEST)
        self._folders = {os.path.dirname(file) for file in self._known}
        self._roots = sorted([root, os.getcwd()], key=len)

    def of(self, file: str) -> str:
        author = self._known.get(file)
        if author is None:
            author = self._known[file] = self._find(file)
        return author

    def _find(self, file: str) -> str:
        if file.startswith(KIT):
            return TOOL
        if not file or file.startswith(("<", _AGENT)):  # Such code counts for whoever calls it.
            return STANDARD
        folder, name = os.path.split(file)
        if folder in self._folders and name.startswith(_HELPERS):
            return TEST
        if not origins.is_installed(file):
            return TEST if _is_named_like_a_test(self._within_the_project(file)) else LIBRARY
        path = _within_its_installation(file)
        package = path.partition("/")[0]
        if package in _TOOLS or package.startswith("pytest"):
            return TOOL
        if origins.is_standard(file):
            return TRUSTED if package.partition(".")[0] in TRUSTED_MODULES else STANDARD
        return TEST if _is_named_like_a_test(path) else LIBRARY

    def _within_the_project(self, file: str) -> str:
        for root in self._roots:
            if file.startswith(os.path.join(root, "")):
                return os.path.relpath(file, root)
        return os.path.basename(file)
