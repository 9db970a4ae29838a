"""A schedule, and the file that keeps one. The format is described in docs/design/explorer.md."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..agent.explorer.core.rules import NEWEST_FORMAT, USUAL_MAX_DELAY
from ..agent.explorer.core.schedule import AWAY, CHOSE, ENDED, LOOPED, OPEN, PAUSED, WAITS, Loops, Turn, process_of
from ..agent.explorer.driver import log
from ..agent.explorer.driver.messages import Request
from ..config import LONGEST_TIMEOUT
from ..model.errors import UsageError
from . import story

FOLDER = os.path.join(".harness", "replays")
_ENDINGS = (PAUSED, WAITS, AWAY, LOOPED, ENDED, OPEN, CHOSE)


@dataclass(frozen=True)
class Mark:
    """Where a turn ended."""

    name: str = ""  # of the thread
    at: str = ""
    source: str = ""


@dataclass(frozen=True)
class Schedule:
    turns: tuple[Turn, ...]
    seed: int
    hash_seed: int
    only: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    loops: Loops = field(default_factory=Loops)
    outlasted: Mapping[str, int] = field(default_factory=dict, compare=False)
    marks: tuple[Mark, ...] = ()  # one for each turn, once it has happened
    format: int = NEWEST_FORMAT  # whose rules its steps are counted by
    insides: bool = False  # these four are as in a `Request`
    real_clock: bool = False
    max_delay: int = USUAL_MAX_DELAY
    expected: tuple[str, ...] = ()
    is_prepared: bool = True  # With --native, it begins after the program's first imports.
    processes: bool = False  # They take turns.

    @property
    def delays(self) -> int:
        return sum(turn.ending == CHOSE for turn in self.turns)

    def request(self, job: str, program: object) -> Request:
        settings = self.seed, self.hash_seed, self.only, self.skipped, self.format
        request = Request(
            job, program, *settings, list(self.turns), self.loops, dict(self.outlasted), self.insides, self.real_clock
        )
        request = request._replace(max_delay=self.max_delay, expected=self.expected)
        return request._replace(prepare=self.is_prepared, processes=self.processes)

    def as_it_happened(self, records: list[object]) -> Schedule:
        marks = {}
        for detail in story.details(records):
            frame = story.place(detail)
            where = (f"{os.path.basename(frame.file)}:{frame.line}", frame.source) if frame else ()
            marks[detail.turn[:4]] = Mark(detail.name, *where)
        turns = sorted(log.turns(records), key=lambda turn: process_of(turn.actor))
        return replace(self, turns=tuple(turns), marks=tuple(marks.get(turn[:4], Mark()) for turn in turns))

    def divergence(self, happened: Schedule) -> str:
        """The first step that went otherwise, in words. Lines may move, as long as the code on them stays."""
        actual: dict[str, list[tuple[Turn, Mark]]] = {}
        for turn, mark in reversed(list(zip(happened.turns, happened.marks, strict=True))):
            actual.setdefault(process_of(turn.actor), []).append((turn, mark))
        for number, (turn, mark) in enumerate(zip(self.turns, self.marks, strict=True), 1):
            rest = actual.get(process_of(turn.actor))
            other, seen = rest.pop() if rest else (None, Mark())
            is_alike = other is not None and _ends_alike(turn, other)
            if is_alike and (turn.ending == OPEN or seen.source == mark.source):
                continue
            instead = _in_words(other, seen) if other else "nothing more happened"
            return f"The code diverged at step {number}: the file has {_in_words(turn, mark)}; now {instead}."
        return ""


def _ends_alike(recorded: Turn, now: Turn) -> bool:
    if recorded.actor != now.actor or recorded.ending == OPEN:
        return recorded.actor == now.actor
    if recorded.place:
        return (recorded.ending, recorded.place, recorded.visits) == (now.ending, now.place, now.visits)
    is_same_value = recorded.ending != CHOSE or recorded.value == now.value
    return (recorded.ending, recorded.steps) == (now.ending, now.steps) and is_same_value


def _in_words(turn: Turn, mark: Mark) -> str:
    if turn.ending == CHOSE:
        return f"the value {turn.value} in choice {turn.steps} of {turn.actor}"
    where = f" at {mark.at} (`{mark.source}`)" if mark.at else ""
    when = "" if turn.ending == OPEN else f" after {turn.steps} steps"
    return f"{mark.name or f'thread {turn.actor}'} {turn.ending}{where}{when}"


@dataclass(frozen=True)
class Saved:
    target: tuple[str, ...]  # as on the command line
    build: str
    python: str
    outcome: str
    schedule: Schedule
    timeout: float | None = None
    background: tuple[str, ...] = ()
    native: bool = False  # it was found with --native


def dumps(saved: Saved) -> str:
    """One line for each turn."""
    schedule = saved.schedule
    thinning = {"thins_after": schedule.loops.thins_after, "coasts_after": schedule.loops.coasts_after}
    head = {
        "harness_replay": schedule.format,
        **{name: getattr(saved, name) for name in ("target", "build", "python", "outcome", "timeout", "background")},
        **({"native": True, "prepared": schedule.is_prepared} if saved.native else {}),
        **({"processes": True} if schedule.processes else {}),
        "seed": schedule.seed,
        "hash_seed": schedule.hash_seed,
        "scope": {"in": schedule.only, "skip": schedule.skipped, "insides": schedule.insides},
        "real_clock": schedule.real_clock,
        "max_delay": schedule.max_delay / 1e6,
        **({"expected": schedule.expected} if schedule.expected else {}),
        "loops": {
            "stretch": schedule.loops.stretch,
            "skim": schedule.loops.skims,
            "outlasted": dict(schedule.outlasted),
            **({"functions": schedule.loops.functions} if schedule.loops.functions else {}),
            **({} if schedule.loops.thins_after is None else thinning),
            **({"instructions": schedule.loops.instructions} if schedule.loops.instructions else {}),
        },
    }
    turns = []
    for turn, mark in zip(schedule.turns, schedule.marks, strict=True):
        facts = {"value": turn.value, "place": turn.place, "visits": turn.visits, **vars(mark)}
        more = {name: fact for name, fact in facts.items() if fact}
        turns.append(json.dumps({"thread": turn.actor, "steps": turn.steps, "then": turn.ending, **more}))
    lines = [f"  {json.dumps(name)}: {json.dumps(value)}," for name, value in head.items()]
    lines.append('  "turns": [')
    if turns:
        lines.append(",\n".join(f"    {turn}" for turn in turns))
    return "\n".join(["{", *lines, "  ]", "}\n"])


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
    if type(found := data["harness_replay"]) is int and found > NEWEST_FORMAT:
        raise UsageError(f"{path} has format {found!r}, and this harness reads 1 to {NEWEST_FORMAT}. Upgrade it.")
    try:
        return _decode(data)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UsageError(f"{path} is damaged: {reason}. Search again with --explore.") from None


def _words(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise TypeError(f"{values!r} is not a list of strings")
    return tuple(values)


def _turn(data: dict[str, Any]) -> Turn:
    anchor = str(data.get("place", "")), int(data.get("visits", 0))
    return Turn(str(data["thread"]), int(data["steps"]), data["then"], int(data.get("value", 0)), *anchor)


def _loops(data: dict[str, Any]) -> Loops:
    thins_after = int(data["thins_after"]) if "thins_after" in data else None
    functions, coasts_after = _words(data.get("functions", [])), int(data.get("coasts_after", 0))
    instructions = _words(data.get("instructions", []))
    if wrong := [name for name in instructions if not re.fullmatch(r".+\+0x[0-9a-f]{1,12} \w+", name)]:
        raise ValueError(f"{wrong[0]!r} names no instruction")
    return Loops(int(data["stretch"]), bool(data["skim"]), functions, thins_after, coasts_after, instructions)


def _max_delay(data: dict[str, Any]) -> int:
    if data["harness_replay"] < 3 or "max_delay" not in data:
        return USUAL_MAX_DELAY
    if not 0 <= (seconds := float(data["max_delay"])) <= LONGEST_TIMEOUT:
        raise ValueError(f"its max_delay is {seconds}")
    return round(seconds * 1e6)


def _decode(data: dict[str, Any]) -> Saved:
    if type(data["harness_replay"]) is not int or data["harness_replay"] < 1:
        raise ValueError(f"its format is {json.dumps(data['harness_replay'])}, which is not a whole number above 0")
    turns = tuple(map(_turn, data["turns"]))
    if wrong := [turn.ending for turn in turns if turn.ending not in _ENDINGS]:
        raise ValueError(f"a turn cannot end with {wrong[0]!r}")
    if not _words(data["target"]):
        raise ValueError("it names no target")
    schedule = Schedule(
        turns,
        int(data["seed"]),
        int(data["hash_seed"]) % 2**32,
        _words(data["scope"]["in"]),
        _words(data["scope"]["skip"]),
        _loops(data["loops"]),
        {name: int(time) for name, time in data["loops"]["outlasted"].items()},
        tuple(Mark(*(str(turn.get(name, "")) for name in ("name", "at", "source"))) for turn in data["turns"]),
        data["harness_replay"],
        bool(data["scope"].get("insides")),
        bool(data.get("real_clock")),
        _max_delay(data),
        _words(data.get("expected", [])),
        bool(data.get("prepared", True)),
        bool(data.get("processes")),
    )
    build, python, outcome = (str(data[name]) for name in ("build", "python", "outcome"))
    timeout = data["timeout"] and float(data["timeout"])
    if timeout and not timeout > 0:
        raise ValueError(f"its timeout is {timeout}")
    background, native = _words(data["background"]), bool(data.get("native"))
    return Saved(_words(data["target"]), build, python, outcome, schedule, timeout, background, native)
