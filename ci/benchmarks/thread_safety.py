"""`--harness-thread-safety` beside pytest-run-parallel: the races found, the false alarms and the time.

`--cases FOLDER` names other test files than the project's own. Each has the comments `# requires: REQUIREMENT` and
`# expect: race` or `# expect: clean`.
"""

from __future__ import annotations

import json
import re
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from harness.agent.explorer.driver.twice.messages import OUT_OF_TIME

from .measuring import REPOSITORY, Figure, environment_with, run, unpacked_source

_PEER = "pytest-run-parallel==0.10.0"
_OURS = ("--harness-thread-safety", "--harness-json=report.json")
_THEIRS = ("--parallel-threads=4", "--iterations=5")
_PROGRAMS = REPOSITORY / "tests" / "programs" / "twice"
_RACES_OF_OUR_OWN = 8
_LIMIT_FACTOR, _LIMIT_SECONDS = 40, 40.0
# Each release with what else its tests need, and pytest's arguments.
_SUITES = {
    "arrow==1.4.0": ("pytest-mock dateparser pytz simplejson", "tests -o addopts="),
    "bleach==6.4.0": ("", "tests"),
    "cachetools==8.0.5": ("", "tests"),
    "emoji==2.16.0": ("", "tests --ignore=tests/test_nfkc.py"),
    "humanize==4.17.0": ("freezegun", "tests --ignore=tests/test_benchmarks.py"),
    "inflect==7.6.0": ("", "tests"),
    "isodate==0.7.2": ("", "tests"),
    "jinja2==3.1.6": ("trio", "tests"),
    "mistune==3.4.0": ("", "tests"),
    "num2words==0.5.14": ("", "tests --ignore=tests/test_cli.py"),
    "parse==1.22.4": ("", "tests -o addopts="),
    "pyparsing==3.3.4": ("railroad-diagrams jinja2", "tests/test_simple_unit.py"),
    "schema==0.7.8": ("", "."),
    "sqlparse==0.6.1": ("", "tests"),
    "toolz==1.2.0": ("", "toolz/tests"),
    "voluptuous==0.16.0": ("", "voluptuous/tests/tests.py"),
}


def _pytest(python: Path, *words: str, folder: Path) -> tuple[float, set[str]]:
    """Its seconds, and the tests that have failed. The hash seed is fixed, since some ids depend on it."""
    command = (str(python), "-m", "pytest", "-q", "-p", "no:cacheprovider", "--junitxml=junit.xml", *words)
    started = time.perf_counter()
    run(*command, folder=folder, status=None, env={"PYTHONHASHSEED": "0"})
    seconds, cases = time.perf_counter() - started, ElementTree.parse(folder / "junit.xml").iter("testcase")
    bad = [case for case in cases if case.find("failure") is not None or case.find("error") is not None]
    return seconds, {f"{case.get('classname')}.{case.get('name')}" for case in bad}


def _races(folder: Path) -> list[str]:
    return [one["race"]["name"] for one in json.loads((folder / "report.json").read_bytes())["results"] if one["race"]]


def _own_programs(folder: Path) -> Iterator[Figure]:
    """A deadlock would keep the peer waiting for ever, so that test is left out for it."""
    python = environment_with(folder / "environment", _PEER)
    for name in ("racy", "sound"):
        shutil.copy(_PROGRAMS / f"{name}.py", folder)
        shutil.copy(_PROGRAMS / f"{name}_suite.py", folder / f"test_{name}.py")
        seconds, _ = _pytest(python, *_OURS, f"test_{name}.py", folder=folder)
        found = len(_races(folder))
        their_seconds, failed = _pytest(python, *_THEIRS, f"test_{name}.py", "-k", "not transfer", folder=folder)
        detail = f"in {seconds:.1f} s; the peer fails {len(failed)} tests in {their_seconds:.1f} s"
        if name == "racy":
            yield Figure("races found in our own library", found, "", at_least=_RACES_OF_OUR_OWN, detail=detail)
        else:
            yield Figure("false alarms in our own sound suite", found, "", at_most=0, detail=detail)


def _files(folder: Path, cases: Path) -> Iterator[Figure]:
    failures: dict[str, list[tuple[bool, bool]]] = {"race": [], "clean": []}
    for file in sorted(cases.glob("test_*.py")):
        header = dict(re.findall(r"(?m)^# (\w+): (.*)$", file.read_text(encoding="utf-8")))
        (own := folder / file.stem).mkdir()
        python = environment_with(own / "environment", _PEER, *header["requires"].split())
        shutil.copy(file, own)
        ours, theirs = (_pytest(python, *options, file.name, folder=own)[1] for options in (_OURS, _THEIRS))
        failures[header["expect"]].append((bool(ours), bool(theirs)))
    for kind, failed in failures.items():
        ours_failed, detail = sum(one for one, _ in failed), f"the peer: {sum(one for _, one in failed)}"
        goal = {"at_least": len(failed)} if kind == "race" else {"at_most": 0}
        yield Figure(f"{kind} files failed, of {len(failed)}", ours_failed, "", detail=detail, **goal)


def _suite(folder: Path, release: str) -> Figure:
    needs, words = (text.split() for text in _SUITES[release])
    source = unpacked_source(release, folder)
    python = environment_with(folder / "environment", _PEER, release, *needs)
    _pytest(python, *words, folder=source)  # It fills the caches of bytecode.
    plain, failing_anyway = _pytest(python, *words, folder=source)
    seconds, _ = _pytest(python, *words, *_OURS, folder=source)
    accounts = json.loads((source / "report.json").read_bytes())["thread_safety"]
    their_seconds, failed = _pytest(python, *words, *_THEIRS, folder=source)
    reasons = [one["reason"] for one in accounts if one["reason"]]
    detail = (
        f"{seconds:.0f} s against {plain:.1f} s; {len(accounts)} tests, {len(reasons)} set aside, "
        f"{reasons.count(OUT_OF_TIME)} of those for time; races: {', '.join(_races(source))}; "
        f"the peer fails {len(failed - failing_anyway)} in {their_seconds:.0f} s"
    )
    limit = round(max(_LIMIT_FACTOR, _LIMIT_SECONDS / plain))
    return Figure(release, seconds / plain, "x", at_most=limit, detail=detail)


def measure(folder: Path, cases: Path | None) -> Iterator[Figure]:
    if cases is not None:
        yield from _files(folder, cases)
        return
    yield from _own_programs(folder)
    for release in _SUITES:
        (own := folder / release).mkdir()
        yield _suite(own, release)
