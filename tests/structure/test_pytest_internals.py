"""One file uses the private API of pytest and its plugins, so that a new release of theirs touches only that."""

import ast
import sys

import pytest
from sources import ROOT, called, files, imports, nodes

THE_FILE = "harness/pytest_internals.py"
PRIVATE_PACKAGES = {"_pytest", "xdist", "execnet", "pytest_timeout"}
OF_NAMED_TUPLES = {"_replace", "_asdict", "_make", "_fields"}


def private_attributes(syntax):
    """Those of any object but `self` and the standard modules."""
    for node in syntax:
        if isinstance(node, ast.Attribute):
            owner, name = node.value, node.attr
        elif called(node) in ("getattr", "hasattr", "setattr") and isinstance(node.args[1], ast.Constant):
            owner, name = node.args[0], node.args[1].value
        else:
            continue
        is_private = name.startswith("_") and not name.endswith("__") and name not in OF_NAMED_TUPLES
        if is_private and getattr(owner, "id", "") not in {"self", *sys.stdlib_module_names}:
            yield name


def test_one_file_imports_the_private_packages():
    """The agent is apart: it runs in the build's own pytest, where the rest of the harness cannot be imported."""
    found = {file for file, name in imports("harness") if name.split(".")[0] in PRIVATE_PACKAGES}
    assert {file for file in found if not file.startswith("harness/agent/")} == {THE_FILE}


@pytest.mark.parametrize("place", ["harness/plugin", "harness/watcher"])
def test_no_other_file_reads_a_private_attribute(place):
    assert [(path.name, name) for path in files(place) for name in private_attributes(nodes(path))] == []


def test_private_attributes_are_noticed():
    assert {"_parser", "_env_timeout", "_io"} <= set(private_attributes(nodes(ROOT / THE_FILE)))
