"""The rules between the rooms, as docs/architecture.md states them."""

import ast
import re
import sys
from functools import cache

import pytest
from sources import ROOT, called, files, imports, nodes

ROOMS = sorted(
    path.stem for path in (ROOT / "harness").iterdir() if path.suffix == ".py" or any(path.glob("__init__.py"))
)
ROOMS = [room for room in ROOMS if not room.startswith("__")]
INSIDE_BUILDS = ["harness/agent", "harness/kit", "reference_engine"]
# All but the last are loaded only where the target is pytest. The last is a file beside its importer.
NOT_STANDARD = {
    ("harness/agent/explorer/driver/pytest_tests.py", "pytest"),
    ("harness/agent/explorer/driver/twice/program.py", "pytest"),
    ("harness/agent/explorer/driver/twice/twins.py", "pytest"),
    ("harness/agent/boot/sitecustomize.py", "_harness_pins"),
}
WITHOUT_IO = {
    "shlex",
    "__future__",
    "bisect",
    "collections",
    "dataclasses",
    "enum",
    "functools",
    "itertools",
    "re",
    "typing",
}


def room_of(name):
    package, room, *_ = [*name.split("."), ""]
    return room if package == "harness" and room in ROOMS else None


@cache
def depths():
    """Each room's row in the manual's table."""
    table = (ROOT / "docs/architecture.md").read_text(encoding="utf-8").partition("| Rooms |")[2].partition("\n\n")[0]
    rows = [line.split("|")[1] for line in table.splitlines()[2:]]
    return {room: depth for depth, row in enumerate(rows) for room in re.findall(r"`(\w+)`", row)}


def test_the_manual_places_every_room():
    assert sorted(depths()) == ROOMS


@pytest.mark.parametrize("room", ROOMS)
def test_imports_point_down(room):
    others = {(file, name) for file, name in imports(f"harness/{room}") if room_of(name) not in (None, room)}
    assert {(file, name) for file, name in others if depths()[room_of(name)] <= depths()[room]} == set()


@pytest.mark.parametrize("place", INSIDE_BUILDS)
def test_what_runs_inside_builds_needs_only_the_standard_library(place):
    allowed = {*sys.stdlib_module_names, "sitecustomize"}
    outside = {(file, name) for file, name in imports(place) if not name.startswith(place.replace("/", ".") + ".")}
    assert {(file, name) for file, name in outside if name.split(".")[0] not in allowed} - NOT_STANDARD == set()


@pytest.mark.parametrize("place", [*INSIDE_BUILDS, "harness/__init__"])
def test_what_runs_inside_builds_has_the_syntax_of_3_7(place):
    refused = []
    for path in files(place):
        try:
            ast.parse(path.read_bytes(), str(path), feature_version=(3, 7))
        except SyntaxError as error:
            refused.append(error)
    assert refused == []


def test_the_scenario_api_imports_only_the_kit():
    assert {room_of(name) for _, name in imports("harness/__init__")} == {"kit"}


def test_the_reference_engine_is_imported_only_to_list_its_switches():
    found = {(file, name) for file, name in imports("harness") if name.startswith("reference_engine")}
    assert found == {("harness/builds/spec.py", "reference_engine.bugs.SWITCHES")}


def test_diagnosis_does_no_io():
    """Nor does what it imports."""
    places = ["diagnosis", "model/evidence", "model/results", "model/processes", "model/libraries", "kit/outcome"]
    own = tuple(f"harness.{place.replace('/', '.')}." for place in places)
    for place in (f"harness/{place}" for place in places):
        outside = {name.split(".")[0] for _, name in imports(place) if not name.startswith(own)}
        assert outside - WITHOUT_IO == set(), place
        assert not {"open", "print", "input"} & {called(node) for path in files(place) for node in nodes(path)}, place
