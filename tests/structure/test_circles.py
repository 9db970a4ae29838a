"""No import circle, between files or between folders. Lazy imports and those for type checking count."""

import graphlib
from collections import defaultdict

import pytest
from sources import ROOT, imports


def module_of(name):
    """The file or folder that a dotted name comes from, as a tuple of names."""
    parts = name.split(".")
    while parts and not (ROOT.joinpath(*parts).with_suffix(".py").exists() or ROOT.joinpath(*parts).is_dir()):
        parts.pop()
    return (*parts, "__init__") if ROOT.joinpath(*parts).is_dir() else tuple(parts)


@pytest.mark.parametrize("package", ["harness", "reference_engine"])
def test_there_is_no_import_circle(package):
    """An import is an edge between the two entries, of one folder, that its ends are in."""
    edges = defaultdict(set)
    for file, name in imports(package):
        source, target = tuple(file.removesuffix(".py").split("/")), module_of(name)
        if target[0] == package and source != target:
            depth = next(index for index, (a, b) in enumerate(zip(source, target, strict=False), 1) if a != b)
            edges["/".join(source[:depth])].add("/".join(target[:depth]))
    try:
        graphlib.TopologicalSorter(edges).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))
