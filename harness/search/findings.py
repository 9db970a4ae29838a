"""Keep a search's finding in a replay file, and repeat it from there."""

from __future__ import annotations

import os
import shlex
import threading
from dataclasses import replace

from ..kit.outcome import Outcome
from ..model.results import FINDINGS, Exploration, Result
from . import loop_story, replay_file, search, story
from .job import Launch
from .replay_file import Saved


def store(path: str, text: str) -> None:
    """The folder ignores itself, so that a search leaves `git status` as it was."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    for name, content in ((os.path.join(os.path.dirname(path), ".gitignore"), "*\n"), (path, text)):
        with open(draft := f"{name}.{threading.get_native_id()}.part", "w", encoding="utf-8") as file:
            file.write(content)
        os.replace(draft, name)


def keep(
    found: search.Found, target: tuple[str, ...], timeout: float | None, background: tuple[str, ...], *, native: bool
) -> Result:
    result = found.result
    if found.schedule is None or result.exploration is None or result.installed is None:
        return result
    outcome = found.ending or result.outcome
    saved = Saved(target, result.build, result.installed.python, outcome, found.schedule, timeout, background, native)
    text = replay_file.dumps(saved)
    path = replay_file.path_for(result.target, text)
    exploration = replace(result.exploration, replay_text=text)
    try:
        store(path, text)
    except OSError as error:
        note = f"The replay file {path} could not be written: {error.strerror}. --json FILE has its text."
        return replace(result, exploration=replace(exploration, disclosures=(*exploration.disclosures, note)))
    exploration = replace(exploration, replay=os.path.abspath(path))
    return replace(result, exploration=exploration, command=shlex.join(["harness", "replay", path]))


def repeat(saved: Saved, path: str, program: object, launch: Launch) -> Result:
    result, records = search.replay(saved.schedule, program, launch)
    result = replace(result, command=shlex.join(["harness", "replay", path]))
    exploration = Exploration(1, seed=saved.schedule.seed, replay=os.path.abspath(path))
    if result.outcome in (Outcome.ERROR, Outcome.SKIPPED):
        return replace(result, exploration=exploration)
    divergence = saved.schedule.divergence(saved.schedule.as_it_happened(records))
    python = result.installed.python if result.installed else saved.python
    if divergence and python.split(".")[:2] != saved.python.split(".")[:2]:
        divergence += f" It was recorded on Python {saved.python}, which counts steps differently from {python}."
    if result.outcome in FINDINGS:
        same = result.outcome == saved.outcome
        summary = f"The schedule was followed, and gives `{result.outcome}` {'again' if same else 'this time'}."
        summary = divergence or f"{summary} {loop_story.delays(records)}".strip()
        return replace(result, exploration=replace(exploration, summary=summary, story=story.tell(records)))
    if divergence:  # a pass of some other schedule says nothing about this one
        message = f"{divergence}\nThe run then passed. If the code has changed, search again with --explore."
        return replace(result, outcome=Outcome.ERROR, message=message, exploration=exploration)
    summary = f"The schedule was followed to its end, and no longer gives `{saved.outcome}`."
    return replace(result, exploration=replace(exploration, summary=summary))
