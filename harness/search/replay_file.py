"""A schedule, and the file that keeps one. The format is described in docs/exploring.md."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..agent.explorer.core.rules import NEWEST_FORMAT
from ..agent.explorer.driver import log
from ..model.errors import UsageError
from . import story

FOLDER = os.path.join(".harness", "replays")
_ENDINGS = (log.PAUSED, log.WAITS, log.AWAY, log.LOOPED, log.ENDED, log.OPEN)


@dataclass(frozen=True)
class Mark:
    """Where a turn ended."""

    name: str = ""  # of the thread
    at: str = ""
    source: str = ""


@dataclass(frozen=True)
class Schedule:
    turns: tuple[tuple[str, int, str], ...]
    seed: int
    hash_seed: int
    only: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    loops: tuple[int, bool] = (1, False)  # stretch and skim
    outlasted: Mapping[str, int] = field(default_factory=dict, compare=False)
    marks: tuple[Mark, ...] = ()  # one for each turn, once it has happened
    format: int = NEWEST_FORMAT  # whose rules its steps are counted by

    @property
    def preemptions(self) -> int:
        return sum(ending == log.PAUSED for _, _, ending in self.turns)

    def request(self) -> dict[str, Any]:
        names = ("seed", "hash_seed", "only", "skipped", "loops", "format")
        return {"turns": list(self.turns), "outlasted": dict(self.outlasted), **{n: getattr(self, n) for n in names}}

    def as_it_happened(self, records: list[Any]) -> Schedule:
        marks = {}
        for detail in story.details(records):
            frame = story.place(detail)
            where = (f"{os.path.basename(frame.file)}:{frame.line}", frame.source) if frame else ()
            marks[detail["thread"], detail["steps"], detail["ending"]] = Mark(detail["name"], *where)
        turns = sorted(log.turns(records), key=lambda turn: log.process_of(turn[0]))
        return replace(self, turns=tuple(turns), marks=tuple(marks.get(turn, Mark()) for turn in turns))

    def divergence(self, happened: Schedule) -> str:
        """The first step that went otherwise, in words. Lines may move, as long as the code on them stays."""
        actual: dict[str, list[tuple[tuple[str, int, str], Mark]]] = {}
        for turn, mark in reversed(list(zip(happened.turns, happened.marks, strict=True))):
            actual.setdefault(log.process_of(turn[0]), []).append((turn, mark))
        for number, (turn, mark) in enumerate(zip(self.turns, self.marks, strict=True), 1):
            rest = actual.get(log.process_of(turn[0]))
            other, seen = rest.pop() if rest else (None, Mark())
            if other and other[0] == turn[0] and (turn[2] == log.OPEN or (other, seen.source) == (turn, mark.source)):
                continue
            instead = _in_words(other, seen) if other else "nothing more happened"
            return f"The code diverged at step {number}: the file has {_in_words(turn, mark)}; now {instead}."
        return ""


def _in_words(turn: tuple[str, int, str], mark: Mark) -> str:
    thread, steps, ending = turn
    where = f" at {mark.at} (`{mark.source}`)" * bool(mark.at)
    return f"{mark.name or f'thread {thread}'} {ending}{where}" + f" after {steps} steps" * (ending != log.OPEN)


@dataclass(frozen=True)
class Saved:
    target: tuple[str, ...]  # as on the command line
    build: str
    python: str
    outcome: str
    schedule: Schedule
    timeout: float | None = None
    background: tuple[str, ...] = ()


def dumps(saved: Saved) -> str:
    """One line for each turn."""
    schedule = saved.schedule
    head = {
        "harness_replay": schedule.format,
        **{name: getattr(saved, name) for name in ("target", "build", "python", "outcome", "timeout", "background")},
        "seed": schedule.seed,
        "hash_seed": schedule.hash_seed,
        "scope": {"in": schedule.only, "skip": schedule.skipped},
        "loops": {"stretch": schedule.loops[0], "skim": schedule.loops[1], "outlasted": dict(schedule.outlasted)},
    }
    turns = [
        json.dumps({"thread": thread, "steps": steps, "then": ending, **{k: v for k, v in vars(mark).items() if v}})
        for (thread, steps, ending), mark in zip(schedule.turns, schedule.marks, strict=True)
    ]
    lines = [f"  {json.dumps(name)}: {json.dumps(value)}," for name, value in head.items()]
    return "\n".join(
        ["{", *lines, '  "turns": [', *[",\n".join(f"    {turn}" for turn in turns)] * bool(turns), "  ]", "}\n"]
    )


def path_for(label: str, text: str) -> str:
    name = re.sub(r"[^\w.]+", "-", label.rpartition("/")[2].replace(".py", "")).strip("-.")[-60:]
    return os.path.join(FOLDER, f"{name}-{hashlib.sha256(text.encode()).hexdigest()[:6]}.json")


def load(path: str) -> Saved:
    try:
        with open(path, "rb") as file:
            data = json.load(file)
    except OSError as error:
        raise UsageError(f"{path} cannot be read: {error.strerror}. Findings of --explore are in {FOLDER}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not a replay file: {error}. Findings of --explore are in {FOLDER}.") from None
    if not isinstance(data, dict) or "harness_replay" not in data:
        raise UsageError(f"{path} is not a replay file. For a saved report, use `harness report`.")
    if (found := data["harness_replay"]) not in range(1, NEWEST_FORMAT + 1):
        raise UsageError(f"{path} has format {found!r}, and this harness reads 1 to {NEWEST_FORMAT}. Upgrade it.")
    try:
        return _decode(data)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UsageError(f"{path} is damaged: {reason}. Search again with --explore.") from None


def _words(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise TypeError(f"{values!r} is not a list of strings")
    return tuple(values)


def _decode(data: dict[str, Any]) -> Saved:
    turns = tuple((str(turn["thread"]), int(turn["steps"]), turn["then"]) for turn in data["turns"])
    if wrong := [ending for _, _, ending in turns if ending not in _ENDINGS]:
        raise ValueError(f"a turn cannot end with {wrong[0]!r}")
    if not _words(data["target"]):
        raise ValueError("it names no target")
    schedule = Schedule(
        turns,
        int(data["seed"]),
        int(data["hash_seed"]) % 2**32,
        _words(data["scope"]["in"]),
        _words(data["scope"]["skip"]),
        (int(data["loops"]["stretch"]), bool(data["loops"]["skim"])),
        {name: int(time) for name, time in data["loops"]["outlasted"].items()},
        tuple(Mark(*(str(turn.get(name, "")) for name in ("name", "at", "source"))) for turn in data["turns"]),
        int(data["harness_replay"]),
    )
    facts = (str(data[name]) for name in ("build", "python", "outcome"))
    timeout = data["timeout"] and float(data["timeout"])
    return Saved(
        _words(data["target"]), next(facts), next(facts), next(facts), schedule, timeout, _words(data["background"])
    )
