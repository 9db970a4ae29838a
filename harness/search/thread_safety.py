"""Have a test run twice at once, and confirm the races that this shows. The other half is `explorer/driver/twice`."""

from __future__ import annotations

import ast
import os
import time
from dataclasses import replace
from pathlib import Path

from ..agent.explorer.core.operations import NATIVE
from ..agent.explorer.core.schedule import PAUSED
from ..agent.explorer.driver.messages import CHECK
from ..agent.explorer.driver.twice.messages import SET_ASIDE, TRUSTED_MODULES, Checked, Suspect
from ..inspection.gathering import frames
from ..kit.outcome import Outcome
from ..model.evidence import Frame
from ..model.libraries import telling_frames
from ..model.results import FINDINGS, Exploration, Race, Result, Step
from . import search, story, wording
from .job import Job, Launch
from .replay_file import Schedule
from .search import Found


def blank_schedule(seed: int, hash_seed: int) -> Schedule:
    return Schedule((), seed, hash_seed, skipped=TRUSTED_MODULES)


def check(blank: Schedule, program: object, launch: Launch, *, for_the_survey: float, for_the_search: float) -> Checked:
    """The two limits are in seconds."""
    request = blank.request(CHECK, program)
    job = Job(request._replace(trial_seconds=for_the_survey, deadline=time.monotonic() + for_the_search))
    search.on_a_core(launch, job)
    return job.checked or Checked(SET_ASIDE, "it crashed or took too long under observation")


def release(blank: Schedule, program: object, launch: Launch) -> None:
    """Have the fixtures torn down that the server has kept for the next test."""
    launch(Job(blank.request(CHECK, program)))


def name_of(suspect: Suspect) -> str:
    """As in `package.module:Class.method`. It is the same on every version of Python, and when lines move."""
    file, line, function = suspect.at
    path = Path(file)
    if function == NATIVE:
        return f"{path.name.partition('.')[0]}:{_place_of(suspect).function}"
    parts = [] if path.stem == "__init__" else [path.stem]
    for folder in path.parents:
        if not (folder / "__init__.py").exists():
            break
        parts.insert(0, folder.name)
    return f"{'.'.join(parts)}:{'.'.join(_definitions_around(path, line)) or function}"


def _place_of(suspect: Suspect) -> Frame:
    stack = frames.stack([suspect.at])
    return (telling_frames(stack) or stack)[0]


def _definitions_around(path: Path, line: int) -> list[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return []
    definitions = [
        node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    ]
    return [node.name for node in definitions if node.lineno <= line <= (node.end_lineno or 0)]


def confirm(suspect: Suspect, blank: Schedule, program: object, launch: Launch) -> Found | None:
    """A fresh process must go wrong in the same way, and pass without the pauses."""
    schedule = replace(blank, turns=tuple(suspect.turns), loops=suspect.loops)
    result, records = search.replay(schedule, program, launch)
    if result.outcome not in FINDINGS or not _is_the_same(result, suspect.verdict):
        return None
    has_pauses = any(turn.ending == PAUSED for turn in schedule.turns)
    if has_pauses and search.replay(replace(schedule, turns=()), program, launch)[0].outcome is not Outcome.PASSED:
        return None
    at = _place_of(suspect)
    steps = _with_the_function(story.tell(records), at)
    race = Race(name_of(suspect), at, suspect.thing, *_lines_of_both(steps))
    summary = wording.found(suspect.schedules, *story.switches(records))
    exploration = Exploration(suspect.schedules, seed=blank.seed, summary=summary, strategy="aimed", story=steps)
    return Found(replace(result, exploration=exploration, race=race), schedule.as_it_happened(records))


def _is_the_same(result: Result, verdict: str) -> bool:
    kind, is_an_exception, _ = verdict.partition(" at [")
    return not is_an_exception or any(failure.kind == kind for failure in result.failures)


def _with_the_function(steps: tuple[Step, ...], at: Frame) -> tuple[Step, ...]:
    """The pause may lie in something that the racy function has called."""
    if not steps or any(step.at and (step.at.file, step.at.function) == (at.file, at.function) for step in steps):
        return steps
    index = next((index for index, step in enumerate(steps) if step.preempted), 0)
    index = min(index, *(number for number, step in enumerate(steps) if step.thread == steps[index].thread))
    return (*steps[:index], Step(steps[index].thread, "comes to", at), *steps[index:])


def _lines_of_both(steps: tuple[Step, ...]) -> tuple[Frame | None, Frame | None]:
    """Where one run is held up, and the first thing that the other then does which matters."""
    placed = [step for step in steps if step.at is not None and step.thread != "MainThread"]
    first = next((step for step in placed if step.preempted), placed[0] if placed else None)
    if first is None:
        return None, None
    second = next((step for step in placed[placed.index(first) :] if step.thread != first.thread), None)
    return first.at, second.at if second else None


def in_words(race: Race) -> str:
    """The head of a finding. The count is only given once it is known."""
    shared = f" on {race.shared}" if race.shared else ""
    lines = [f"Race in {race.name}{shared}."]
    if race.first and race.second:
        lines.append(f"One thread is at {_where(race.first)} when the other comes to {_where(race.second)}.")
    if race.tests:
        lines.append(f"It breaks at least {len(race.tests):,} {'test' if len(race.tests) == 1 else 'tests'}.")
    return "\n".join(lines)


def _where(frame: Frame) -> str:
    return f"{os.path.basename(frame.file)}:{frame.line}"
