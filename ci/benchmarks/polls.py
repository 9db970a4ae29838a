"""Loops that poll: how many of the stuck ones get their cause, and whether a healthy one gets any."""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .measuring import HARNESS, REPOSITORY, Figure, run

_PROGRAMS = REPOSITORY / "tests" / "programs" / "polls"
_DEADLINE = 7  # in seconds; it leaves time for the early diagnosis
_AT_ONCE = 8


@dataclass(frozen=True)
class Case:
    title: str
    cause: str
    names: list[str]  # that the summary must have
    source: str


def cases(name: str) -> list[Case]:
    """`# case: CAUSE, TITLE` begins each. A healthy one finishes after about as many seconds as `SLOW` says."""
    shared = (_PROGRAMS / "shared.txt").read_text()
    parts = re.split(r"(?m)^# case: (\w+), (.*)\n(?:# names: (.*)\n)?", (_PROGRAMS / f"{name}.txt").read_text())[1:]
    found = zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True)
    return [Case(title, cause, (names or "").split(), shared + text) for cause, title, names, text in found]


@dataclass(frozen=True)
class Answer:
    case: Case
    cause: str
    summary: str
    early_cause: str | None  # that it gave as "probably stuck", or with a proof

    @property
    def is_right(self) -> bool:
        return self.cause == self.case.cause and all(name in self.summary for name in self.case.names)

    @property
    def is_wrong(self) -> bool:
        return not {self.cause, self.early_cause} <= {self.case.cause, "unknown", None}


def _written(case: Case, parent: Path) -> Path:
    folder = Path(tempfile.mkdtemp(dir=parent))
    (folder / "case.py").write_text(case.source)
    return folder


def answer(case: Case, parent: Path, python: str = sys.executable, deadline: float = _DEADLINE) -> Answer:
    folder = _written(case, parent)
    command = [*HARNESS, "run", f"--build={python}", f"--timeout={deadline}", "--json=report.json", "case.py"]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=200)
    result = json.loads((folder / "report.json").read_bytes())["results"][0]
    cause = result["cause"] or {"kind": result["outcome"], "summary": result["message"]}
    warned = re.search(r"probably stuck.*\s+Cause \((\w+)\)", done.stderr)
    early = cause["kind"] if result["outcome"] == "hung" else warned and warned[1]
    return Answer(case, cause["kind"], cause["summary"], early)


def _answers(name: str, folder: Path) -> list[Answer]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        runs = []
        for case in cases(name):
            runs.append(pool.submit(answer, case, folder))
            time.sleep(_DEADLINE / _AT_ONCE)  # starting is the part that needs a core
    return [one.result() for one in runs]


def _share(what: str, answers: list[Answer], missed: list[Answer]) -> Figure:
    count = len(answers) - len(missed)
    detail = "; ".join([f"{count} of {len(answers)}", *(f"not {one.case.title}" for one in missed)])
    return Figure(what, 100 * count / len(answers), "%", at_least=90, detail=detail)


def measure(folder: Path) -> Iterator[Figure]:
    for case in cases("healthy"):  # or it would be no look-alike
        run(sys.executable, "case.py", folder=_written(case, folder), env={"SLOW": "0.2"})
    stuck, healthy = _answers("stuck", folder), _answers("healthy", folder)
    yield _share("stuck loops that are named rightly", stuck, [one for one in stuck if not one.is_right])
    lasting = [one for one in stuck if one.case.cause != "never_signalled"]
    late = [one for one in lasting if one.early_cause != one.case.cause]
    yield _share("cycles and dead workers that are named before the deadline", lasting, late)
    for what, answers in (("stuck", stuck), ("healthy", healthy)):
        wrong = [one.case.title for one in answers if one.is_wrong]
        detail = "; ".join([f"of {len(answers)}", *wrong])
        yield Figure(f"{what} loops with a wrong cause", len(wrong), "", at_most=0, detail=detail)
