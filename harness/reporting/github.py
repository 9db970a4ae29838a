"""Annotate the guilty lines, in the log of a GitHub Actions job."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from ..kit.outcome import Outcome
from ..model.evidence import Frame
from ..model.results import FINDINGS, Comparison, Report, Result, Verdict
from .plain import one_line, visible

_MOST = 10  # GitHub shows no more errors than this for one step
_LONGEST = 1500
_BAD = (*FINDINGS, Outcome.ERROR)


def annotate(report: Report, write_line: Callable[[str], object] = print, folder: str = os.curdir) -> None:
    """Mark whatever makes the job fail, if this is GitHub Actions. The targets' names start at `folder`."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or next(_checkouts(Path(folder).resolve()), folder)).resolve()
    commands: dict[object, str] = {}
    for title, message, result in _problems(report):
        place = _guilty_line(result, workspace, folder) if result else {}
        commands.setdefault((title, *place.values()), _command({**place, "title": one_line(title)[:200]}, message))
        if len(commands) == _MOST:
            break
    for command in commands.values():
        write_line(command)


def _problems(report: Report) -> Iterator[tuple[str, str, Result | None]]:
    """A finding on a buggy build is what a comparison, a matrix or a bisection hopes for, so it is none of these."""
    if report.bisection:
        if not report.bisection.first:
            yield "The bisection has no single answer", report.bisection.summary, None
        return
    compared: set[int] = set()
    for comparison in report.comparisons:
        positions = (*comparison.fixed_results, *comparison.buggy_results)
        compared.update(positions)
        if comparison.verdict is not Verdict.FIXED:
            yield _failed_comparison(comparison, [report.results[index] for index in positions])
    for index, result in enumerate(report.results):
        expected = report.matrix and result.build != report.matrix.builds[0] and result.outcome in FINDINGS
        if result.outcome in _BAD and index not in compared and not expected:
            yield f"{result.outcome}: {result.target} [{result.build}]", _details(result), result
    for problem in report.matrix.problems if report.matrix else ():
        yield problem, problem, None


def _failed_comparison(comparison: Comparison, runs: list[Result]) -> tuple[str, str, Result]:
    bad = next((run for run in runs if run.outcome in _BAD), None)
    message = f"{comparison.explanation}\n{_details(bad) if bad else ''}"
    return f"{comparison.verdict.value}: {comparison.target}", message, bad or runs[0]


def _details(result: Result) -> str:
    said = f"{result.cause.kind.value}: {result.cause.summary}" if result.cause else result.message
    return f"{said[:_LONGEST]}\nRun again: {result.command}" if result.command else said[:_LONGEST]


def _suspects(result: Result) -> Iterator[Frame]:
    """The likeliest first."""
    if result.cause and result.cause.at:
        yield result.cause.at
    involved = result.cause.threads if result.cause else ()
    threads = [thread for process in result.evidence.processes for thread in process.threads]
    yield from (frame for thread in threads if thread.tid in involved for frame in thread.frames)
    yield from (frame for one in result.failures if one.outcome != Outcome.SKIPPED for frame in one.frames)
    yield from (frame for thread in threads[:1] for frame in thread.frames)


def _guilty_line(result: Result, workspace: Path, folder: str) -> dict[str, str]:
    """GitHub can mark only the repository's own files. With no line in them, the target's file will do."""
    for frame in _suspects(result):
        if frame.origin in ("user", "library") and frame.line > 0 and (file := _in_repository(frame.file, workspace)):
            return {"file": file, "line": str(frame.line)}
    file = _in_repository(os.path.join(folder, result.target.partition("::")[0]), workspace)
    return {"file": file} if file else {}


def _checkouts(path: Path) -> Iterator[Path]:
    """The git work trees that hold it, innermost first."""
    return (folder for folder in (path, *path.parents) if os.path.exists(folder / ".git"))


def _in_repository(path: str, workspace: Path) -> str:
    """From the top of the repository, which a job may have checked out into a folder of its workspace."""
    if not os.path.isfile(path) or not (file := Path(path).resolve()).is_relative_to(workspace):
        return ""
    tops = [top for top in _checkouts(file) if top.is_relative_to(workspace)]
    inside = file.relative_to(tops[-1] if tops else workspace)
    return "" if {"site-packages", "dist-packages"}.intersection(inside.parts) else inside.as_posix()


def _command(properties: dict[str, str], message: str) -> str:
    listed = ",".join(
        f"{name}={_escaped(value).replace(':', '%3A').replace(',', '%2C')}" for name, value in properties.items()
    )
    return f"::error {listed}::{_escaped(message.strip()[: 2 * _LONGEST])}"


def _escaped(text: str) -> str:
    return visible(text).replace("%", "%25").replace("\n", "%0A").replace("##[", "#\\#[")
